"""What an audit finds, the same in Python, over HTTP and in the CLI's JSON."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from latchlog.engine.model.entries import Entry

# Called with the position that long work has reached.
Progress = Callable[[int], None]

DifferenceKind = Literal[
    "differs", "missing", "extra", "refused", "ignored", "untimely", "not_an_input", "undecidable", "wrong_version"
]

MOST_SHOWN = 100


class Fault(Struct, frozen=True):
    """Why the log can't be trusted. The trouble lies among the positions `first` to `last`."""

    first: int
    last: int
    text: str


class Verification(Struct, frozen=True):
    """The chain holds up to `position`, where its hash is `hash`. A checkpoint vouches for it up to `proven`."""

    ok: bool
    position: int
    hash: str
    commits: int
    proven: int
    fault: Fault | None
    notes: list[str]


class Difference(Struct, frozen=True):
    """A decision that did not come out as recorded. `position` is its input's.

    `recorded` holds entries that only the log has, and `decided` entries that only the rules gave."""

    position: int
    time: datetime
    kind: DifferenceKind
    text: str
    input: Entry
    recorded: list[Entry] = []
    decided: list[Entry] = []


class EarlierRules(Struct, frozen=True):
    """Decisions from position `first` to `last` that only the release with this rules `version` can check."""

    version: str
    first: int
    last: int
    decisions: int


class Replay(Struct, frozen=True):
    """Of the `decisions` made again, `differing` differed, and `differences` holds the first of those.

    The decisions in `earlier` were not made again."""

    ok: bool
    position: int
    decisions: int
    differing: int
    differences: list[Difference]
    fault: Fault | None
    notes: list[str]
    earlier: list[EarlierRules] = []


class Backup(Struct, frozen=True):
    """The copy ends at `position`. `keep` names the files of the home to keep with it."""

    position: int
    hash: str
    keep: list[str]


class Restored(Struct, frozen=True):
    """The backup ended at `position`. `replaced` is the folder that now holds the log it replaced."""

    position: int
    incarnation: str
    replaced: str | None
    notes: list[str]


class Archived(Struct, frozen=True):
    """The log is archived up to `position`. This time, `entries` went into `size` bytes, in `file` or in PostgreSQL."""

    position: int
    entries: int
    file: str | None
    size: int
