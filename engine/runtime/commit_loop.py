"""The leader's loop: decide whatever has arrived, make it durable with one fsync, and only then act and answer.

Nothing waits to fill a batch. The inputs that arrive during one commit make up the next.
Deciding changes the state at once, so the state is ahead of the disk until that commit returns.
If the rules fail on an input, the state is rebuilt and the turn is decided again, with that input set aside.
If anything else fails, the state cannot be trusted, and the loop hands back to whoever called it.
`Standalone` then rebuilds and resumes, and `ClusterNode` steps down.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Iterable
from datetime import datetime

from latchlog.engine.log.reading import time_at_end
from latchlog.engine.model.commits import Commit, seal
from latchlog.engine.model.entries import (
    UNSTAMPED,
    EngineStopped,
    EngineStopping,
    LogRestored,
    Report,
    TaskEnded,
    TaskStarted,
)
from latchlog.engine.model.errors import LatchlogError, Unavailable
from latchlog.engine.ports import Notifier, Runner
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.input_order import continuation, due_timer, jump_while_stopped, start_up
from latchlog.engine.rules.set_aside import RulesFailed
from latchlog.engine.rules.text.expressions import require_evaluator
from latchlog.engine.runtime import effects
from latchlog.engine.runtime.host import Runtime
from latchlog.engine.runtime.inbox import Item, answer, fail, refuse_if_set_aside
from latchlog.engine.runtime.modes import Mode, Shutdown
from latchlog.engine.runtime.timers import ClockWatch
from latchlog.projections.state import State

# Gives the reports that a start logs before any task's outcome, such as definitions to apply.
FirstReports = Callable[[State], Iterable[Report]]

logger = logging.getLogger("latchlog")

# No further input joins a commit that has this many entries, so that the engine keeps answering.
ENTRIES_PER_COMMIT = 5_000
CATCH_UP_SLICES = 5
# A smaller commit may be written before the writer's head start is over, so nothing is done meanwhile.
LEAST_ENTRIES_OVERLAPPED = 500
WRITERS_HEAD_START_S = 0.0001
IN_DOUBT = "it may or may not be recorded; retry with the same request id"


class CommitLoop:
    """Drives a runtime while it leads. `incarnation` is the one that an empty log gets."""

    def __init__(self, runtime: Runtime, runner: Runner, notifier: Notifier, *, incarnation: str) -> None:
        self.runtime = runtime
        self.runner = runner
        self._notifier = notifier
        self._incarnation = incarnation
        self._watch = ClockWatch(runtime.clock)

    def watch_clock(self) -> datetime:
        """Reads the clock while this node does not lead, so that it can tell a leap from downtime when it begins."""
        return self._watch.look(self.runtime.head.position)

    async def begin(self, first: FirstReports) -> None:
        """Logs what happened while this node was not leading, and opens for commands."""
        runtime = self.runtime
        require_evaluator(runtime.state.definitions)
        last_time = await time_at_end(runtime.log, runtime.head)
        await self._log_start(self.watch_clock, last_time, first)
        runtime.enter(Mode.LEADING)

    async def resume(self) -> None:
        """Goes on from the log after a failure."""
        runtime = self.runtime
        await runtime.rebuild()
        self._watch.log_ends_at(runtime.head.position)
        if runtime.shutdown is Shutdown.NOT_ASKED:
            await self._log_start(lambda: self._watch.now(runtime.decision), last_time=None, first=lambda state: ())
        else:  # The runner may be closed. Only what it has reported is left to log.
            await self._record_stop(EngineStopping(*UNSTAMPED))
        runtime.enter(Mode.LEADING)

    async def lead(self) -> bool:
        """Takes turns. Returns true once asked to stop, and false after a failure or without the lease."""
        try:
            while self.runtime.shutdown is not Shutdown.STOP:
                if not await self._turn():
                    return False
            return True
        finally:
            self._answer_the_rest()

    async def finish(self) -> None:
        """Logs what is queued, and then the stop."""
        runtime = self.runtime
        # No command gets in from here on, or busy callers could keep the engine from ever stopping.
        runtime.enter(Mode.STOPPING)
        try:
            while runtime.inbox:
                if not await self._turn():
                    return
        finally:
            self._answer_the_rest()
        try:
            await self._record_stop(EngineStopped(*UNSTAMPED))
        except LatchlogError as error:
            logger.error("The stop could not be logged: %s", error)
        else:
            await runtime.projector.close()

    async def record_restore(self) -> None:
        """Begins a new incarnation, paused, because the log has lost commits. A later `begin` takes up the effects."""
        runtime = self.runtime
        last_time = await time_at_end(runtime.log, runtime.head)
        now = self.watch_clock()
        jumps = jump_while_stopped(last_time, now, self._jumped_since(last_time))
        reports: list[Report] = [LogRestored(*UNSTAMPED, secrets.token_hex(4)), *jumps]
        while True:
            try:
                for report in reports:
                    decide_report(runtime.decision, report, now)
                break
            except RulesFailed as failure:
                await self._roll_back(failure)
        runtime.state.effects.clear()
        await self._commit()

    def _answer_the_rest(self) -> None:
        """For when no turn follows. The commands are durable, and the next start finishes their rerun."""
        inbox = self.runtime.inbox
        if self.runtime.election is None:
            answer(inbox.unanswered)
        else:  # Until that start, a standby would show a caller half of the rerun.
            inbox.turn_away(inbox.unanswered, f"this node stopped leading in the middle of a rerun; {IN_DOUBT}")
        inbox.unanswered.clear()

    def _jumped_since(self, last_time: datetime | None) -> float:
        return 0 if last_time is None else self._watch.jumped_since(last_time, self.runtime.head.position)

    async def _record_stop(self, report: EngineStopping | EngineStopped) -> None:
        runtime = self.runtime
        while True:
            try:
                decide_report(runtime.decision, report, runtime.clock.now())
                # The next start could not find a jump that came before this entry. No job starts for it now.
                self._watch.now(runtime.decision)
                break
            except RulesFailed as failure:
                await self._roll_back(failure)
        await self._commit()

    async def _turn(self) -> bool:
        """One commit, and a sleep if there is nothing more to do. Returns false if this node cannot go on."""
        runtime = self.runtime
        if not runtime.holds_lease:
            return False
        taken: list[Item] = []
        try:
            await self._decide_turn(taken)
        except Exception as error:
            runtime.note_failure("A decision", error)
            runtime.enter(Mode.RECOVERING)
            # An index that could not be read is made anew, and then the same input can be decided.
            if taken and not isinstance(error, Unavailable):
                fail(taken.pop(), LatchlogError(f"{runtime.failure}; nothing was recorded"))
            runtime.inbox.extendleft(reversed(taken))
            return False
        has_effects = bool(runtime.projector.state.effects)
        faults = [*runtime.decision.faults.values()] if runtime.decision.faults else None
        try:
            await self._commit()
        except BaseException as error:
            runtime.note_failure("A commit", error)
            runtime.enter(Mode.RECOVERING)
            runtime.inbox.turn_away(taken, f"{runtime.failure}; {IN_DOUBT}")
            if isinstance(error, Exception):
                return False
            raise
        if faults:
            refuse_if_set_aside(runtime.inbox.unanswered + taken, faults)
        state = runtime.projector.state
        if state.backlog or runtime.inbox.unanswered:
            taken = runtime.inbox.due_answers(state, taken)
        answer(taken)
        if has_effects and runtime.inbox:
            # Inline tasks have reported their starts. This lets the quick ones end in the same commit.
            await asyncio.sleep(0)
        if not (runtime.inbox or state.backlog or runtime.shutdown is Shutdown.STOP) and runtime.holds_lease:
            timers = state.timers.heap
            await runtime.sleeper.sleep(until=timers[0][0] if timers else None)
        return True

    async def _decide_turn(self, taken: list[Item]) -> None:
        runtime = self.runtime
        if runtime.inbox.lacks_keys:
            await runtime.inbox.fetch_keys(runtime.state)
        now = None
        while True:
            try:
                reading = self._watch.now(runtime.decision)
                # A fault is known by its position, which a timer that has come due since would move.
                if now is None or runtime.decision.entries:
                    now = reading
                self._decide_all(now, taken)
                return
            except RulesFailed as failure:
                await self._roll_back(failure)
                runtime.inbox.extendleft(reversed(taken))
                taken.clear()

    async def _roll_back(self, failure: RulesFailed) -> None:
        """Goes back to the last commit, so that the same inputs can be decided again with this one set aside."""
        runtime = self.runtime
        faults = runtime.decision.faults
        if not failure.add_to(faults):
            raise failure
        logger.error("The rules failed, so their input is set aside", exc_info=failure.error)
        # A read waits until what it saw is durable. The spoilt state never will be, so it is read afresh.
        runtime.state.position += 1
        await runtime.rebuild()
        runtime.decision.faults = faults
        runtime.announce_progress(runtime.head)
        self._watch.log_ends_at(runtime.head.position)

    def _decide_all(self, now: datetime, taken: list[Item]) -> None:
        decision = self.runtime.decision
        state = decision.state
        # No command overtakes a deadline that has passed.
        while (timer := due_timer(decision.state, now)) is not None:
            if len(decision.entries) >= ENTRIES_PER_COMMIT:
                return
            decide_report(decision, timer, now)
        if (deferred := continuation(decision.state)) is not None:
            decide_report(decision, deferred, now)
        backlog = len(state.backlog)
        self.runtime.inbox.decide(decision, now, ENTRIES_PER_COMMIT, taken)
        # No job starts while there is a backlog, so busy callers must not add to it faster than it is worked off.
        for _ in range(CATCH_UP_SLICES if backlog else 0):
            if len(state.backlog) > backlog and (deferred := continuation(state)) is not None:
                decide_report(decision, deferred, now)

    async def _commit(self) -> None:
        runtime = self.runtime
        entries = runtime.decision.entries
        if not entries:
            return
        state = runtime.projector.state
        previous = runtime.projector.head
        began_s = runtime.clock.elapsed_s()
        commits = seal(entries, previous)
        finishing = runtime.job_waiters.finishing_in(entries) if runtime.job_waiters else None
        runtime.decision.faults.clear()
        calls = None
        if len(entries) < LEAST_ENTRIES_OVERLAPPED:
            entries.clear()
            for commit in commits:
                await runtime.log.append(commit)
        else:
            calls = await self._append_and_prepare(commits)
        if runtime.on_durable is not None:
            runtime.on_durable(commits[-1].head)
        if runtime.on_commit is not None:
            runtime.on_commit(runtime.clock.elapsed_s() - began_s, state.position - previous.position)
        if state.effects:
            effects.perform(state, self.runner, self._notifier, calls)
        if finishing:
            runtime.job_waiters.answer(finishing, state)
        await runtime.projector.reached(commits[-1].head)
        runtime.announce_progress(previous)

    async def _append_and_prepare(self, commits: list[Commit]) -> list[effects.Call] | None:
        """Uses the wait for the disk to free the entries and work out the effects' calls, unless there is no wait."""
        runtime = self.runtime
        entries = runtime.decision.entries
        calls = None

        def prepare() -> None:
            nonlocal calls
            # SQLite's thread needs the interpreter lock to begin its write, and then not until it is done.
            time.sleep(WRITERS_HEAD_START_S)
            entries.clear()
            calls = effects.calls_for(runtime.state)

        preparing = asyncio.get_running_loop().call_soon(prepare)
        try:
            for commit in commits:
                await runtime.log.append(commit)
        finally:
            preparing.cancel()
            entries.clear()
        return calls

    async def _log_start(
        self, read_clock: Callable[[], datetime], last_time: datetime | None, first: FirstReports
    ) -> None:
        runtime = self.runtime
        state = runtime.state
        outcomes = await self.runner.recover(*effects.open_launches(state, runtime.node))
        if runtime.election is None:
            outcomes = [*outcomes, *effects.lost_elsewhere(state, runtime.node, runtime.clock.now())]
        position = state.position
        now = None
        while True:
            try:
                reading = read_clock()
                if now is None or runtime.decision.entries:
                    now = reading
                # A clock that was set is logged only once, with the first commit.
                await self._decide_start(now, last_time if runtime.head.position == position else None, first, outcomes)
                break
            except RulesFailed as failure:
                await self._roll_back(failure)
        self.runner.recovered()
        effects.resume(runtime.state, self.runner, self._notifier)

    async def _decide_start(
        self,
        now: datetime,
        last_time: datetime | None,
        first: FirstReports,
        outcomes: Iterable[TaskStarted | TaskEnded],
    ) -> None:
        runtime = self.runtime
        state = runtime.state
        inputs = start_up(
            state,
            now,
            last_time,
            self._incarnation,
            runtime.machine,
            outcomes,
            first(state),
            runtime.node,
            seen_jump_s=self._jumped_since(last_time),
        )
        for report in inputs:
            decide_report(runtime.decision, report, now)
            if len(runtime.decision.entries) >= ENTRIES_PER_COMMIT:
                await self._commit()
        await self._commit()
