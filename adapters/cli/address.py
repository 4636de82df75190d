"""Where the engine is: at LATCHLOG_URL, or at the address that its home records while it serves."""

import os

from latchlog.adapters.cli.options import given_home, given_store
from latchlog.adapters.home.discovery import server_info
from latchlog.adapters.home.layout import Home


def home() -> Home:
    return Home(given_home())


def is_remote() -> bool:
    """A --home on the command line outranks LATCHLOG_URL in the environment."""
    return bool(os.environ.get("LATCHLOG_URL")) and given_home() is None


def names_several() -> bool:
    """Whether LATCHLOG_URL lists the nodes of a cluster."""
    return is_remote() and len(os.environ["LATCHLOG_URL"].replace(",", " ").split()) > 1


def has_engine() -> bool:
    """Whether there is an engine to ask, rather than only a log to read."""
    return given_store() is None and (is_remote() or bool(server_info(home())))
