"""The one way to read the past: a source whose state is the one just after some position.

That state is folded from the nearest earlier snapshot. The log and the history index are those of the present, and
reads look no further into them than the state's position. That leaves one thing wrong: the index holds only a job's
latest end, and a job may have been restarted or marked since. Whatever acts on a finished job first writes its record
in a `job.recalled`, so the first of those after the position holds the job as it was. Finding them means searching
the rest of the log, which is done only for reads that look at finished jobs, and only once for each stretch.
The same holds for a closed run and its `run.reopened`.
"""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

import anyio

from latchlog.engine.audit.chain import pages_between, slices
from latchlog.engine.log.chain import Chain
from latchlog.engine.log.reading import entries_at, rising_ranges
from latchlog.engine.log.rebuild import fold
from latchlog.engine.log.redaction import Redactor
from latchlog.engine.log.search import search
from latchlog.engine.log.source import ReadSource, StoredSource
from latchlog.engine.model.entries import JobRecalled, RunReopened
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import Moment, zoned
from latchlog.engine.model.stored import load_job, load_run
from latchlog.engine.ports import History, LogReader
from latchlog.projections.state import State

T = TypeVar("T")
Recall = JobRecalled | RunReopened

KEEP_S = 60


class Past:
    """Makes sources for past moments. It keeps the last for a while, since one look at the past takes several reads."""

    def __init__(self, present: ReadSource) -> None:
        self._present = present
        self._recalls = _Recalls(present.log)
        self._folding = anyio.Lock()
        self._last: _PastSource | None = None
        self._expiry: asyncio.TimerHandle | None = None

    async def at(self, moment: Moment) -> ReadSource:
        log = self._present.log
        position = await position_at(self._present, moment)
        entries = await entries_at(log, [max(position, 1)])
        time = entries[0].time if entries else self._present.now()
        async with self._folding:
            # After a takeover by a replica that lagged, the same position can hold another entry.
            if self._last is None or (self._last.state.position, self._last.time) != (position, time):
                self._forget()  # One past state in memory is enough.
                state = await state_at(log, self._present.history, position)
                self._last = _PastSource(self._present, state, time, self._recalls)
            if self._expiry is not None:
                self._expiry.cancel()
            self._expiry = asyncio.get_running_loop().call_later(KEEP_S, self._forget)
            if isinstance(moment, datetime):
                # Nothing was written between the entry and the time asked for, but things went on ageing.
                return _PastSource(
                    self._present, self._last.state, min(zoned(moment), self._present.now()), self._recalls
                )
            return self._last

    def _forget(self) -> None:
        self._last = None


class _Recalls:
    """The `job.recalled` and `run.reopened` entries in the part of the log searched so far."""

    def __init__(self, log: LogReader) -> None:
        self._log = log
        self._searching = anyio.Lock()
        self._searched: tuple[int, int] | None = None
        self._found: list[Recall] = []

    async def after(self, position: int) -> list[Recall]:
        async with self._searching:
            end = (await self._log.head()).position
            low, high = self._searched or (end, end)
            self._found = await self._between(position, low) + self._found + await self._between(high, end)
            self._searched = (min(low, position), end)
            return [recall for recall in self._found if recall.position > position]

    async def _between(self, after: int, until: int) -> list[Recall]:
        pages = search(self._log, after, until, type=("job.recalled", "run.reopened"))
        return [entry async for page in pages for entry in page if isinstance(entry, Recall)]


class _PastSource(StoredSource):
    def __init__(self, present: ReadSource, state: State, time: datetime, recalls: _Recalls) -> None:
        super().__init__(present.log, present.history, state)
        self.time = time
        self.index = present.index
        self._present = present
        self._recalls = recalls

    def now(self) -> datetime:
        return self.time

    async def redactor(self, globs: tuple[str, ...]) -> Redactor:
        return await self._present.redactor(globs)

    async def read_records(self, view: Callable[[State], T]) -> T:
        state = self.state
        state.retired = {
            id: load_job(recall.record) if isinstance(recall, JobRecalled) else load_run(recall.record)
            for recall in reversed(await self._recalls.after(state.position))
            if (id := recall.record.id) <= state.position and state.waiter(id) is None
        }
        return view(state)


async def position_at(source: ReadSource, moment: Moment) -> int:
    """The position that a moment stands for. For a time, that is the last entry written at or before it."""
    set_back_at = await source.read(lambda state: tuple(state.clock_set_back_at))
    end = (await source.log.head()).position
    if isinstance(moment, datetime):
        return await _last_written_by(source.log, rising_ranges(0, end, set_back_at), zoned(moment))
    if not isinstance(moment, int) or not 0 <= moment <= end:
        raise Refused("not_found", f"there is no position {moment!r:.40}; the log ends at {end}")
    return moment


async def _last_written_by(log: LogReader, ranges: Sequence[tuple[int, int]], time: datetime) -> int:
    for after, until in reversed(ranges):
        low, high = after, until
        while low < high:
            middle = (low + high + 1) // 2
            found = await entries_at(log, [middle])
            low, high = (middle, high) if found and found[0].time <= time else (low, middle - 1)
        if low > after:
            return low
    return 0


async def state_at(log: LogReader, history: History, position: int) -> State:
    """The state just after that entry, folded from the nearest snapshot."""
    state = await history.snapshot(position) or State()
    chain = Chain((await log.read(state.position - 1, 0))[0].head if state.position else None)
    async for commits in slices(pages_between(log, state.position, position)):
        for commit in commits:
            chain.add(commit)
        data = b"".join(commit.data for commit in commits)
        fold(state, data.rsplit(b"\n", max(0, chain.head.position - position) + 1)[0])
        state.retired.clear()
        state.effects.clear()
    return state
