"""The follower's loop: fold what the leader writes, and campaign for its place.

A follower decides nothing and appends nothing. Its adapters' reports are forwarded to the leader.
It may still have tasks from when it led, and it alone can see those through.
It also remembers how far it has seen the log go, so that it notices a store that has lost commits.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable

import anyio

from latchlog.engine.cluster.forwarding import Deliver, Outbox, RemoteReport
from latchlog.engine.cluster.high_water_mark import HighWaterMark
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.commits import CorruptLog
from latchlog.engine.model.entries import TroubleReported
from latchlog.engine.ports import Election, Runner
from latchlog.engine.runtime import effects
from latchlog.engine.runtime.host import Runtime
from latchlog.engine.runtime.inbox import ReportItem
from latchlog.engine.runtime.modes import Mode, Shutdown
from latchlog.projections.phases import live_tasks

logger = logging.getLogger("latchlog")

# A standby folds what a busy leader wrote in this time in one go.
BATCH_S = 0.01
LAST_REPORTS_S = 3.0


class Follower:
    """Drives a runtime while another node leads. `prepare` is awaited before this node launches anything."""

    def __init__(
        self, runtime: Runtime, election: Election, *, deliver: Deliver, prepare: Callable[[], Awaitable[None]]
    ) -> None:
        self.election = election
        self.prepare = prepare
        # The mark from before the state was last rebuilt. It is kept for as long as the log falls short of it.
        self.earlier_mark: HighWaterMark | None = None
        self._runtime = runtime
        self._deliver = deliver
        self._outbox = Outbox()
        self._has_news = False
        election.on_news = self._on_news

    @property
    def high_water_mark(self) -> HighWaterMark:
        return self.earlier_mark or HighWaterMark.of(self._runtime.state, self._runtime.head)

    async def rebuild(self) -> None:
        self.earlier_mark = self.high_water_mark
        await self._runtime.rebuild()

    async def store_lost_commits(self) -> bool:
        if self.earlier_mark and not await self.earlier_mark.is_lost(self._runtime.log, self._runtime.state):
            self.earlier_mark = None
        return self.earlier_mark is not None

    async def campaign(self) -> bool:
        """Tries for the lead. A leader that never saw lost commits would run their jobs again, so it is ousted."""
        return await self.election.campaign(oust=await self.store_lost_commits())

    async def follow(self, runner: Runner, watch_clock: Callable[[], object]) -> bool:
        """Returns true once this node is elected, and false once it is asked to stop."""
        runtime = self._runtime
        own_tasks = OwnTasks(runtime, runner, self.prepare)
        try:
            async with running(self._outbox.send_forever, self._deliver):
                while runtime.shutdown is not Shutdown.STOP:
                    self._has_news = False
                    await self.catch_up()
                    watch_clock()
                    self.stand_by()
                    if runtime.shutdown is Shutdown.NOT_ASKED:
                        if await self.campaign():
                            return True
                        if self.earlier_mark is None:
                            await own_tasks.tend()
                    self._forward_reports()
                    await self._wait_for_news()
                self._forward_reports()
                with anyio.move_on_after(LAST_REPORTS_S):
                    while self._outbox:
                        await anyio.sleep(BATCH_S)
                return False
        finally:
            unsent = reversed(self._outbox.take_back())
            runtime.inbox.extendleft(ReportItem(receipt, report) for report, receipt in unsent)

    async def catch_up(self) -> None:
        runtime = self._runtime
        before = runtime.head
        stored = await runtime.log.head()
        if stored == before:
            return
        if stored.position <= before.position:
            raise CorruptLog("the store has lost commits that this node had seen")
        await runtime.catch_up()
        runtime.announce_progress(before)

    def stand_by(self) -> None:
        if not self._runtime.stands_by:
            logger.info("This node stands by at position %d", self._runtime.head.position)
            self._runtime.enter(Mode.STANDING_BY)

    def _forward_reports(self) -> None:
        for item in self._runtime.inbox.take_all():
            assert isinstance(item, ReportItem), "a follower takes nothing but reports"
            report = item.report
            # Troubles with what the leader now watches are for the leader to judge.
            is_stale = isinstance(report, TroubleReported) and report.subject != node_subject(self._runtime.node)
            if isinstance(report, RemoteReport) and not is_stale:
                self._outbox.report(report, item.future)
            elif not item.future.done():
                item.future.set_result(None)

    async def _wait_for_news(self) -> None:
        await anyio.sleep(BATCH_S)
        if not (self._has_news or self._runtime.inbox or self._runtime.shutdown is Shutdown.STOP):
            await self._runtime.sleeper.sleep()

    def _on_news(self) -> None:
        self._has_news = True
        if not self._runtime.holds_lease:
            self._runtime.sleeper.wake()


class OwnTasks:
    """The tasks that a standby asked for while it led. It sees them through, and carries out their kills."""

    def __init__(self, runtime: Runtime, runner: Runner, prepare: Callable[[], Awaitable[None]]) -> None:
        self._runtime = runtime
        self._runner = runner
        self._prepare = prepare
        self._jobs: set[int] | None = None
        self._receipts: list[asyncio.Future[None]] = []
        self._stopped: set[str] = set()

    async def tend(self) -> None:
        runtime = self._runtime
        # Until another node has started, a commit of this one's that is in doubt could still arrive.
        if self._jobs is None and runtime.state.node != runtime.node:
            await self._prepare()
            launches, open_ids = effects.open_launches(runtime.state, runtime.node)
            self._receipts = list(map(runtime.report, await self._runner.recover(launches, open_ids)))
            self._jobs = {launch.job for launch in launches}
        if self._receipts and all(receipt.done() for receipt in self._receipts):
            self._receipts = []
            self._runner.recovered()
        for id in list(self._jobs or ()):
            self._pass_on_stops(id)

    def _pass_on_stops(self, id: int) -> None:
        job = self._runtime.state.jobs.get(id)
        tasks = [task for _, _, task in live_tasks(job) if task.node == self._runtime.node] if job else []
        if not tasks and self._jobs is not None:
            self._jobs.remove(id)
        for task in tasks:
            if task.stopping is not None and task.id is not None and task.id not in self._stopped:
                self._stopped.add(task.id)
                self._runner.stop(task.id)


def node_subject(node: str) -> str:
    return f"node:{node}"
