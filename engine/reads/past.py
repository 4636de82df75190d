"""Jobs, runs and queues as they were at a position, through the same reads that answer for the present."""

import asyncio
import re
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

import anyio

from latchlog.engine.audit.chain import pages_between, slices
from latchlog.engine.log.reading import entries_at
from latchlog.engine.model.commits import decode
from latchlog.engine.model.entries import JobRecalled
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.stored import load_job
from latchlog.engine.reads.service import Queries
from latchlog.engine.reads.state_at import state_at
from latchlog.projections.state import State

T = TypeVar("T")

KEEP_S = 60
_RECALL = b'{"type":"job.recalled"'
_RECALL_LINE = re.compile(b"^" + re.escape(_RECALL) + b".*\n", re.MULTILINE)


class _Then(Queries):
    def __init__(self, present: Queries, state: State, time: datetime) -> None:
        async def read(view: Callable[[State], T]) -> T:
            return view(state)

        super().__init__(present.log, present.history, read)
        self._time = time

    def now(self) -> datetime:
        return self._time


class Past:
    """Keeps the last state it folded for a while, since one look at the past takes several reads."""

    def __init__(self, present: Queries) -> None:
        self._present, self._lock = present, anyio.Lock()
        self._state: State | None = None
        self._forgetting: asyncio.TimerHandle | None = None
        self._recalls: list[JobRecalled] = []
        self._searched: tuple[int, int] | None = None

    async def at(self, moment: Moment) -> Queries:
        log, history = self._present.log, self._present.history
        async with self._lock:
            position, state = await self._present.position_at(moment), self._state
            if state is None or state.position != position:
                state = self._state = None  # One past state in memory is enough.
                state = await state_at(log, history, position)
            # The index holds only a job's latest end. Its end as of then is in the first entry to recall it since.
            state.retired = {
                recall.job: load_job(recall.record)
                for recall in reversed(await self._recalls_after(position))
                if recall.job <= position and recall.job not in state.jobs
            }
            self._keep(state)
        (entry,) = await entries_at(log, [max(position, 1)])
        return _Then(self._present, state, entry.time)

    def _keep(self, state: State) -> None:
        if self._forgetting is not None:
            self._forgetting.cancel()
        self._state = state
        self._forgetting = asyncio.get_running_loop().call_later(KEEP_S, setattr, self, "_state", None)

    async def _recalls_after(self, position: int) -> list[JobRecalled]:
        end = (await self._present.log.head()).position
        low, high = self._searched or (end, end)
        self._recalls = await self._recalls_in(position, low) + self._recalls + await self._recalls_in(high, end)
        self._searched = (min(low, position), end)
        return [recall for recall in self._recalls if recall.position > position]

    async def _recalls_in(self, after: int, until: int) -> list[JobRecalled]:
        lines: list[bytes] = []
        async for commits in slices(pages_between(self._present.log, after, until)):
            lines += [line for each in commits if _RECALL in each.data for line in _RECALL_LINE.findall(each.data)]
        return [
            each for each in decode(b"".join(lines)) if type(each) is JobRecalled and after < each.position <= until
        ]
