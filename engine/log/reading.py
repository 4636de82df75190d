"""Reading ranges and single entries of the log."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

from latchlog.engine.model.commits import PAGE_BYTES, Commit, Head, decode
from latchlog.engine.model.entries import Entry
from latchlog.engine.ports import LogReader


def _lines_of(commit: Commit) -> list[bytes]:
    return commit.data.split(b"\n")


class CachingReader:
    """Keeps the commits last read one at a time, since an entry's causes mostly share its commit."""

    def __init__(self, log: LogReader) -> None:
        self._log = log
        self._commits: deque[Commit] = deque(maxlen=4)
        self.lines_of = lru_cache(maxsize=4)(_lines_of)

    async def head(self) -> Head:
        return await self._log.head()

    async def read(self, after: int, most_bytes: int = PAGE_BYTES) -> list[Commit]:
        if most_bytes:
            return await self._log.read(after, most_bytes)
        page = [commit for commit in self._commits if commit.first - 1 <= after < commit.last]
        if not page:
            self._commits.extend(page := await self._log.read(after, 0))
        return page


def bytes_for(after: int, until: int, most: int) -> int:
    """How much to ask for, up to `most`, to read that range and little beyond it. Few entries are so long."""
    return min(most, (until - after - 1) * 512)


async def entries_at(log: LogReader, positions: Iterable[int]) -> list[Entry]:
    """The entries at those of the positions that exist, in order."""
    return decode(await lines_at(log, positions))


async def lines_at(log: LogReader, positions: Iterable[int]) -> bytes:
    """As `entries_at`, but not decoded."""
    wanted = sorted({position for position in positions if 0 < position < 2**63})
    lines = []
    index = 0
    while index < len(wanted) and (page := await log.read(wanted[index] - 1, 0)):
        commit = page[0]
        end = bisect_left(wanted, commit.last + 1)
        stored = log.lines_of(commit) if isinstance(log, CachingReader) else _lines_of(commit)
        lines += [stored[position - commit.first] for position in wanted[index:end] if position >= commit.first]
        index = end
    return b"\n".join(lines)


def rising_ranges(after: int, until: int, set_back_at: Sequence[int]) -> list[tuple[int, int]]:
    """Cuts a range of positions wherever the clock was set back, so that time rises within each part."""
    # At a start, a stop or a restore, the entry before the one that records the jump already has the new time.
    cuts = {cut for position in set_back_at for cut in (position - 2, position - 1) if after < cut < until}
    return list(pairwise([after, *sorted(cuts), until]))


async def time_at_end(log: LogReader, head: Head) -> datetime | None:
    """The time of the last entry in the commit that ends at `head`, or None for an empty log."""
    last = await log.read(head.position - 1, 0)
    return decode(last[0].data.splitlines()[-1])[0].time if last else None


async def includes(log: LogReader, head: Head) -> bool:
    """Whether the log has the very history that ends at `head`."""
    return head.position == 0 or [commit.head for commit in await log.read(head.position - 1, 0)] == [head]
