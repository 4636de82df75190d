"""An engine that shares its log with others: it leads when elected, and otherwise follows the log as a standby."""

import asyncio
import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import anyio

from latchlog.engine.cluster.forwarding import Deliver, Outbox, RemoteReport
from latchlog.engine.cluster.high_water_mark import Seen
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.commits import CorruptLog
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied, LogRestored, Report, TaskEnded, TroubleReported
from latchlog.engine.model.errors import NotLeader, Unavailable
from latchlog.engine.model.views import NodeView
from latchlog.engine.ports import Election, Notifier, Runner
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.tasks import live_tasks
from latchlog.engine.runtime import effects
from latchlog.engine.runtime.commit_loop import Runtime
from latchlog.projections.definitions import digest_of
from latchlog.projections.state import State

T = TypeVar("T")
logger = logging.getLogger("latchlog")

RETRY_S = 0.25
# A standby folds what a busy leader wrote in this time in one go.
BREATH_S = 0.01
LAST_REPORTS_S = 3.0

_LOOPBACK = re.compile(r"\w+://(127\.|localhost\b|\[::1\])", re.IGNORECASE)


class ClusterRuntime(Runtime):
    """While it stands by, `failure` turns commands away, reads are answered, and reports go to the leader.

    `prepare` is awaited before this node launches anything, and `on_deposed` is called the moment it stops leading.
    """

    def __init__(self, *arguments: Any, election: Election, deliver: Deliver, prepare: Callable[[], Awaitable[None]]):
        super().__init__(*arguments)
        self.leads = False
        self.on_deposed: Callable[[], None] = lambda: None
        self.election, self._deliver, self._prepare = election, deliver, prepare
        self._outbox = Outbox()
        # The state is that of the log, with nothing decided ahead of it.
        self._warm = False
        self._taking_over = self._has_news = False
        # What this node had seen before it last rebuilt its state. It is kept for as long as the log lacks it.
        self.seen_earlier: Seen | None = None
        election.on_news = self._hear

    @property
    def seen(self) -> Seen:
        return self.seen_earlier or Seen.of(self.state, self.head)

    @property
    def nodes(self) -> list[NodeView]:
        return self.election.nodes

    def unavailable(self) -> Unavailable:
        if not self.stands_by:
            return super().unavailable()
        leader = next((node for node in self.nodes if node.leads and node.id != self.node), None)
        if leader is None:
            return NotLeader("this node is a standby and no node leads just now; nothing was recorded")
        # On this machine, another's loopback address would be somebody else's.
        url = None if leader.machine != self._identity[1] and _LOOPBACK.match(leader.url or "") else leader.url
        return NotLeader(
            f"this node is a standby and the leader is {url or f'on {leader.machine}'}; nothing was recorded", url
        )

    async def read(self, view: Callable[[State], T]) -> T:
        """A standby's answer has everything that the leader acknowledged before the question was asked."""
        if self.leads and not self.election.leads:
            raise Unavailable(self.failure or "this node may no longer be the leader")
        position = (await self.log.head()).position if self.stands_by else 0
        while self._taking_over or (self.stands_by and self.head.position < position):
            self._hear()
            await self.changed()
        return view(self.state) if self.stands_by else await super().read(view)

    async def start(self, runner: Runner, notifier: Notifier, first: Callable[[State], Iterable[Report]]) -> None:
        self._runner, self._notifier, self._first = runner, notifier, first
        await self._rebuild()
        self._warm = True
        if await self._campaign():
            await self._take_over(first)
        else:
            self._show_standby()
            given = [digest_of(each.definitions) for each in first(self.state) if isinstance(each, DefinitionsApplied)]
            if self.state.definitions_position and given not in ([], [self.state.definitions_digest]):
                logger.warning("A standby does not apply its definitions; use `latchlog apply` if they are meant")

    async def _rebuild(self) -> None:
        self.seen_earlier = self.seen
        await super()._rebuild()

    async def _has_lost_commits(self) -> bool:
        if self.seen_earlier is not None and not await self.seen_earlier.is_lost(self.log, self.state):
            self.seen_earlier = None
        return self.seen_earlier is not None

    async def _campaign(self) -> bool:
        """A leader that never saw the lost commits would go on to run their jobs again, so it is replaced."""
        return await self.election.campaign(oust=await self._has_lost_commits())

    async def _begin_incarnation(self) -> None:
        logger.error("The store has lost commits that this node had seen; pausing, as after a restore")
        decide_report(self._decision, LogRestored(*UNSTAMPED, secrets.token_hex(4)), self.clock.now())
        self.state.effects.clear()  # The start that follows takes them up.
        await self._commit()
        self.seen_earlier = None

    async def _turn(self) -> bool:
        return self.leads and self.election.leads and await super()._turn()

    async def _sleep(self) -> None:
        if self.election.leads:
            await super()._sleep()

    def _of_other_nodes(self) -> list[TaskEnded]:
        return []

    async def _sign_off(self) -> None:
        if self.leads:
            await super()._sign_off()
        elif self._warm:
            await self._projector.close()

    async def _come_back(self) -> None:
        while True:
            try:
                if not self._warm:
                    self._step_down()
                    await anyio.sleep(RETRY_S)
                    await self._rebuild()
                    self._warm = True
                if await self._stand_by():
                    # Definitions given long ago must not undo what was applied since.
                    await self._take_over(lambda state: () if state.definitions_position else self._first(state))
                return
            except Exception as error:
                self._warm = self._warm and isinstance(error, Unavailable)
                self.stands_by = False
                self._fail("Following the log", error)
                self._step_down()
                if self._stopping:
                    return
                await anyio.sleep(RETRY_S)

    def _step_down(self) -> None:
        self.election.step_down()
        self.failure = self.failure or "this node is no longer the leader"
        self._turn_all_away()
        if self.leads:
            logger.warning("This node no longer leads")
            self.leads = False
            self.term_ends.release()
        self.on_deposed()
        self._listeners.release()

    async def _take_over(self, first: Callable[[State], Iterable[Report]]) -> None:
        self.stands_by, self._taking_over, self.failure = False, True, "this node is taking over"
        try:
            await self._catch_up()
            await self._prepare()
            self._warm = False
            if await self._has_lost_commits():
                await self._begin_incarnation()
            await self._begin(first)
        finally:
            self._taking_over = False
            self._listeners.release()
        logger.info("This node leads from position %d", self.head.position)
        self.leads = True
        self.term_ends.release()

    async def _stand_by(self) -> bool:
        """Follows the log until this node is elected, or is stopped."""
        own_tasks = OwnTasks(self, self._runner, self._prepare)
        try:
            async with running(self._outbox.send_forever, self._deliver):
                while not self._stopping:
                    self._has_news = False
                    await self._catch_up()
                    self._show_standby()
                    if not self._winding_down:
                        if await self._campaign():
                            return True
                        if self.seen_earlier is None:
                            await own_tasks.tend()
                    self._pass_on_reports()
                    await self._wait_for_news()
                self._pass_on_reports()
                with anyio.move_on_after(LAST_REPORTS_S):
                    while self._outbox:
                        await anyio.sleep(BREATH_S)
                return False
        finally:
            self._inbox.extendleft((report, None, receipt) for report, receipt in reversed(self._outbox.take_back()))

    async def _catch_up(self) -> None:
        before, stored = self.head, await self.log.head()
        if stored.position <= before.position and stored != before:
            raise CorruptLog("the store has lost commits that this node had seen")
        if stored != before:
            await self._projector.catch_up(self.log)
            self._listeners.release()
            if self.state.definitions_position > before.position:
                self._definition_listeners.release()

    def _show_standby(self) -> None:
        if not self.stands_by:
            logger.info("This node stands by at position %d", self.head.position)
            self.stands_by, self.failure = True, "this node is a standby"
            self._release_all()

    def _pass_on_reports(self) -> None:
        for report, _, receipt in self._inbox.take_all():
            # Troubles with what the leader now watches are for the leader to judge.
            is_stale = isinstance(report, TroubleReported) and report.subject != node_subject(self.node)
            if isinstance(report, RemoteReport) and not is_stale:
                self._outbox.report(report, receipt)
            elif not receipt.done():
                receipt.set_result(None)

    async def _wait_for_news(self) -> None:
        await anyio.sleep(BREATH_S)
        if not (self._has_news or self._inbox or self._stopping):
            await self._sleeper.sleep()

    def _hear(self) -> None:
        self._has_news = True
        if not (self.leads and self.election.leads):
            self._sleeper.wake()


class OwnTasks:
    """The tasks that a standby asked for while it led. It sees them through, and carries out their kills."""

    def __init__(self, runtime: Runtime, runner: Runner, prepare: Callable[[], Awaitable[None]]) -> None:
        self._runtime, self._runner, self._prepare = runtime, runner, prepare
        self._jobs: set[int] | None = None
        self._receipts: list[asyncio.Future[None]] = []
        self._stopped: set[str] = set()

    async def tend(self) -> None:
        runtime, state = self._runtime, self._runtime.state
        # Until another node has started, a commit of this one's that is in doubt could still arrive.
        if self._jobs is None and state.node != runtime.node:
            await self._prepare()
            launches, open_ids = effects.open_launches(state, runtime.node)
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
