"""The answers to reads, the same in Python, over HTTP and in the CLI's JSON."""

from datetime import date, datetime
from typing import Any, Literal

from msgspec import Struct

from latchlog.engine.model.definitions import Amount, Calendar
from latchlog.engine.model.errors import Problem
from latchlog.engine.model.records import (
    Day,
    Dependency,
    GivenApproval,
    Output,
    PhaseStatus,
    RunStatus,
    TakenEvent,
    TaskStatus,
)
from latchlog.engine.model.statuses import Status

DefinitionStatus = Literal["Raised", "NotRaised"]


class View(Struct, frozen=True, gc=False):
    """Part of an answer. It is never in a cycle, and a full collection would stop to look at each of a long list."""


class EventView(View, frozen=True):
    """One event. `actor` raised it, at `time`. It is `held` from jobs if its file is one of several for a date."""

    id: int
    event: str
    status: Literal["Pending", "Raised", "Cleared", "Expired", "Withdrawn"]
    time: datetime
    actor: str
    key: str | None = None
    comment: str | None = None
    data: Any = None
    raised_at: datetime | None = None
    cleared_at: datetime | None = None
    cleared_by: str | None = None
    clear_comment: str | None = None
    taken_by: tuple[int, ...] = ()
    held: bool = False


class EventDefinitionView(View, frozen=True):
    """For a keyed definition, the counts are over all its keys."""

    status: DefinitionStatus
    pending: int


class TaskView(View, frozen=True):
    """`id` names its output. `reused`: it succeeded in an earlier attempt. `stopped`: a service, ended as planned."""

    name: str
    status: TaskStatus
    id: str | None
    exit_code: int | None
    description: str
    started_at: datetime | None
    ended_at: datetime | None
    machine: str | None
    output: Output | None
    reused: bool
    stopped: bool


class PhaseView(View, frozen=True):
    """A phase not yet reached has no status."""

    name: str
    status: PhaseStatus | None
    error: str | None
    tasks: list[TaskView]


class JobView(View, frozen=True):
    """`gate` is where it waits, `waiting_for` the events it lacks, and `actions` what may be done to it now."""

    id: int
    definition: str
    status: Status
    exit_code: int | None
    description: str
    reason: str | None
    attempt: int
    key: str
    date: Day
    queue: str
    agent: str | None
    frequency: str | None
    profile: str | None
    run: int | None
    workflow: str | None
    parent: int | None
    requested: datetime
    started_at: datetime | None
    ended_at: datetime | None
    gate: Status | None
    held: bool
    overran: bool
    waiting_for: list[str]
    after: tuple[Dependency, ...]
    events: list[TakenEvent]
    parameters: dict[str, str]
    phases: list[PhaseView]
    actions: list[str]
    approvals: tuple[GivenApproval, ...] = ()
    approvals_lacking: int = 0
    # Its name in its workflow, and its item if it is one of a fan-out.
    member: str | None = None
    item: str | None = None
    result: Any = None
    # The events in `waiting_for` of which one is enough, for each `any`.
    any_of: list[list[str]] = []
    held_until: datetime | None = None
    uses: dict[str, Amount] = {}
    # Who brought about a job that needs approval, and so may not give it.
    requesters: tuple[str, ...] = ()


class RunView(View, frozen=True):
    """`failed` counts the finished jobs that went wrong and that no other job has made up for."""

    id: int
    workflow: str
    status: RunStatus
    date: Day
    key: str
    gate: Status | None
    held: bool
    waiting_for: list[str]
    jobs: int
    unfinished: int
    failed: int
    started_at: datetime | None
    ended_at: datetime | None
    due: datetime | None = None
    expected_end: datetime | None = None
    at_risk: bool = False
    any_of: list[list[str]] = []
    held_until: datetime | None = None


class RestartedJob(View, frozen=True):
    """`status` is the one it has now. `redefined` says that its definition was edited, and it would take the edit."""

    id: int
    definition: str
    status: Status
    redefined: bool


class RaisedAgain(View, frozen=True):
    job: int
    event: str


class RestartPreview(View, frozen=True):
    """The jobs that a restart would run, the events they may raise if they succeed, and the run it would reopen."""

    jobs: list[RestartedJob]
    events: list[RaisedAgain]
    reopens: int | None


class JobEstimate(View, frozen=True):
    """When a job started and ended, or is expected to. `duration` is its recent one, in seconds, if it has any."""

    id: int
    definition: str
    start: datetime
    end: datetime
    duration: float | None
    due: datetime | None


class RunTimeline(View, frozen=True):
    """A run with its jobs' times. Those that are not expected to run are left out.

    `critical_path` holds the ids of the chain of jobs that decides when it ends, first to last.
    """

    run: RunView
    jobs: list[JobEstimate]
    critical_path: list[int]


class QueueView(View, frozen=True):
    limit: int
    active: int
    queued: int
    held: bool
    window: str | None
    held_until: datetime | None = None


class ShareView(View, frozen=True):
    job: int
    definition: str
    amount: Amount


class ResourceView(View, frozen=True):
    """`defined` is the capacity in the definitions. `holders` and `waiting` are the first few, in their order."""

    capacity: int
    defined: int
    used: int
    holders: list[ShareView]
    waiting: list[ShareView]
    waiting_count: int


class CalendarView(View, frozen=True):
    """A calendar as the definitions have it, and the holidays that commands have added and removed."""

    defined: Calendar
    added: list[date]
    removed: list[date]


class BackfillView(View, frozen=True):
    """How far a backfill has come. It is `Blocked` while none of its dates can go on until something is seen to.

    `open` has the date of each job or run that it waits for, by id, and `failed` those of them that have a failure.
    The dates that an operator `skipped` or `cancelled` don't count as `done`."""

    id: int
    status: Literal["Running", "Blocked", "Completed", "Cancelled"]
    first: date
    last: date
    total: int
    done: int
    open: dict[int, date]
    failed: dict[int, date] = {}
    skipped: list[date] = []
    cancelled: list[date] = []


class BackfillPreview(View, frozen=True):
    """The `dates` that a backfill would run, and those that it would leave out as they have `succeeded`."""

    dates: list[date]
    succeeded: list[date]


class ScheduleView(View, frozen=True):
    next: datetime | None
    held: bool
    suspended: bool
    backfill: BackfillView | None = None
    held_until: datetime | None = None


class AlertView(View, frozen=True):
    """`count` is how many causes it has, `causes` names the newest of them, and `text` tells of the very newest.

    `about` names a definition, like `jobs.Load`, and `owner` and `tags` are that definition's.
    """

    id: int
    time: datetime
    kind: str
    subject: str
    text: str
    count: int = 1
    causes: list[str] = []
    about: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def definition(self) -> str | None:
        return self.about and self.about.partition(".")[2]


class NodeView(View, frozen=True):
    """An engine that shares the log. `id` belongs to its home, and `answers` says that it was heard from lately."""

    id: str
    machine: str
    url: str | None = None
    answers: bool = True
    leads: bool = False


class AgentView(View, frozen=True):
    """`since` is when it connected or fell silent, and `jobs` counts those it has now."""

    status: Literal["Connected", "Silent", "NeverSeen"]
    machine: str | None
    since: datetime | None
    jobs: int
    held: bool = False


class StatusView(View, frozen=True):
    """`jobs` and `runs` are those not finished, with every job of an open run. A secret's value is null.

    `raised` holds the oldest Raised events."""

    position: int
    paused: bool
    events: dict[str, EventDefinitionView]
    raised: list[EventView]
    jobs: list[JobView]
    runs: list[RunView]
    queues: dict[str, QueueView]
    schedules: dict[str, ScheduleView]
    agents: dict[str, AgentView]
    alerts: list[AlertView]
    properties: dict[str, str | None]
    resources: dict[str, ResourceView] = {}


class Changes(View, frozen=True):
    """What an apply does, with names like `jobs.Load`. `position` is absent if nothing was written."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    notes: list[str]
    position: int | None = None
    warnings: list[Problem] = []


class ProjectView(View, frozen=True):
    """A project, with how many `definitions` it has in each section."""

    name: str
    definitions: dict[str, int]


class StreamView(View, frozen=True):
    """Going out, `position` and `lag` count entries of the log. Coming in, they count JetStream's messages."""

    name: str
    kind: Literal["webhook", "nats"]
    direction: Literal["out", "in"]
    status: Literal["ok", "failing", "stopped"]
    position: int
    lag: int
    error: str | None


class ForecastStart(View, frozen=True):
    """`id` is absent for a job that doesn't exist yet."""

    time: datetime
    definition: str
    id: int | None
    requested: datetime
    date: Day
    workflow: str | None
    end: datetime | None = None


class ForecastWait(View, frozen=True):
    """A job or run that has not started when the forecast ends."""

    kind: Literal["job", "run"]
    definition: str
    id: int | None
    requested: datetime
    date: Day
    status: str
    waiting_for: str


class ForecastRun(View, frozen=True):
    """A run that is open or will be built. `end` is absent if it has not ended when the forecast does."""

    workflow: str
    id: int | None
    date: Day
    end: datetime | None
    due: datetime | None


class ForecastAlert(View, frozen=True):
    """`about` names a definition, like `jobs.Load`, if the alert does."""

    time: datetime
    kind: str
    text: str
    about: str | None = None


class Forecast(View, frozen=True):
    """Unless it is `complete`, there was too much to work out, and `until` is how far it came."""

    start: datetime
    until: datetime
    complete: bool
    paused: bool
    starts: list[ForecastStart]
    waiting: list[ForecastWait]
    alerts: list[ForecastAlert]
    runs: list[ForecastRun] = []
