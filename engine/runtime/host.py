"""The running engine as its adapters see it: they queue inputs, read the state, and wait for changes.

A `Runtime` decides nothing itself. One task drives it, with the leader's loop or the follower's.
Only that task takes from the inbox, changes the state, writes to the store or changes the mode.
Callers wait on bare asyncio futures, because every command pays for one.
"""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, TypeVar

from latchlog.engine.log.event_keys import EventKeys
from latchlog.engine.log.rebuild import Projector, rebuild
from latchlog.engine.model.commands import Command
from latchlog.engine.model.commits import Head
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import UNSTAMPED, EngineStopping, Report
from latchlog.engine.model.errors import LatchlogError, NotLeader, Refused, Unavailable
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.views import NodeView
from latchlog.engine.ports import Clock, Election, History, LogStore
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime.encrypting import fit_to_log
from latchlog.engine.runtime.inbox import BatchItem, CommandItem, Inbox, ReportItem, TransactionItem
from latchlog.engine.runtime.job_waiters import JobWaiters
from latchlog.engine.runtime.listeners import Listeners
from latchlog.engine.runtime.modes import LEADER_MODES, READABLE_MODES, Mode, Shutdown, check_transition
from latchlog.engine.runtime.timers import Sleeper
from latchlog.projections.state import State

T = TypeVar("T")
logger = logging.getLogger("latchlog")

# Looking up an enum's member is slow enough to show in the cost of a raise.
_LEADING, _STOPPED = Mode.LEADING, Mode.STOPPED
_LOOPBACK = re.compile(r"\w+://(127\.|localhost\b|\[::1\])", re.IGNORECASE)


class Runtime:
    """Implements `Host`. An engine on its own has no `election`."""

    def __init__(
        self,
        log: LogStore,
        history: History,
        clock: Clock,
        limits: Limits,
        me: NodeView,
        election: Election | None = None,
    ) -> None:
        self.log = log
        self.history = history
        self.clock = clock
        self.limits = limits
        self.node = me.id
        self.machine = me.machine
        self.election = election
        self.mode = Mode.STARTING
        self.shutdown = Shutdown.NOT_ASKED
        # What went wrong, until the runtime is healthy again.
        self.failure: str | None = None
        # Called with the seconds each commit took and the number of its entries.
        self.on_commit: Callable[[float, int], None] | None = None
        # Called with the log's new end, before anything is done or answered because of it.
        self.on_durable: Callable[[Head], None] | None = None
        self.projector = Projector(State(), Head(), history)
        self.decision = Decision(self.state, history)
        self.keys = EventKeys(lambda: self.projector.state, follows_log=True)
        self.inbox = Inbox(limits, self.keys)
        self.sleeper = Sleeper(clock)
        self.leadership_listeners = Listeners()
        self.job_waiters = JobWaiters()
        self._listeners = Listeners()
        self._definition_listeners = Listeners()
        self._loop = asyncio.get_running_loop()

    @property
    def state(self) -> State:
        """The live state, which can be one commit ahead of the disk. Use `read` for anything that is shown."""
        return self.projector.state

    @property
    def head(self) -> Head:
        """The end of what is durable."""
        return self.projector.head

    @property
    def nodes(self) -> list[NodeView]:
        return self.election.nodes if self.election else [NodeView(self.node, self.machine, leads=True)]

    @property
    def leads(self) -> bool:
        return self.mode in LEADER_MODES

    @property
    def stands_by(self) -> bool:
        return self.mode is Mode.STANDING_BY

    @property
    def is_writable(self) -> bool:
        return self.mode is Mode.LEADING

    @property
    def is_readable(self) -> bool:
        return self.mode in READABLE_MODES

    @property
    def holds_lease(self) -> bool:
        """Whether this node can be sure that no other has taken the lead."""
        return self.election is None or (self.leads and self.election.leads)

    @property
    def condition(self) -> str:
        """The failure, or else the mode, in words."""
        return self.failure or self.mode.value

    def unavailable(self) -> Unavailable:
        """Why a command is turned away."""
        if not self.stands_by:
            return Unavailable(f"{self.condition}; nothing was recorded")
        leader = next((node for node in self.nodes if node.leads and node.id != self.node), None)
        if leader is None:
            return NotLeader(f"{self.condition} and no node leads just now; nothing was recorded")
        # On this machine, another's loopback address would be somebody else's.
        url = None if leader.machine != self.machine and _LOOPBACK.match(leader.url or "") else leader.url
        place = url or f"on {leader.machine}"
        return NotLeader(f"{self.condition} and the leader is {place}; nothing was recorded", url)

    def submit(self, work: Command | list[Command | Refused], actor: str) -> asyncio.Future[Any]:
        """Takes an admitted command, or a list. Gives a receipt or raises, or gives a receipt or refusal for each."""
        if self.mode is not _LEADING:
            raise self.unavailable()
        future = self._loop.create_future()
        if type(work) is list:
            self.inbox.append(BatchItem(future, work, actor))
        else:
            self.inbox.append(CommandItem(future, work, actor))  # type: ignore[arg-type]
        if self.sleeper.asleep is not None:
            self.sleeper.wake()
        return future

    def transact(self, work: Callable[[Transaction], T]) -> asyncio.Future[T]:
        if not self.is_writable:
            raise self.unavailable()
        return self._queue(TransactionItem(self._loop.create_future(), work))

    def report(self, report: Report) -> asyncio.Future[None]:
        return self._queue(ReportItem(self._loop.create_future(), report))

    def _queue(self, item: ReportItem | TransactionItem) -> asyncio.Future[Any]:
        if self.mode is _STOPPED:
            item.future.cancel()
        else:
            self.inbox.append(item)
            if self.sleeper.asleep is not None:
                self.sleeper.wake()
        return item.future

    def note_refusal(self, actor: str, refusal: Refused, command: Command | None = None) -> None:
        """Logs a refusal that was made before the rules, such as a denial of permission."""
        command = fit_to_log(self.state, command)
        if (report := self.inbox.refusals.report(actor, refusal, command, self.clock.now())) is not None:
            self.report(report)

    async def read(self, view: Callable[[State], T]) -> T:
        """Calls `view`, and answers once what it saw is durable. Even a standby sees all that was acknowledged."""
        if self.election is not None:
            await self._wait_until_current(self.election)
            if self.stands_by:
                return view(self.state)
        while self.is_writable:
            projector = self.projector
            answer = view(projector.state)
            position = projector.state.position
            while projector.head.position < position and self.is_writable and projector is self.projector:
                await self.changed()
            if projector.head.position >= position:
                return answer
        raise Unavailable(self.condition)

    async def _wait_until_current(self, election: Election) -> None:
        if self.leads and not election.leads:
            raise Unavailable(self.failure or "this node may no longer be the leader")
        position = (await self.log.head()).position if self.stands_by else 0
        while self.mode is Mode.TAKING_OVER or (self.stands_by and self.head.position < position):
            election.on_news()
            await self.changed()

    async def read_when_ready(self, view: Callable[[State], T]) -> T:
        """As `read`, but it waits for the store to come back."""
        while True:
            with suppress(Unavailable):
                return await self.read(view)
            await self.changed()

    def changed(self) -> asyncio.Future[None]:
        """Ready after the next commit or change of mode."""
        if self.mode is Mode.STOPPED:
            raise Unavailable(self.condition)
        return self._listeners.add()

    async def watch_definitions(self) -> AsyncIterator[Definitions]:
        last_position = None
        while True:
            applied = self._definition_listeners.add()
            position, definitions = await self.read_when_ready(lambda s: (s.definitions_position, s.definitions))
            if position != last_position:
                last_position = position
                yield definitions
            await applied

    def want_snapshot(self) -> None:
        """Asks for a snapshot after the next commit."""
        self.projector.snapshot_position = -(2**62)

    def wind_down(self) -> None:
        """Starts no more jobs, so that the runner can be closed."""
        self.shutdown = max(self.shutdown, Shutdown.WINDING_DOWN)
        self.report(EngineStopping(*UNSTAMPED))

    def stop(self) -> None:
        """Asks the driving task to log what is queued and end."""
        self.shutdown = Shutdown.STOP
        self.sleeper.wake()

    # The rest is for the task that drives the runtime.

    def enter(self, mode: Mode) -> None:
        """Changes the mode, and wakes those who wait for that."""
        check_transition(self.mode, mode)
        if (mode in LEADER_MODES) != self.leads and mode is not Mode.STOPPED:
            self.leadership_listeners.release()
        self.mode = mode
        self._listeners.release()
        self.job_waiters.wake_all()
        if self.is_readable or mode is Mode.STOPPED:
            self.failure = None
            self._definition_listeners.release()

    def note_failure(self, doing: str, error: BaseException) -> None:
        is_known = isinstance(error, LatchlogError)
        failure = str(error) if is_known else f"the engine met a fault of its own ({error!r})"
        if failure != self.failure:
            logger.error("%s failed: %s", doing, failure, exc_info=not is_known)
        self.failure = failure

    def announce_progress(self, since: Head) -> None:
        """Wakes those who wait for the log to grow."""
        if self._listeners:
            self._listeners.release()
        if self.projector.state.definitions_position > since.position:
            self._definition_listeners.release()

    async def rebuild(self) -> None:
        """Replaces the state with the log's, dropping whatever was decided ahead of it."""
        self.projector = await rebuild(self.log, self.history)
        self.decision = Decision(self.state, self.history)
        self.job_waiters.wake_all()

    async def catch_up(self) -> None:
        """Folds what another node has added to the log."""
        waiters = self.job_waiters
        await self.projector.catch_up(
            self.log, on_folded=lambda entries: waiters.answer(waiters.finishing_in(entries), self.state)
        )

    def turn_callers_away(self) -> None:
        self.inbox.turn_away(self.inbox.take_all(), f"{self.condition}; nothing was recorded")

    def close(self) -> None:
        """Leaves nobody waiting."""
        self.enter(Mode.STOPPED)
        self.turn_callers_away()
        for item in self.inbox.take_all():
            item.future.cancel()
        self.sleeper.cancel_alarm()
