"""Counts over the log that were made before. The log only grows, so asking again costs only what is new."""

from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import NamedTuple

from latchlog.engine.log.following import hash_at
from latchlog.engine.ports import LogReader

MOST_KEPT = 4_096


class _Known(NamedTuple):
    """A count up to a position, with the hash of the commit that holds it."""

    total: int
    position: int
    hash: str


class KnownCounts:
    def __init__(self, log: LogReader) -> None:
        self._log = log
        # The one used longest ago comes first.
        self._known: dict[bytes, _Known] = {}

    async def count(
        self, question: object, count_between: Callable[[int, int], Awaitable[int]], *, after: int, last: int
    ) -> int:
        """What `count_between(after, last)` gives. `question` holds all else that it depends on, in its `repr`."""
        key = sha256(repr((question, after)).encode()).digest()
        known = self._known.get(key)
        # After a takeover by a replica that lagged, the same positions can hold other entries.
        if known is None or known.position > last or known.hash != await hash_at(self._log, known.position):
            known = _Known(total=0, position=after, hash="")
        hash = await hash_at(self._log, last)
        total = known.total + await count_between(known.position, last)
        self._known.pop(key, None)
        self._known[key] = _Known(total=total, position=last, hash=hash)
        if len(self._known) > MOST_KEPT:
            del self._known[next(iter(self._known))]
        return total
