"""An engine that has its log to itself: it always leads, and after a failure it resumes from the log."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import closing

import anyio

from latchlog.engine.model.backoff import Backoff
from latchlog.engine.ports import LogReader
from latchlog.engine.runtime.commit_loop import CommitLoop, FirstReports
from latchlog.engine.runtime.modes import Shutdown
from latchlog.projections.state import State

logger = logging.getLogger("latchlog")

RETRY_DELAYS_S = (0.05, 0.2, 0.5, 1.0, 2.0)
# A failure this soon after resuming goes on with the longer delays, since each resumption is itself logged.
RELAPSE_S = 10.0


class Standalone:
    def __init__(self, leader: CommitLoop, first: FirstReports) -> None:
        self._runtime = leader.runtime
        self._leader = leader
        self._first = first
        self._backoff = Backoff(RETRY_DELAYS_S)
        self._resumed_s = 0.0

    async def start(self, has_lost_commits: Callable[[LogReader, State], Awaitable[bool]] | None = None) -> None:
        runtime = self._runtime
        await runtime.rebuild()
        if has_lost_commits is not None and await has_lost_commits(runtime.log, runtime.state):
            logger.error("The log lacks commits that this home had seen; pausing, as after a restore")
            await self._leader.record_restore()
        await self._leader.begin(self._first)

    async def run(self) -> None:
        """Runs until `Runtime.stop`. It shields itself, since cancelling a write would not cancel its SQL."""
        with anyio.CancelScope(shield=True), closing(self._runtime):
            while not await self._leader.lead():
                await self._recover()
            if self._runtime.is_writable:
                await self._leader.finish()

    async def _recover(self) -> None:
        runtime = self._runtime
        if runtime.clock.elapsed_s() - self._resumed_s > RELAPSE_S:
            self._backoff.reset()
        while True:
            await anyio.sleep(self._backoff.next_delay_s())
            try:
                await self._leader.resume()
            except Exception as error:
                runtime.note_failure("Resuming from the log", error)
                runtime.turn_callers_away()
                if runtime.shutdown is Shutdown.STOP:
                    return
            else:
                logger.info("The engine has resumed from the log at position %d", runtime.head.position)
                self._resumed_s = runtime.clock.elapsed_s()
                return
