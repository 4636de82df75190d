"""How far each stream has come. It is kept outside the log, or each delivery would cause another."""

import msgspec
from msgspec import Struct

from latchlog.engine.model.commits import Head
from latchlog.engine.ports import SharedValues

SPACE = "streams"


class Progress(Struct, omit_defaults=True):
    """A stream's place, as it is saved.

    `since` is the position of the apply that defined the stream, and `rewound_at` that of its last rewind.
    Going out, the log is delivered up to `position`. Coming in, that is a JetStream sequence."""

    since: int
    position: int = 0
    rewound_at: int = 0
    error: str | None = None
    stopped: bool = False
    # Going out: the cursor of `position`, and the last entry that the filter let through.
    cursor: str | None = None
    sent: int = 0
    # Coming in: the messages left, when the last one taken was stored, and the end of the log once it was taken.
    waiting: int = 0
    stored_ns: int = 0
    logged: Head = Head()
    # No message beyond `position` was raised at or before this position of the log. None until it has connected.
    unraised_until: int | None = None


def read_progress(saved: bytes | None, since: int, inbound: bool) -> Progress:
    """Decodes saved progress, or starts afresh. That of an earlier stream of the same name does not count."""
    try:
        progress = None if saved is None else msgspec.json.decode(saved, type=Progress)
    except msgspec.DecodeError:
        return Progress(since, error="its saved cursor is damaged; set one with `latchlog stream rewind`", stopped=True)
    return progress if progress and progress.since >= since else Progress(since, 0 if inbound else since)


async def save_progress(shared: SharedValues, name: str, progress: Progress) -> None:
    await shared.put(SPACE, name, msgspec.json.encode(progress))
