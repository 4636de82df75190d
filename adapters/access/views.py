"""Names that a caller may use."""

from latchlog.adapters.access.roles import Caller
from latchlog.engine.reads.scope import Scope


def require_name(caller: Caller, name: str) -> None:
    Scope(caller.scope, caller.name).require_name(name)
