"""A running engine as a source of reads."""

from collections.abc import Awaitable, Callable, Collection
from datetime import datetime
from typing import TypeVar

from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.model.views import JobView
from latchlog.engine.runtime.host import Runtime
from latchlog.engine.runtime.modes import Mode
from latchlog.projections.state import State

T = TypeVar("T")


class LiveSource(ReadSource):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime.log, runtime.history)
        self.runtime = runtime
        self.keys = runtime.keys

    def read(self, view: Callable[[State], T]) -> Awaitable[T]:
        return self.runtime.read(view)

    def now(self) -> datetime:
        return self.runtime.clock.now()

    async def wait_beyond(self, position: int) -> None:
        while self.runtime.head.position <= position or not self.runtime.is_readable:
            await self.runtime.changed()

    async def wait_for_job(self, id: int) -> None:
        await self.wait_for_any((id,))

    def is_unfinished(self, id: int) -> bool:
        job = self.runtime.state.jobs.get(id)
        return job is not None and job.status not in FINISHED

    async def wait_for_any(self, ids: Collection[int]) -> list[JobView]:
        """Waits while all those jobs are unfinished. Gives those that it saw finish: any other must be looked up."""
        while all(map(self.is_unfinished, ids)):
            if self.runtime.mode is Mode.STOPPED:
                raise Unavailable(self.runtime.condition)
            if finished := await self.runtime.job_waiters.until_any_finishes(ids):
                return await self.revealed(finished)
        return []
