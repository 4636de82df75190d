"""A running engine as a source of reads."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TypeVar

from latchlog.engine.log.source import Source
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.state import State

T = TypeVar("T")


class LiveSource(Source):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime.log, runtime.history)
        self.runtime = runtime

    def read(self, view: Callable[[State], T]) -> Awaitable[T]:
        return self.runtime.read(view)

    def now(self) -> datetime:
        return self.runtime.clock.now()

    async def wait_beyond(self, position: int) -> None:
        while self.runtime.head.position <= position or not self.runtime.is_readable:
            await self.runtime.changed()

    async def wait_for_job(self, id: int) -> None:
        while (job := self.runtime.state.jobs.get(id)) is not None and job.status not in FINISHED:
            await self.runtime.changed()
