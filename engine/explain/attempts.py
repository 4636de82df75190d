"""What had brought a job or run to where it stood at some position, from its own entries up to there.

Nothing later is looked at, so the story of an attempt that has begun never changes. A retry continues the story of the
attempt that failed, and a restart begins a new one.
"""

from collections.abc import Iterable

from msgspec import Struct

from latchlog.engine.model import entries as e
from latchlog.engine.model.records import Dependency, Origin
from latchlog.engine.model.statuses import (
    DEPENDENCY_WAIT,
    FINISHED,
    GATES,
    HELD,
    SCHEDULED,
    SKIPPED,
    START_ATTEMPTED,
    Status,
)

Made = e.JobSubmitted | e.RunBuilt

_BEFORE_PREDECESSORS = (SCHEDULED, HELD, DEPENDENCY_WAIT)


class Attempt(Struct):
    """All but `origin` and `after` are positions.

    `asked` is the submit, build or restart that asked for it. `driver` is the latest entry that gave it its `origin`.
    `began` is its start, or its end if it never started, and `cleared` is when its predecessors stopped counting.
    `taken` are the takings of the events that it holds, by their ids, and `released` what else let it go.
    """

    made: Made
    asked: int
    driver: int
    origin: Origin
    after: tuple[Dependency, ...]
    began: int | None = None
    cleared: int | None = None
    taken: dict[int, int] = {}
    released: list[int] = []
    approvals: list[int] = []
    # What moved it on from its dependency gate.
    freed_by: int | None = None
    gate: Status | None = None
    status: Status | None = None
    is_retrying: bool = False

    @classmethod
    def of(cls, made: Made, own_entries: Iterable[e.Entry]) -> "Attempt":
        id = made.position
        attempt = cls(made, asked=id, driver=id, origin=made.origin, after=getattr(made, "after", ()))
        for entry in own_entries:
            attempt._follow_origin(entry)
            if isinstance(entry, e.JobRestarted) and not entry.retry:
                attempt._begin_again(entry)
            elif isinstance(entry, e.JobStatusChanged):
                attempt._follow_status(entry)
            elif isinstance(entry, e.PredecessorsAdded):
                attempt.after += entry.after
            elif attempt.began is None or _replaces_an_event_of_a_run(made, entry):
                attempt._follow_wait(entry)
        return attempt

    @property
    def waited_for(self) -> list[int]:
        """What let it go, apart from its predecessors and from the event that submitted it."""
        takings = (position for id, position in self.taken.items() if id != self.made.cause)
        return [*takings, *sorted(self.released + self.approvals)]

    def _follow_origin(self, entry: e.Entry) -> None:
        """Mirrors the folds that replace a job's or run's origin."""
        origin = None
        if isinstance(entry, e.JobRestarted):
            self.is_retrying = entry.retry
            origin = None if entry.retry else entry.origin
        elif isinstance(entry, e.JobStatusChanged | e.JobHoldChanged | e.RunHoldChanged):
            origin = entry.origin
        elif isinstance(entry, e.TimerFired) and entry.kind == "due" and not self.is_retrying:
            origin = Origin(entry.position)
        if origin is not None:
            self.driver = entry.position
            self.origin = origin

    def _begin_again(self, restart: e.JobRestarted) -> None:
        self.asked = restart.position
        self.began = self.cleared = self.freed_by = self.gate = None
        self.released = []
        self.approvals = []

    def _follow_status(self, entry: e.JobStatusChanged) -> None:
        status = entry.status
        if self.status is SKIPPED and status is DEPENDENCY_WAIT:  # Its branch is needed after all.
            self.began = None
        self.status = status
        if self.began is not None:
            return
        if status in GATES:
            self._move_to(status, entry)
        elif status is START_ATTEMPTED or status in FINISHED:
            self.began = entry.position
            if entry.actor == e.ENGINE:  # Whoever starts or ends it by hand overrides its predecessors.
                self.cleared = self.cleared or entry.position

    def _move_to(self, gate: Status | None, entry: e.Entry) -> None:
        if self.gate is DEPENDENCY_WAIT:
            self.freed_by = entry.cause
        self.gate = gate
        self.cleared = None if gate in _BEFORE_PREDECESSORS else self.cleared or entry.position

    def _follow_wait(self, entry: e.Entry) -> None:
        if isinstance(entry, e.EventTaken) and entry.waiter == self.made.position:
            self.taken.pop(entry.replaces or 0, None)
            self.taken[entry.id] = entry.position
        elif isinstance(entry, e.EventTaken | e.EventReturned):
            self.taken.pop(entry.id, None)
        elif isinstance(entry, e.JobGateChanged):
            self._move_to(entry.gate, entry)
        elif isinstance(entry, e.RunGateChanged):
            self._move_to(entry.gate, entry)
            self.began = entry.position if entry.gate is None else None
        elif isinstance(entry, e.ApprovalRequired):  # It voids those given so far.
            self.approvals = []
        elif isinstance(entry, e.JobApproved):
            self.approvals.append(entry.position)
        elif _is_release(entry):
            self.released.append(entry.position)


def _replaces_an_event_of_a_run(made: Made, entry: e.Entry) -> bool:
    """A run has but one attempt, so a rerun of its jobs on a new event changes what it holds after it has begun."""
    return isinstance(made, e.RunBuilt) and isinstance(entry, e.EventTaken) and entry.replaces is not None


def _is_release(entry: e.Entry) -> bool:
    if isinstance(entry, e.JobHoldChanged | e.RunHoldChanged):
        return not entry.held
    if isinstance(entry, e.ConditionEvaluated):
        return entry.purpose == "wait"
    return isinstance(entry, e.WaitWaived)
