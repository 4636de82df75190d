"""The commit loop: decide whatever has arrived, make it durable with one fsync, and only then answer and act."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

import anyio

from latchlog.engine.log.rebuild import Projector, rebuild
from latchlog.engine.model.commands import Command
from latchlog.engine.model.commits import Head, decode, seal
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import (
    UNSTAMPED,
    EngineStopped,
    EngineStopping,
    Report,
    TaskEnded,
    TaskStarted,
)
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.views import NodeView
from latchlog.engine.ports import Clock, History, LogStore, Notifier, Runner
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.input_order import continuation, due_timer, start_up
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime import effects
from latchlog.engine.runtime.inbox import Inbox, Item, answer, fail
from latchlog.engine.runtime.listeners import Listeners
from latchlog.engine.runtime.timers import ClockWatch, Sleeper
from latchlog.projections.state import State

T = TypeVar("T")
logger = logging.getLogger("latchlog")

# No further input joins a commit that has this many entries, so that the engine keeps answering.
ENTRIES_PER_COMMIT = 5_000
RETRY_DELAYS_S = (0.05, 0.2, 0.5, 1.0, 2.0)
# A failure this soon after resuming goes on with the longer delays, since each resumption is itself logged.
RELAPSE_S = 10.0
IN_DOUBT = "it may or may not be recorded; retry with the same request id"


class Runtime:
    """Implements `Host`. One task runs `run`; nothing else touches the store or changes the state."""

    def __init__(
        self,
        log: LogStore,
        history: History,
        clock: Clock,
        limits: Limits,
        machine: str,
        incarnation: str,
        node: str = "",
    ) -> None:
        self.log, self.history, self.clock, self.limits = log, history, clock, limits
        self.failure: str | None = "the engine is starting"
        # Called with the seconds each commit took and the number of its entries.
        self.on_commit: Callable[[float, int], None] | None = None
        # An engine on its own always leads. `term_ends` is released whenever `leads` changes.
        self.node, self.leads, self.stands_by, self.term_ends = node, True, False, Listeners()
        self._identity = (incarnation, machine)
        self._loop = asyncio.get_running_loop()
        self._projector = Projector(State(), Head(), history)
        self._decision = Decision(self._projector.state, history)
        self._inbox, self._sleeper, self._watch = Inbox(limits), Sleeper(clock), ClockWatch(clock)
        self._listeners, self._definition_listeners = Listeners(), Listeners()
        self._retries, self._resumed_s = 0, 0.0
        self._winding_down = self._stopping = self.stopped = False

    @property
    def state(self) -> State:
        """It can be one commit ahead of the disk. Use `read` for anything that is shown."""
        return self._projector.state

    @property
    def head(self) -> Head:
        """The end of what is durable."""
        return self._projector.head

    @property
    def nodes(self) -> list[NodeView]:
        return [NodeView(self.node, self._identity[1], leads=True)]

    @property
    def is_writable(self) -> bool:
        return self.failure is None

    @property
    def is_readable(self) -> bool:
        return self.failure is None or self.stands_by

    def want_snapshot(self) -> None:
        """Takes one after the next commit."""
        self._projector.snapshot_position = -(2**62)

    def unavailable(self) -> Unavailable:
        """Why a command is turned away."""
        return Unavailable(f"{self.failure}; nothing was recorded")

    def submit(self, work: Command | list[Command | Refused], actor: str) -> asyncio.Future[Any]:
        """Takes an admitted command, or a list. Gives a receipt or raises, or gives a receipt or refusal for each."""
        if self.failure is not None:
            raise self.unavailable()
        future = self._loop.create_future()
        self._inbox.append((work, actor, future))
        if self._sleeper.asleep is not None:
            self._sleeper.wake()
        return future

    def call(self, work: Callable[[Decision, datetime], T]) -> asyncio.Future[T]:
        """Runs `work` in its turn among the inputs, and gives its result once what it wrote is durable."""
        return self.submit(work, None)  # type: ignore[arg-type]

    def transact(self, work: Callable[[Transaction], T]) -> asyncio.Future[T]:
        """Runs `work` in its turn among the inputs, and gives its result once what it recorded is durable."""
        return self.call(lambda d, now: work(Transaction(d, now)))

    def report(self, report: Report) -> asyncio.Future[None]:
        future = self._loop.create_future()
        if self.stopped:
            future.cancel()
        else:
            self._inbox.append((report, None, future))
            self._sleeper.wake()
        return future

    def note_refusal(self, actor: str, refusal: Refused, command: Command | None = None) -> None:
        """Logs a refusal that was made before the rules, such as a denial of permission."""
        if (report := self._inbox.refusals.report(actor, refusal, command, self.clock.now())) is not None:
            self.report(report)

    async def read(self, view: Callable[[State], T]) -> T:
        while self.failure is None:
            projector = self._projector
            seen, position = view(projector.state), projector.state.position
            while projector.head.position < position and self.failure is None and projector is self._projector:
                await self.changed()
            if projector.head.position >= position:
                return seen
        raise Unavailable(self.failure)

    async def read_when_ready(self, view: Callable[[State], T]) -> T:
        """As `read`, but it waits for the store to come back."""
        while True:
            with suppress(Unavailable):
                return await self.read(view)
            await self.changed()

    def changed(self) -> asyncio.Future[None]:
        """Ready after the next commit or change of health."""
        if self.stopped:
            raise Unavailable("the engine has stopped")
        return self._listeners.add()

    async def watch_definitions(self) -> AsyncIterator[Definitions]:
        seen = None
        while True:
            applied = self._definition_listeners.add()
            position, definitions = await self.read_when_ready(lambda s: (s.definitions_position, s.definitions))
            if position != seen:
                seen = position
                yield definitions
            await applied

    async def known_files(self, event: str) -> dict[str, str]:
        return await self.read_when_ready(lambda state: dict(state.files.get(event, {})))

    async def start(self, runner: Runner, notifier: Notifier, first: Callable[[State], Iterable[Report]]) -> None:
        """Rebuilds the state and logs what happened while the engine was down. `first` gives definitions to apply."""
        self._runner, self._notifier = runner, notifier
        await self._rebuild()
        await self._begin(first)

    async def _begin(self, first: Callable[[State], Iterable[Report]]) -> None:
        last = await self.log.read(self.state.position - 1, 0)
        last_time = decode(last[0].data.splitlines()[-1])[0].time if last else None
        outcomes = await self._outcomes()
        now = self._watch.reset()
        inputs = start_up(self.state, now, last_time, *self._identity, outcomes, first(self.state), self.node)
        await self._take_up(inputs, now)
        self._turn_green()

    async def run(self) -> None:
        """Runs until `stop`. It shields itself, since cancelling a write would not cancel its SQL."""
        with anyio.CancelScope(shield=True):
            try:
                while not self._stopping:
                    if not await self._turn():
                        await self._come_back()
                await self._sign_off()
            finally:
                self.stopped, self.failure = True, "the engine has stopped"
                self._turn_all_away()
                for _, _, future in self._inbox.take_all():
                    future.cancel()
                self._sleeper.cancel_alarm()
                self._release_all()

    def wind_down(self) -> None:
        """Starts no more jobs, so that the runner can be closed."""
        self._winding_down = True
        self.report(EngineStopping(*UNSTAMPED))

    def stop(self) -> None:
        self._stopping = True
        self._sleeper.wake()

    async def _turn(self) -> bool:
        """One commit, or one sleep. Returns false if the state can no longer be trusted."""
        taken: list[Item] = []
        results: list[Any] = []
        try:
            self._decide_all(taken, results)
        except Exception as error:
            self._fail("A decision", error)
            # An index that could not be read is made anew, and then the same input can be decided.
            if len(taken) > len(results) and not isinstance(error, Unavailable):
                fail(taken.pop(), LatchlogError(f"{self.failure}; nothing was recorded"))
            self._inbox.extendleft(reversed(taken))
            return False
        try:
            await self._commit()
        except BaseException as error:
            self._fail("A commit", error)
            self._inbox.turn_away(taken, f"{self.failure}; {IN_DOUBT}")
            if isinstance(error, Exception):
                return False
            raise
        answer(taken, results)
        if not self._inbox and not self.state.backlog and not self._stopping:
            await self._sleep()
        return True

    def _fail(self, doing: str, error: BaseException) -> None:
        is_known = isinstance(error, LatchlogError)
        failure = str(error) if is_known else f"the engine met a fault of its own ({error!r})"
        if failure != self.failure:
            logger.error("%s failed: %s", doing, failure, exc_info=not is_known)
        self.failure = failure

    def _decide_all(self, taken: list[Item], results: list[Any]) -> None:
        d, now = self._decision, self._watch.now(self._decision)
        state, entries = d.state, d.entries
        # No command overtakes a deadline that has passed.
        while (timer := due_timer(state, now)) is not None and len(entries) < ENTRIES_PER_COMMIT:
            decide_report(d, timer, now)
        if timer is not None:
            return
        if (slice := continuation(state)) is not None:
            decide_report(d, slice, now)
        self._inbox.decide(d, now, ENTRIES_PER_COMMIT, taken, results)

    async def _commit(self) -> None:
        entries, projector = self._decision.entries, self._projector
        if not entries:
            return
        state, began_s, previous = projector.state, self.clock.elapsed_s(), projector.head
        commits = seal(entries, previous)
        entries.clear()
        for commit in commits:
            await self.log.append(commit)
        if self.on_commit is not None:
            self.on_commit(self.clock.elapsed_s() - began_s, state.position - previous.position)
        if state.effects:
            effects.perform(state, self._runner, self._notifier)
        await projector.reached(commits[-1].head)
        if self._listeners:
            self._listeners.release()
        if state.definitions_position > previous.position:
            self._definition_listeners.release()

    async def _rebuild(self) -> None:
        self._projector = await rebuild(self.log, self.history)
        self._decision = Decision(self.state, self.history)
        self._watch.log_ends_at(self.head.position)

    async def _outcomes(self) -> list[TaskStarted | TaskEnded]:
        return [*await self._runner.recover(*effects.open_launches(self.state, self.node)), *self._of_other_nodes()]

    def _of_other_nodes(self) -> list[TaskEnded]:
        return effects.lost_elsewhere(self.state, self.node, self.clock.now())

    async def _take_up(self, inputs: Iterable[Report], now: datetime) -> None:
        for report in inputs:
            decide_report(self._decision, report, now)
            if len(self._decision.entries) >= ENTRIES_PER_COMMIT:
                await self._commit()
        await self._commit()
        self._runner.recovered()
        effects.resume(self.state, self._runner, self._notifier)

    async def _resume(self) -> None:
        await self._rebuild()
        if self._winding_down:  # The runner may be closed. Only what it has reported is left to log.
            decide_report(self._decision, EngineStopping(*UNSTAMPED), self.clock.now())
            await self._commit()
        else:
            outcomes = await self._outcomes()
            now = self._watch.now(self._decision)
            await self._take_up(start_up(self.state, now, None, *self._identity, outcomes, node=self.node), now)

    async def _come_back(self) -> None:
        self._listeners.release()
        if self.clock.elapsed_s() - self._resumed_s > RELAPSE_S:
            self._retries = 0
        while True:
            await anyio.sleep(RETRY_DELAYS_S[min(self._retries, len(RETRY_DELAYS_S) - 1)])
            self._retries += 1
            try:
                await self._resume()
            except Exception as error:
                self._fail("Resuming from the log", error)
                self._turn_all_away()
                if self._stopping:
                    return
            else:
                logger.info("The engine has resumed from the log at position %d", self.head.position)
                self._resumed_s = self.clock.elapsed_s()
                self._turn_green()
                return

    async def _sign_off(self) -> None:
        if self.failure is not None:
            return
        # No command gets in from here on, or busy callers could keep the engine from ever stopping.
        self.failure = "the engine is stopping"
        while self._inbox:
            if not await self._turn():
                return
        decide_report(self._decision, EngineStopped(*UNSTAMPED), self.clock.now())
        try:
            await self._commit()
        except LatchlogError as error:
            logger.error("The stop could not be logged: %s", error)
        else:
            await self._projector.close()

    def _turn_green(self) -> None:
        self.failure = None
        self._release_all()

    def _release_all(self) -> None:
        self._listeners.release()
        self._definition_listeners.release()

    def _turn_all_away(self) -> None:
        self._inbox.turn_away(self._inbox.take_all(), f"{self.failure}; nothing was recorded")

    async def _sleep(self) -> None:
        heap = self.state.timers.heap
        await self._sleeper.sleep(heap[0][0] if heap else None)
