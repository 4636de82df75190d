"""The errors users see. Each message names its cause and, where there is one, the way out."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

Reason = Literal["invalid", "not_found", "not_allowed", "conflict", "too_large", "denied"]


class LatchlogError(Exception):
    """Shown to users as its message, never as a traceback."""


class Refused(LatchlogError):
    """The request was not carried out and changed nothing."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason: Reason = reason


class Unavailable(LatchlogError):
    """The engine or its store is out of reach. A command may have been stored: retry it with the same request id."""


class NotLeader(Unavailable):
    """A standby was given a command. `leader` is the URL of the node that takes them, if one is known."""

    def __init__(self, message: str, leader: str | None = None) -> None:
        super().__init__(message)
        self.leader = leader


class Problem(Struct, frozen=True, omit_defaults=True):
    """A fault in definitions. `path` leads to it through keys and list indexes."""

    message: str
    path: tuple[str | int, ...] = ()
    warning: bool = False
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return ": ".join(part for part in (place, "warning" if self.warning else "", self.message) if part)


class InvalidDefinitions(Refused):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("invalid", "\n".join(map(str, problems)))
        self.problems = list(problems)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Returns `; did you mean 'X'?` for the known name nearest to `name`, or nothing."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name[:256].casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[matches[0]]!r}?" if matches else ""


def unknown(noun: str, name: str, known: Iterable[str]) -> Refused:
    return Refused("not_found", f"there is no {noun} named {name[:256]!r}{suggestion(name, known)}")
