"""The audits of a running engine, which alone may archive."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from datetime import datetime, timedelta
from functools import cached_property

import anyio

from latchlog.adapters.audit import archiving
from latchlog.adapters.audit.local import LocalAudits
from latchlog.engine.audit.results import Archived
from latchlog.engine.model.entries import UNSTAMPED
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import zoned
from latchlog.engine.reads.state_at import position_at
from latchlog.engine.runtime.commit_loop import Runtime


class EngineAudits(LocalAudits):
    runtime: Runtime
    actor: str
    _is_archiving = False

    @cached_property
    def replaying(self) -> anyio.Lock:
        return anyio.Lock()

    async def archive(self, before: datetime, *, progress: Callable[[float], None] | None = None) -> Archived:
        """Moves the commits before a time to a compressed file in the home. `progress` is told the share done."""
        async with aclosing(self.archive_steps(before, self.actor)) as steps:
            while not isinstance(step := await anext(steps), Archived):
                if progress is not None:
                    progress(step)
        return step

    async def archive_steps(self, before: datetime, actor: str) -> AsyncGenerator[float | Archived, None]:
        if self._is_archiving:
            raise Refused("conflict", "an archive is being made already; wait for it")
        self._is_archiving = True
        try:
            set_back_at = await self.runtime.read(lambda state: tuple(state.clock_set_back_at))
            last_moment = max(zoned(before), UNSTAMPED[1]) - timedelta(microseconds=1)
            until = await position_at(self.log, last_moment, set_back_at)
            async with aclosing(archiving.archive(self.runtime, until, actor)) as steps:
                async for step in steps:
                    yield step
        finally:
            self._is_archiving = False
