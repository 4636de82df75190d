"""A remote engine, with the methods of an embedded one."""

from latchlog.adapters.client.connecting import connect
from latchlog.adapters.client.methods import Client

__all__ = ["Client", "connect"]
