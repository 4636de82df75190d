"""The audits of a running engine, which alone may archive."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime, timedelta

import anyio

from latchlog.adapters.audit import archiving
from latchlog.adapters.audit.local import LocalAudits
from latchlog.adapters.home.layout import Home
from latchlog.engine.audit.results import Archived
from latchlog.engine.model.entries import UNSTAMPED, CopyKind, LogCopied
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import zoned
from latchlog.engine.reads.live import LiveSource
from latchlog.engine.reads.past import position_at
from latchlog.engine.runtime.host import Runtime

RECORDING_WAIT_S = 5


class EngineAudits(LocalAudits):
    def __init__(self, runtime: Runtime, home: Home) -> None:
        super().__init__(runtime.log, home)
        # Each replay holds a copy of the live state, so they take turns.
        self.replaying = anyio.Lock()
        self._runtime = runtime
        self._is_archiving = False

    async def record_copy_by(self, actor: str, kind: CopyKind) -> None:
        # When the store is failing, a copy matters most. The entry is then written once it can be.
        recorded = self._runtime.report(LogCopied(0, UNSTAMPED[1], actor, None, kind))
        await asyncio.wait([asyncio.ensure_future(recorded)], timeout=RECORDING_WAIT_S)

    async def archive_steps(self, before: datetime, actor: str) -> AsyncGenerator[float | Archived, None]:
        """Archives the commits before a time. It yields the share done as it goes, and last the result."""
        if self._is_archiving:
            raise Refused("conflict", "an archive is being made already; wait for it")
        self._is_archiving = True
        try:
            last_moment = max(zoned(before), UNSTAMPED[1]) - timedelta(microseconds=1)
            until = await position_at(LiveSource(self._runtime), last_moment)
            async with aclosing(archiving.archive(self._runtime, until, actor)) as steps:
                async for step in steps:
                    yield step
        finally:
            self._is_archiving = False
