"""Projects: sets of definitions that are applied apart from each other, and share one space of names."""

import re

from msgspec import NODEFAULT
from msgspec.structs import fields

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Problem, Refused

DEFAULT_PROJECT = "default"
# The top-level keys that hold definitions by name, and the rest, which belong to the default project.
SECTIONS = tuple(each.name for each in fields(Definitions) if each.default is NODEFAULT)
SETTINGS = tuple(name for name in Definitions.__struct_fields__ if name not in SECTIONS)

# Lower case only, so that a slip of the shift key can't begin a second project.
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")


def check_project_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        rule = "use 1 to 64 lower-case ASCII letters, digits and, after the first, `_.-`"
        raise Refused("invalid", f"{name[:80]!r} can't be the name of a project; {rule}")


def for_every_project(path: tuple[str, ...]) -> Problem:
    """The fault of a project that sets what only the default one may."""
    return Problem(f"{'.'.join(path)} holds for every project; set it in the project {DEFAULT_PROJECT!r}", path)
