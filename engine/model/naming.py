"""How jobs, runs and events are named: by those who give commands, and in the sentences that they read."""

import re
from collections.abc import Sequence

import msgspec

from latchlog.engine.model.quoting import as_key, quoted
from latchlog.engine.model.records import Job, Run

MOST_NAMED = 5
MOST_ITEM_CHARACTERS = 80
# Any more might not fit the 64 bits that stores keep a position in.
MOST_ID_DIGITS = 18


def is_id(text: str) -> bool:
    """Whether text that may be a name or an id is written as an id."""
    return text.isascii() and text.isdigit() and len(text) <= MOST_ID_DIGITS


def label(waiter: Job | Run) -> str:
    """Like `Load (12)`."""
    return f"{waiter.definition} ({waiter.id})"


def reference_to(waiter: Job | Run) -> str:
    """Like `job:12` or `run:7`, as an entry's actor or an alert's subject."""
    return f"{'job' if isinstance(waiter, Job) else 'run'}:{waiter.id}"


def alert_label(waiter: Job | Run) -> str:
    """Names what an alert or a notification is about. A job of a fan-out reads like `Load (12, item “north”)`.

    Any other job that the text mentions gets a plain `label`, since its item may be outside the reader's scope.
    """
    if not isinstance(waiter, Job) or waiter.item is None:
        return label(waiter)
    item = waiter.item[:MOST_ITEM_CHARACTERS] + "…" * (len(waiter.item) > MOST_ITEM_CHARACTERS)
    on_one_line = msgspec.json.encode(item).decode()[1:-1]
    return f"{waiter.definition} ({waiter.id}, item {quoted(on_one_line)})"


def event_label(name: str, key: str | None, id: int | None = None) -> str:
    """Like `Ledger/eu (40)`."""
    return name + (f"/{as_key(key)}" if key else "") + ("" if id is None else f" ({id})")


def first_few(names: Sequence[str]) -> str:
    """Like `A, B, C, D, E and 7 more`."""
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def mentions(text: str, name: str) -> bool:
    """Whether a sentence holds the name whole, and not only as a part of another such as `Risk.Load`."""
    return name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text) is not None
