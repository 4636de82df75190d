"""Everything the engine knows: a fold over the log that holds live things only."""

from collections import deque
from datetime import date, datetime, timedelta
from typing import Any, Literal

from msgspec import Struct, field

from latchlog.engine.model.definitions import (
    DEFAULT_QUEUE,
    Amount,
    Calendar,
    Definitions,
    EventDefinition,
    QueueDefinition,
    Wait,
)
from latchlog.engine.model.entries import (
    AccessChanged,
    AlertRaised,
    BuildPostponed,
    NotificationRequested,
    TaskRequested,
    TaskStopRequested,
)
from latchlog.engine.model.records import Day, Job, Origin, Run, Secret
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.stored import StoredStep
from latchlog.engine.model.structs import quick_to_set
from latchlog.projections.date_set import DateSet
from latchlog.projections.ordered_ids import OrderedIds
from latchlog.projections.timers import Timers


class PendingEvent(Struct, array_like=True, gc=False):
    id: int
    queued_at: datetime
    actor: str
    comment: str | None
    data: Any
    origin: Origin | None


@quick_to_set
class Occurrence(Struct, omit_defaults=True, gc=False):
    """An event that is Raised, or Cleared but still owed or able to expire.

    `takers` holds the id of each job or run that took it, `claims` the owners of those that will clear it, `owed`
    the owners it owes a job, and `postponed` those of them whose delay is already in the log.
    """

    id: int
    event: str
    key: str
    queued_at: datetime
    raised_at: datetime
    actor: str
    comment: str | None
    data: Any
    origin: Origin | None
    cleared: bool = False
    declined: bool = False
    takers: dict[int, None] = {}
    claims: tuple[str, ...] = ()
    owed: tuple[str, ...] = ()
    postponed: tuple[str, ...] = ()
    # How far the clock has been set since `raised_at`.
    shifted_s: float = 0.0


class DatedFile(Struct, frozen=True, gc=False):
    """The file of the event `id`, which came at `time` and counts for the business date `date`.

    `named` is the date in its name, and `awaited` says that a job was waiting for it. `job` has used it.
    """

    id: int | None
    date: Day
    digest: str
    time: datetime
    named: Day | None = None
    awaited: bool = False
    job: int | None = None


class Consumers(Struct, frozen=True, gc=False):
    """The definitions whose waits clear an event, and the schedules that run them."""

    owners: tuple[str, ...] = ()
    schedules: tuple[str, ...] = ()


@quick_to_set
class EventStatus(Struct, gc=False):
    """An event definition with its queues, by key.

    `pending_keys` holds the key of each Pending event that has one, by id.
    `waiters` holds ids by key and then by owner, with all waits that don't clear under the empty owner.
    `automatic` holds the waits that submit, by owner.
    `first_files` holds the file that counts for each of the latest dates, and `held`, by id, those kept from jobs.
    `held_by_date` holds the ids of those.
    """

    spec: EventDefinition
    raised: dict[str, Occurrence] = {}
    pending: dict[str, deque[PendingEvent]] = {}
    pending_keys: dict[int, str] = {}
    waiters: dict[str, dict[str, OrderedIds]] = {}
    automatic: dict[str, Wait] = {}
    consumers: Consumers = Consumers()
    first_files: dict[date, DatedFile] = {}
    held: dict[int, DatedFile] = {}
    held_by_date: dict[date, dict[int, None]] = {}
    last_position: int = 0


@quick_to_set
class QueueStatus(Struct, gc=False):
    """A job queue. `ready` is a heap of (negated priority, job id). `returning` are active jobs that want a slot."""

    spec: QueueDefinition
    held: bool = False
    held_until: datetime | None = None
    active: int = 0
    queued: int = 0
    ready: list[tuple[int, int]] = []
    returning: dict[int, None] = {}
    # Its Queued jobs that stand in a semaphore's line. True for those that are blocked, and so not in `ready`.
    in_line: dict[int, bool] = {}
    # The position at which the hour began that ends with its next check for starved jobs.
    watched_since: int = 0


class Share(Struct, frozen=True, array_like=True, gc=False):
    """What a job holds of a semaphore. It names the job's definition, as an Unknown job holds on out of memory."""

    definition: str
    amount: Amount


class Semaphore(Struct, gc=False):
    """What only so many jobs may have at once. `used` adds up the amounts that are numbers.

    `line` holds the (negated priority, job id) of the jobs that wait for it, sorted.
    """

    holders: dict[int, Share] = {}
    used: int = 0
    line: list[tuple[int, int]] = []


class Backfill(Struct):
    """A backfill has `begun` that many of its `dates`, and waits for the jobs or runs in `open`."""

    id: int
    owner: str
    dates: tuple[date, ...]
    max_open: int
    force: bool
    actor: str
    status: Literal["Running", "Completed", "Cancelled"] = "Running"
    begun: int = 0
    open: dict[int, date] = {}
    # The dates that succeeded by other means since it started.
    succeeded_meanwhile: dict[date, None] = {}
    # The jobs or runs that it has stopped waiting for, and the dates among theirs that an operator gave up.
    closed: dict[int, date] = {}
    given_up: dict[date, Literal["Skipped", "Cancelled"]] = {}


class Failure(Struct, frozen=True, gc=False):
    """What is kept of a failed job that holds up later dates. Jobs with the same `work` stand in for each other."""

    status: Status
    work: str


# By owner and business date, the ids of the jobs that hold up later dates. An unfinished one has no failure.
OpenDates = dict[str, dict[date, dict[int, Failure | None]]]


class ScheduleStatus(Struct, omit_defaults=True):
    """A schedule. `fired` holds the recent unbroken spans of times it fired, so a clock set back repeats none."""

    next: datetime | None = None
    held: bool = False
    held_until: datetime | None = None
    suspended: bool = False
    fired: list[tuple[datetime, datetime]] = []
    unbroken: bool = False
    # How many times in a row it has fired with the next time already past.
    behind: int = 0
    # When its hold ended, while times from before then are still to be caught up.
    released_at: datetime | None = None
    # Whether a time was waiting already when its last hold began.
    was_behind_before_hold: bool = False
    # Where the clock jumped to, while times that it jumped over are still to be caught up.
    jumped_to: datetime | None = None
    ended_backfill: Backfill | None = None


class AgentStatus(Struct):
    """A remote agent. It is `awaited` from its own or the engine's start until it has reported what it missed."""

    process: str
    machine: str
    since: datetime
    jobs: dict[int, None]
    connected: bool = True
    awaited: bool = True
    last_assignment: int = 0


class CalendarChanges(Struct, frozen=True):
    """A calendar as it was applied, and for each date that a command has changed since, whether it is a holiday."""

    applied: Calendar
    dates: dict[date, bool]


class RemovedSetting(Struct, frozen=True, omit_defaults=True):
    """What commands had set on a definition when it was removed. Each kind uses its own few of the fields."""

    held: bool = False
    held_until: datetime | None = None
    suspended: bool = False
    next: datetime | None = None
    calendar: CalendarChanges | None = None
    # A resource's `capacity` or a property's `value`, and the one that its definition gave.
    capacity: int | None = None
    value: str | None = None
    defined: int | str | None = None

    def is_held_at(self, moment: datetime) -> bool:
        return self.held and (self.held_until is None or self.held_until > moment)


class SourceFiles(Struct, frozen=True):
    """What tells whether a path was edited since it was last applied, at `time`, whichever release reads it.

    `names_digest` stands for the names that it defined, and `fingerprint` for its files as they were written.
    """

    names_digest: str
    fingerprint: str | None
    time: datetime
    overlay: str | None = None


class Announcement(Struct):
    """The last message about one kind of alert on one definition, and the text of each cause that has come since.

    No message follows it for the span `quiet`. `closed_since` says that one of those alerts has closed meanwhile.
    """

    time: datetime
    quiet: timedelta
    untold: dict[str, str] = {}
    closed_since: bool = False
    acknowledged_since: bool = False


class StartedRun(Struct, frozen=True, gc=False):
    """A run that has passed its gates. It is kept until the run has closed and none of its jobs is at work."""

    id: int
    definition: str
    date: Day
    schedule: str | None


class Request(Struct, array_like=True, gc=False):
    """What a command with a request id held and what it was answered."""

    fingerprint: bytes
    time: datetime
    position: int
    id: int | None


Effect = TaskRequested | TaskStopRequested | NotificationRequested


# Nothing in the state refers back to what holds it, so the garbage collector need not follow it.
@quick_to_set
class State(Struct, gc=False):
    position: int = 0
    incarnation: str = ""
    machine: str = ""
    node: str = ""
    # The position of the latest start. It grows with every change of leader.
    epoch: int = 0
    # False while the engine is starting or stopping, when no job may start.
    ready: bool = False
    paused: bool = False
    expiry_suspended: bool = False
    # The earlier incarnations, by the position of the restore that ended each.
    ended_incarnations: dict[int, str] = {}
    clock_set_back_at: list[int] = []
    # The position and seconds of each change of the clock since the oldest live event entered.
    clock_shifts: list[tuple[int, float]] = []
    # For each job that was active at the last change of the clock: its `started_at`, and that time on the new clock.
    shifted_starts: dict[int, tuple[datetime, datetime]] = {}
    # The tokens in force, by the incarnation and position of their creation.
    tokens: dict[str, AccessChanged] = {}

    definitions: Definitions = field(default_factory=Definitions)
    definitions_position: int = 0
    definitions_digest: str = ""
    calendar_changes: dict[str, CalendarChanges] = {}
    # The project of each definition, by section and name, unless that is the default one.
    projects: dict[str, dict[str, str]] = {}
    # The names that were defined once and are no longer, which old entries and records still mention.
    former_names: dict[str, None] = {}
    # Whether any job definition needs approval.
    has_approvals: bool = False
    # The digest of what each path held when it was last applied.
    sources: dict[str, str] = {}
    source_files: dict[str, SourceFiles] = {}
    properties: dict[str, str | Secret] = {}
    # The position of the apply that defined each stream, which is where it begins.
    streams: dict[str, int] = {}

    events: dict[str, EventStatus] = {}
    # The `last_position` of each event definition that was removed.
    removed_events: dict[str, int] = {}
    # When each schedule that was lately removed would have fired next.
    removed_schedules: dict[str, datetime] = {}
    # By `section.name`, oldest first.
    removed_settings: dict[str, RemovedSetting] = {}
    live_events: int = 0
    private_events: dict[str, None] = {}
    has_had_private_events: bool = False
    # The ids of the encryption keys that were erased.
    erased_keys: dict[str, None] = {}
    occurrences: dict[int, Occurrence] = {}
    # The ids of events that owe a job, oldest first, by owner, event and key.
    auto_submits: dict[str, dict[str, dict[str, deque[int]]]] = {}
    # Signatures by event and source.
    files: dict[str, dict[str, str]] = {}

    jobs: dict[int, Job] = {}
    runs: dict[int, Run] = {}
    queues: dict[str, QueueStatus] = field(default_factory=lambda: {DEFAULT_QUEUE: QueueStatus(QueueDefinition())})
    schedules: dict[str, ScheduleStatus] = {}
    # Those still going, by schedule.
    backfills: dict[str, Backfill] = {}
    # The semaphores that are held or waited for, and the names of those that each job holds.
    semaphores: dict[str, Semaphore] = {}
    holding: dict[int, tuple[str, ...]] = {}
    # The capacities that were set by command, over those of the definitions.
    capacities: dict[str, int] = {}
    # Ids of the Queued jobs and runs that schedules made, by owner and schedule.
    queued_by_schedules: dict[str, dict[str, OrderedIds]] = {}
    # By owner and id.
    started_runs: dict[str, dict[int, StartedRun]] = {}
    # The business date and id of each open run, in order, by owner.
    run_dates: dict[str, list[tuple[date, int]]] = {}
    # How many of a run's jobs are active, Queued or waiting for a time, by the run's id.
    working: dict[int, int] = {}
    # Ids of the jobs and runs in memory, by owner.
    owned: dict[str, dict[int, None]] = {}
    # How many are waiting for events, queued, active or between retries, by owner and key.
    busy: dict[str, dict[str, int]] = {}
    # Ids of a run's jobs that have yet to reach their event gate, by owner.
    upstream: dict[str, dict[int, None]] = {}
    # Those in EventWait with part of a set, by `owner,event,key`: who holds the event, and who lacks it.
    partial_holders: dict[str, OrderedIds] = {}
    partial_waiters: dict[str, OrderedIds] = {}
    # Only for the job definitions that are `in_order`.
    open_dates: OpenDates = {}
    built: dict[str, DateSet] = {}
    completed: dict[str, DateSet] = {}
    # The same for the runs that schedules made, by workflow and schedule.
    completed_by_schedule: dict[str, dict[str, DateSet]] = {}
    # By `workflow,date`, oldest first.
    postponed_builds: dict[str, deque[BuildPostponed]] = {}

    agents: dict[str, AgentStatus] = {}
    held_agents: dict[str, None] = {}
    # Ids of the jobs whose tasks wait for an agent, oldest first, by the agent or group that they name.
    unassigned: dict[str, dict[int, None]] = {}

    alerts: dict[int, AlertRaised] = {}
    # Ids of open alerts by subject and kind.
    alerted: dict[str, dict[str, int]] = {}
    # The text of each cause, oldest first, by the id of the alert that counts it.
    alert_causes: dict[int, dict[str, str]] = {}
    announcements: dict[str, Announcement] = {}
    # Ids of the jobs and runs that are expected to miss their `due`.
    at_risk: dict[int, None] = {}
    # How long each definition's last few successful jobs took, oldest first.
    durations: dict[str, list[timedelta]] = {}
    # The business dates, from the last one that was checked, for which each `expected` event has come.
    arrived: dict[str, dict[date, None]] = {}
    notifications: dict[int, NotificationRequested] = {}
    # By actor and request id. Each actor's are in order, oldest first.
    requests: dict[str, dict[str, Request]] = {}
    # How many were left by the last sweep, and the position from which the next is due.
    request_count: int = 0
    next_request_sweep: int = 0
    # The time of the newest one that was forgotten early, to make room.
    requests_crowded_out_at: datetime | None = None
    # Automatic steps taken for each of the outside causes that were lately active.
    steps_by_root: dict[int, int] = {}
    # What is left of a long cascade: its steps, and then the runs and queues to look at, each with its cause.
    backlog: deque[StoredStep] = field(default_factory=deque)
    deferred_runs: dict[int, int] = {}
    deferred_queues: dict[str, int] = {}
    timers: Timers = field(default_factory=Timers)

    # Outboxes, which whoever drives the fold empties: what left memory, and the entries that ask for effects.
    retired: dict[int, Job | Run] = {}
    effects: list[Effect] = []

    def note_named(self, event: str, position: int) -> None:
        if event in self.events:
            self.events[event].last_position = position
        else:
            self.removed_events[event] = position

    def last_named(self) -> dict[str, int]:
        """The position of the last entry that changed an event, by its name."""
        named = {name: status.last_position for name, status in self.events.items() if status.last_position}
        return self.removed_events | named

    def waiter(self, id: int) -> Job | Run | None:
        return self.jobs.get(id) or self.runs.get(id)

    def record(self, id: int) -> Job | Run:
        """A job or run that is in memory, or that left it during the present decision."""
        return self.jobs.get(id) or self.runs.get(id) or self.retired[id]
