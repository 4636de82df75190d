"""The real rules on a virtual clock, with simulated tasks."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from heapq import heappop, heappush
from itertools import count
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from latchlog.engine.model.commands import Command, Receipt
from latchlog.engine.model.commits import decode, encode_lines
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import (
    UNSTAMPED,
    BaseEntry,
    ClockJumped,
    DefinitionsApplied,
    EngineStopped,
    NotificationEnded,
    NotificationRequested,
    Report,
    TaskEnded,
    TaskStarted,
)
from latchlog.engine.model.launches import Launch
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import Status
from latchlog.engine.rules.decide import decide, decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.input_order import continuation, due_timer, start_up
from latchlog.engine.runtime import effects
from latchlog.projections.evolve import evolve
from latchlog.projections.state import State

OPERATOR = "operator"
TERMINATED = 143


class SimulatedOutcome(Struct, frozen=True, forbid_unknown_fields=True):
    """How a simulated task goes. Without `takes`, a service runs until stopped and any other task for a minute."""

    exit: int = 0
    takes: timedelta | None = None
    description: str | None = None
    starts_after: timedelta = timedelta(0)
    result: Any = None


_USUAL_OUTCOME = SimulatedOutcome()
_USUAL_DURATION = timedelta(minutes=1)


class Records(dict[int, Job | Run]):
    """The jobs and runs that have left memory."""

    def job(self, id: int) -> Job | None:
        record = self.get(id)
        return record if isinstance(record, Job) else None

    def jobs(self, ids: Collection[int]) -> dict[int, Job]:
        return {id: job for id in ids if (job := self.job(id))}

    def run(self, id: int) -> Run | None:
        record = self.get(id)
        return record if isinstance(record, Run) else None

    def newest(self, definition: str, statuses: Collection[Status]) -> Iterator[Job]:
        for _, record in sorted(self.items(), reverse=True):
            if isinstance(record, Job) and record.definition == definition and record.status in statuses:
                yield record


class SimulatedWorld:
    """Stands in for the runner and the notifier. `outcomes` are by `Job` or `Job/task`."""

    def __init__(self, now: Callable[[], datetime], outcomes: Mapping[str, SimulatedOutcome]) -> None:
        self.outcomes = outcomes
        self.launched: list[str] = []
        self.agenda: list[tuple[datetime, int, TaskStarted | TaskEnded | NotificationEnded]] = []
        self._now = now
        self._serials = count()
        self._running: dict[str, TaskEnded] = {}

    def launch(self, launch: Launch) -> None:
        for task in launch.tasks:
            outcome = self.outcomes.get(f"{launch.definition}/{task.name}") or self.outcomes.get(launch.definition)
            outcome = outcome or _USUAL_OUTCOME
            names = (launch.job, launch.attempt, launch.phase, task.name)
            start = self._now() + outcome.starts_after
            end = start + (_USUAL_DURATION if outcome.takes is None else outcome.takes)
            if outcome.takes is not None:  # A forecast takes over the tasks that are under way.
                end = max(start, end - (self._now() - launch.requested_at))
            self.launched.append(task.id)
            ended = TaskEnded(
                *UNSTAMPED,
                *names,
                at=end,
                exit_code=outcome.exit,
                description=outcome.description,
                result=outcome.result,
            )
            self._running[task.id] = ended
            self._plan(start, TaskStarted(*UNSTAMPED, *names, start))
            if outcome.takes is not None or not task.spec.service:
                self._plan(end, ended)

    def stop(self, task_id: str) -> None:
        if (ended := self._running.pop(task_id, None)) is not None:
            self._plan(self._now(), replace(ended, at=self._now(), exit_code=TERMINATED, description=None, result=None))

    def send(self, notification: NotificationRequested, stable_id: str) -> None:
        self._plan(self._now(), NotificationEnded(*UNSTAMPED, notification.position))

    def _plan(self, at: datetime, report: TaskStarted | TaskEnded | NotificationEnded) -> None:
        heappush(self.agenda, (at, next(self._serials), report))


class Simulation:
    """An engine in memory whose clock moves only when told, and whose tasks go as `outcomes` says.

    It starts from an empty log or, to look ahead, from a `state` that it then owns and keeps no log of.
    `halts` is asked before each of the engine's own inputs. Once it says yes, time stands still.
    """

    def __init__(
        self,
        start: datetime,
        outcomes: Mapping[str, SimulatedOutcome] | None = None,
        state: State | None = None,
        halts: Callable[[State], bool] = lambda state: False,
    ) -> None:
        self.now = start
        self._halts = halts
        self.log: list[BaseEntry] = []
        self.records = Records()
        self.world = SimulatedWorld(lambda: self.now, outcomes or {})
        self._keeps_log = state is None
        self._decision = Decision(state or State(), self.records)
        for launch in effects.open_launches(self.state)[0]:
            self.world.launch(launch)
        self._start([])

    @property
    def state(self) -> State:
        return self._decision.state

    def all_records(self) -> list[Job | Run]:
        """Every job and run so far, oldest first."""
        return [record for _, record in sorted({**self.records, **self.state.jobs, **self.state.runs}.items())]

    def do(self, command: Command, actor: str = OPERATOR) -> Receipt:
        receipt = decide(self._decision, command, actor, self.now)
        self.advance(timedelta(0))
        return receipt

    def report(self, report: Report) -> None:
        decide_report(self._decision, report, self.now)
        self.advance(timedelta(0))

    def apply(self, definitions: Definitions) -> None:
        self.report(DefinitionsApplied(0, self.now, OPERATOR, None, definitions))

    def advance(self, duration: timedelta) -> None:
        """Everything due up to and including the new time happens, in order. At one instant, tasks come first."""
        until = self.now + duration
        agenda = self.world.agenda
        state = self.state
        timers = state.timers
        while True:
            self._commit()
            report: Report | None = continuation(state)
            if report is None and agenda and agenda[0][0] <= until and not timers.any_before(agenda[0][0]):
                at, _, report = heappop(agenda)
                self.now = max(self.now, at)
            elif report is None and (timer := due_timer(state, until)) is not None:
                report = timer
                self.now = max(self.now, timer.due)
            if report is None:
                break
            if self._halts(state):
                return
            decide_report(self._decision, report, self.now)
        self.now = until

    def down(self, duration: timedelta) -> None:
        """The engine stops, time passes, and it starts again from its log."""
        self.report(EngineStopped(*UNSTAMPED))
        self.now += duration
        state = State()
        evolve(state, decode(encode_lines(self.log)))
        self.records.clear()
        self.records.update(state.retired)
        state.retired.clear()
        state.effects.clear()
        self._decision = Decision(state, self.records)
        agenda = self.world.agenda
        happened = []
        while agenda and agenda[0][0] <= self.now:
            if isinstance(report := heappop(agenda)[2], TaskStarted | TaskEnded):
                happened.append(report)
        self._start(happened)

    def jump(self, duration: timedelta) -> None:
        """The wall clock is set, ahead or back, while the engine runs."""
        self.now += duration
        self.world.agenda[:] = [
            (at + duration, serial, replace(report, at=at + duration) if hasattr(report, "at") else report)
            for at, serial, report in self.world.agenda
        ]
        self.report(ClockJumped(*UNSTAMPED, duration.total_seconds()))

    def _start(self, happened: Sequence[TaskStarted | TaskEnded]) -> None:
        last_time = self.log[-1].time if self.log else None
        for report in start_up(self.state, self.now, last_time, "simulated", "simulation", happened):
            decide_report(self._decision, report, self.now)
        self._commit()
        effects.resume(self.state, self.world, self.world)
        self.advance(timedelta(0))

    def _commit(self) -> None:
        state = self._decision.state
        entries = self._decision.entries
        if self._keeps_log:
            self.log += entries
        entries.clear()
        if state.retired:
            self.records.update(state.retired)
            state.retired.clear()
        if state.effects:
            effects.perform(state, self.world, self.world)
