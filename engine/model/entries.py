"""The log's entries. Their JSON is the stored format: add to it, never change it.

An entry without a `cause` is an input, and the entries up to the next input are the decision it led to.
"""

from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

from msgspec import Struct

from latchlog.engine.model.commands import Command
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.records import (
    Day,
    Dependency,
    Origin,
    Output,
    OutputTail,
    PhaseStatus,
    Resolved,
    RunStatus,
    Source,
    StopReason,
)
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.stored import StoredJob, StoredRun, StoredStep

FORMAT_VERSION = 1
ENGINE = "engine"

# Marks text that the rules word for people to read. A release may reword it, so replay compares only its presence.
WORDING = "wording"
Wording = Annotated[str, WORDING]

# The leading fields of a report, until the engine gives it a position and a time: `TaskEnded(*UNSTAMPED, ...)`.
UNSTAMPED: tuple[int, datetime, str, None] = (0, datetime.fromtimestamp(0, UTC), ENGINE, None)

CopyKind = Literal["export", "backup"]
TimerKind = Literal[
    "expiry", "due", "late_to_start", "latest_start", "start_unconfirmed", "late_to_finish", "max_run_time",
    "timeout",
    "schedule", "queue_window", "debts", "stall", "announce", "end_due", "risk", "event_expected",
    "backfill",
    "hold",
]  # fmt: skip


class BaseEntry(Struct, frozen=True, tag_field="type", omit_defaults=True, gc=False):
    position: int
    time: datetime
    actor: str
    cause: int | None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


# The engine and its definitions


class EngineStarted(BaseEntry, frozen=True, tag="engine.started"):
    """An engine began to write the log.

    `versions` names the rules and the time-zone and holiday data that the decisions after it used.
    `node` names the engine's home. The tasks requested after it belong to that node.
    """

    format: int
    incarnation: str
    machine: str
    versions: dict[str, str]
    node: str = ""


class EngineRecovered(BaseEntry, frozen=True, tag="engine.recovered"):
    """What happened while the engine was down is now in the log, and jobs may start."""


class EngineStopping(BaseEntry, frozen=True, tag="engine.stopping"):
    """No job starts from here until the engine has started again."""


class EngineStopped(BaseEntry, frozen=True, tag="engine.stopped"):
    """The engine stopped in good order."""


class EnginePaused(BaseEntry, frozen=True, tag="engine.paused"):
    """No job starts and no schedule fires until the engine is resumed."""


class EngineResumed(BaseEntry, frozen=True, tag="engine.resumed"):
    """A pause ended."""


class LogRestored(BaseEntry, frozen=True, tag="log.restored"):
    """Begins a new incarnation of the log, paused."""

    incarnation: str


class LogCopied(BaseEntry, frozen=True, tag="log.copied"):
    """The entry's actor began to take an export or a backup of the log."""

    kind: CopyKind


class ClockJumped(BaseEntry, frozen=True, tag="clock.jumped"):
    """The wall clock was set, by this many `seconds`."""

    seconds: float


class TimersShifted(BaseEntry, frozen=True, tag="timers.shifted"):
    """Every span of time that is running now ends `seconds` later by the clock, which was set by that much."""

    seconds: float


class DefinitionsApplied(BaseEntry, frozen=True, tag="definitions.applied"):
    """A project has new definitions. `fingerprint` stands for the files at the path `source`, and its `overlay`.

    If it is `partial`, `definitions` holds the settings and only what was added or changed. Then `removed` names what
    went, and `places` gives the index in its section of each name that is new or has moved.
    """

    definitions: Definitions
    source: str | None = None
    comment: str | None = None
    fingerprint: str | None = None
    project: str = DEFAULT_PROJECT
    overlay: str | None = None
    partial: bool = False
    removed: dict[str, tuple[str, ...]] = {}
    places: dict[str, dict[str, int]] = {}


class DefinitionsConfirmed(BaseEntry, frozen=True, tag="definitions.confirmed"):
    """A path needed no applying: it holds the definitions in force or, if `unchanged`, what it held before."""

    source: str
    fingerprint: str | None = None
    unchanged: bool = False
    project: str = DEFAULT_PROJECT
    overlay: str | None = None


class CommandAccepted(BaseEntry, frozen=True, tag="command.accepted"):
    """Any command from outside but a raise or a clear, whose own entries are the input."""

    command: Command


class CommandRefused(BaseEntry, frozen=True, tag="command.refused"):
    """A command was refused. `unlogged` counts its actor's earlier refusals that the rate limit kept out."""

    reason: str
    message: Wording
    command: Command | None = None
    unlogged: int = 0


class AccessChanged(BaseEntry, frozen=True, tag="access.changed"):
    """The token with the name `token` was created or revoked. A deployer's has a `project` and `agents`."""

    action: Literal["created", "revoked"]
    token: str
    role: str | None = None
    scope: tuple[str, ...] = ()
    project: str | None = None
    agents: tuple[str, ...] = ()


class TimerSet(BaseEntry, frozen=True, tag="timer.set"):
    """Sets a timer that no other entry implies."""

    kind: TimerKind
    subject: str
    due: datetime


class TimerFired(BaseEntry, frozen=True, tag="timer.fired"):
    """A deadline, expiry, window or schedule came due."""

    kind: TimerKind
    subject: str
    due: datetime


class CascadeDeferred(BaseEntry, frozen=True, tag="cascade.deferred"):
    """What a decision left of its cascade.

    `steps` go behind those that are deferred already, and `ahead` before them. `runs` and `queues`, each with its
    cause, are looked at once no step is left.
    """

    steps: tuple[StoredStep, ...]
    ahead: tuple[StoredStep, ...] = ()
    runs: dict[int, int] = {}
    queues: dict[str, int] = {}


class StepSetAside(BaseEntry, frozen=True, tag="cascade.set_aside"):
    """The rules failed on one step of a cascade, and went on without it."""

    step: StoredStep
    error: str
    quiet: bool = False


class CascadeContinued(BaseEntry, frozen=True, tag="cascade.continued"):
    """This many of the deferred `steps` were taken up."""

    steps: int


# Events


class EventEntered(BaseEntry, frozen=True):
    """What a raise records. `defaulted` says that the comment is the definition's, not the raiser's."""

    event: str
    key: str | None = None
    comment: str | None = None
    data: Any = None
    origin: Origin | None = None
    request_id: str | None = None
    defaulted: bool = False


class EventQueued(EventEntered, frozen=True, tag="event.queued"):
    """A new event, Pending behind others. `defaulted` says that the comment is the definition's."""


class EventRaised(EventEntered, frozen=True, tag="event.raised"):
    """A new event that found its queue empty or, with `id`, a Pending one whose turn came."""

    id: int | None = None


class EventCleared(BaseEntry, frozen=True, tag="event.cleared"):
    """A Raised event ended. `waiter` is the job or run that cleared what it had taken.

    `by_id` says that the command named the event's id.
    """

    event: str
    id: int
    key: str | None = None
    comment: str | None = None
    data: Any = None
    request_id: str | None = None
    defaulted: bool = False
    waiter: int | None = None
    expired: bool = False
    by_id: bool = False


class EventsWithdrawn(BaseEntry, frozen=True, tag="event.withdrawn"):
    """Withdraws the Pending event `id` or, without it, all `count` of the queue's."""

    event: str
    key: str | None = None
    id: int | None = None
    count: int = 1


class EventOwed(BaseEntry, frozen=True, tag="event.owed"):
    """The event owes `owner` one job or run."""

    event: str
    id: int
    owner: str


class DebtEnded(BaseEntry, frozen=True, tag="debt.ended"):
    """A submit that the event owed will not happen."""

    event: str
    id: int
    owner: str
    reason: Literal["cleared", "expired", "undefined"]


class SubmitPostponed(BaseEntry, frozen=True, tag="submit.postponed"):
    """A submit that the event owes is put off."""

    event: str
    id: int
    owner: str
    reason: Wording


class EventTaken(BaseEntry, frozen=True, tag="event.taken"):
    """A job or run took an event that it waited for. `donor` is the younger job it was taken from."""

    event: str
    id: int
    waiter: int
    donor: int | None = None


class EventReturned(BaseEntry, frozen=True, tag="event.returned"):
    """A job or run no longer holds the event that it took."""

    event: str
    id: int
    waiter: int
    reason: Literal["not_started", "expired"]


class WaitWaived(BaseEntry, frozen=True, tag="wait.waived"):
    """A job or run goes on without an event that it waited for."""

    event: str
    waiter: int


class WaitKeyResolved(BaseEntry, frozen=True, tag="wait.key_resolved"):
    """A wait that names its own key is for the event under this one."""

    event: str
    waiter: int
    key: str


class ConditionEvaluated(BaseEntry, frozen=True, tag="condition.evaluated"):
    """A condition, the values it read and its result, which is absent if it erred.

    One for an automatic submit has the event's `id` and the `owner`; any other has the `waiter`.
    """

    purpose: Literal["wait", "submit", "raise", "trigger"]
    result: bool | None
    event: str | None = None
    id: int | None = None
    owner: str | None = None
    waiter: int | None = None
    expression: str | None = None
    window: str | None = None
    values: dict[str, Any] = {}
    error: Wording | None = None


class ExpectedEventCame(BaseEntry, frozen=True, tag="event.expectation_met"):
    """An event that is `expected` has come for a business date."""

    event: str
    date: Day


class EventsErased(BaseEntry, frozen=True, tag="event.erased"):
    """The encryption keys `key_ids` are to be destroyed: those of a private event's `key` or, without one, of all."""

    event: str
    key: str | None = None
    comment: str | None = None
    key_ids: tuple[str, ...] = ()


class FileArrived(BaseEntry, frozen=True, tag="file.arrived"):
    """A file rule found a file. Its `source` and content `signature` count once, until they are forgotten."""

    event: str
    source: str
    signature: str
    data: dict[str, Any]
    key: str | None = None
    comment: str | None = None


class FilesForgotten(BaseEntry, frozen=True, tag="file.forgotten"):
    """These files are gone, and count as new if they arrive again."""

    event: str
    sources: tuple[str, ...]


# Jobs


class JobEntry(BaseEntry, frozen=True):
    job: int


class JobSubmitted(BaseEntry, frozen=True, tag="job.submitted"):
    """A new job, whose id is this entry's position. If an event submitted it, `cause` is that event's id.

    `orphaned_handler` says that it waits on the failure of a job that was not built.
    `unresolved` names the parameters whose values come from the definitions and hold tokens.
    `defaulted` names all whose values come from there. `member` is the name that a workflow built it under.
    A job that a fan-out made for an `item` has the definition of the job that it is a `copy_of`.
    """

    definition: str
    key: str
    date: Day
    requested: datetime
    origin: Origin
    parameters: dict[str, str] = {}
    held: bool = False
    frequency: str | None = None
    profile: str | None = None
    enabled: dict[str, bool] | None = None
    run: int | None = None
    after: tuple[Dependency, ...] = ()
    orphaned_handler: bool = False
    parent: int | None = None
    late_at: datetime | None = None
    unresolved: tuple[str, ...] = ()
    defaulted: tuple[str, ...] = ()
    member: str | None = None
    schedule: str | None = None
    copy_of: int | None = None
    item: str | None = None


class ParametersResolved(JobEntry, frozen=True, tag="job.parameters_resolved"):
    """The tokens in a job's `unresolved` parameters got their values."""

    parameters: dict[str, str]


class JobStatusChanged(JobEntry, frozen=True, tag="job.status_changed"):
    """A job has a new status. `at` is when a task's report says it happened, and `origin` replaces the job's."""

    definition: str
    status: Status
    reason: str | None = None
    at: datetime | None = None
    exit_code: int | None = None
    description: str | None = None
    comment: str | None = None
    origin: Origin | None = None


class JobGateChanged(JobEntry, frozen=True, tag="job.gate_changed"):
    """A job that is `LateToStart` moved to another gate."""

    gate: Status


class JobHoldChanged(JobEntry, frozen=True, tag="job.hold_changed"):
    """A job was held or released."""

    held: bool
    origin: Origin | None = None
    until: datetime | None = None


class JobPriorityChanged(JobEntry, frozen=True, tag="job.priority_changed"):
    """A job that has not started was given another priority."""

    priority: int


class JobRestarted(JobEntry, frozen=True, tag="job.restarted"):
    """A job begins a new attempt. `succeeded` names the tasks that it leaves out."""

    attempt: int
    origin: Origin
    due: datetime | None = None
    retry: bool = False
    succeeded: tuple[str, ...] = ()


class JobRedefined(JobEntry, frozen=True, tag="job.redefined"):
    """A job that is being restarted takes the definition in force, which was `applied` at that position.

    `parameters` are those that the definition added or edited, and `unresolved` names those of them with tokens.
    """

    applied: int
    parameters: dict[str, str] = {}
    unresolved: tuple[str, ...] = ()
    late_at: datetime | None = None


class PredecessorsAdded(JobEntry, frozen=True, tag="job.predecessors_added"):
    """A job now waits for these jobs too, which came to its run after the build."""

    after: tuple[Dependency, ...]


class ParametersReset(JobEntry, frozen=True, tag="job.parameters_reset"):
    """For a restart, these parameters are as written again, since the results that they read may change."""

    names: tuple[str, ...]


class ItemAssigned(JobEntry, frozen=True, tag="job.item_assigned"):
    """A job of a fan-out was given an item, or has none since its item left the list."""

    item: str | None


class JobRecalled(JobEntry, frozen=True, tag="job.recalled"):
    """Brings a finished job back into memory to be acted on."""

    record: StoredJob


class JobKillRequested(JobEntry, frozen=True, tag="job.kill_requested"):
    """A job's tasks are to be killed."""


class ApprovalRequired(JobEntry, frozen=True, tag="job.approval_required"):
    """A job that was submitted or restarted needs approval, which none of `requesters` may give."""

    requesters: tuple[str, ...] = ()


class JobApproved(JobEntry, frozen=True, tag="job.approved"):
    """The entry's actor approved the job. The first approval fixes the `properties` that its tasks will be given."""

    comment: str
    properties: dict[str, str] = {}


class RiskChanged(BaseEntry, frozen=True, tag="risk.changed"):
    """A job or run is now expected to miss its `due`, or no longer is."""

    waiter: int
    at_risk: bool
    expected_end: datetime
    due: datetime


class JobOverran(JobEntry, frozen=True, tag="job.overran"):
    """A job ran past its `max_run_time`."""


class JobTimedOut(JobEntry, frozen=True, tag="job.timed_out"):
    """It reached its `timeout`. That ends the attempt as a kill does, except that it may be retried."""


class JobSlotChanged(JobEntry, frozen=True, tag="job.slot_changed"):
    """A running job gave up its queue slot, asked for one again, or got it."""

    slot: Literal["released", "wanted", "retaken"]


class JobBlocked(JobEntry, frozen=True, tag="job.blocked"):
    """A Queued job waits for others to end, and its queue goes on. `semaphores` read like `schedule:Sync`."""

    semaphores: tuple[str, ...]


class JobUnblocked(JobEntry, frozen=True, tag="job.unblocked"):
    """A blocked job's turn has come, and its queue may start it."""


class PhaseStatusChanged(JobEntry, frozen=True, tag="phase.status_changed"):
    """A phase of a job has a new status. A job with one task and no steps has it only for a skip or a kill."""

    phase: str
    status: PhaseStatus
    reason: str | None = None


class StepTaken(JobEntry, frozen=True, tag="step.taken"):
    """A `before` or `after` step. With `child`, the phase now waits for that job."""

    phase: str
    step: str
    child: int | None = None
    error: Wording | None = None


class ChildEnded(JobEntry, frozen=True, tag="step.ended"):
    """The `child` job that a phase waited for has ended."""

    child: int
    error: Wording | None = None


class TaskEntry(JobEntry, frozen=True):
    attempt: int
    phase: str
    task: str


class TaskRequested(TaskEntry, frozen=True, tag="task.requested"):
    """Asks for a launch. `arguments` and `env` are there when the definition has them.

    In the values of `env` that `templates` names, `${NAME}` stands for an inherited variable and `$$` for a dollar.
    """

    arguments: tuple[Resolved, ...] | None = None
    env: dict[str, Resolved] | None = None
    templates: tuple[str, ...] = ()


class TaskNotLaunched(TaskEntry, frozen=True, tag="task.not_launched"):
    """A task was passed over: it could not be initialized or, without `error`, had succeeded before."""

    error: Wording | None = None


class TaskStarted(TaskEntry, frozen=True, tag="task.started"):
    """A task began to run."""

    at: datetime
    machine: str | None = None


class TaskStopRequested(TaskEntry, frozen=True, tag="task.stop_requested"):
    """Asks for a task to be stopped."""

    reason: StopReason


class TaskEnded(TaskEntry, frozen=True, tag="task.ended"):
    """A task's outcome.

    Without an `exit_code` it never started, and `error` says why; or it is `lost`, and its outcome unknown.
    Death by a signal is 128 plus the signal's number. `description` is what the task wrote to its description file.
    `result` is any JSON value. An `error` beside an exit code says why its result could not be taken.
    `output` has the size and SHA-256 of what it printed, but no hash if it read a private event.
    """

    at: datetime
    exit_code: int | None = None
    description: str | None = None
    error: Wording | None = None
    lost: bool = False
    output: Output | None = None
    result: Any = None


class TriggerFired(BaseEntry, frozen=True, tag="trigger.fired"):
    """A command the engine fires: the `number`th of its list, from 1, with tokens resolved but for `unresolved`.

    `superseded` says that an earlier command has restarted the job, so this one belongs to the attempt before.
    """

    kind: Literal["trigger", "raise", "on_clear", "on_completion"]
    number: int
    command: Command
    origin: Origin
    waiter: int | None = None
    unresolved: tuple[str, ...] = ()
    superseded: bool = False


# Remote agents


class AgentEntry(BaseEntry, frozen=True):
    agent: str


class AgentConnected(AgentEntry, frozen=True, tag="agent.connected"):
    """An agent connected. `process` names this start of it. With `new_home`, it knows nothing of its jobs."""

    process: str
    machine: str
    new_home: bool = False


class AgentCaughtUp(AgentEntry, frozen=True, tag="agent.caught_up"):
    """An agent has reported what happened while it or the engine was away."""


class AgentHoldChanged(AgentEntry, frozen=True, tag="agent.hold_changed"):
    """An agent was held or released."""

    held: bool


class AgentSilent(AgentEntry, frozen=True, tag="agent.fell_silent"):
    """An agent has not been heard from within the timeout."""


class JobAssigned(JobEntry, frozen=True, tag="job.assigned"):
    """Every task of the attempt belongs to this agent, for good."""

    attempt: int
    agent: str


class DeadlinePostponed(JobEntry, frozen=True, tag="job.deadline_postponed"):
    """A job's deadline came, and is judged once its agent has caught up or fallen silent."""

    kind: TimerKind
    due: datetime


# Queues, workflows and schedules


class QueueHoldChanged(BaseEntry, frozen=True, tag="queue.hold_changed"):
    """A queue was held or released."""

    queue: str
    held: bool
    until: datetime | None = None


class CalendarChanged(BaseEntry, frozen=True, tag="calendar.changed"):
    """Holidays that a command added to a calendar, or removed from it."""

    calendar: str
    added: tuple[date, ...] = ()
    removed: tuple[date, ...] = ()


class ResourceCapacityChanged(BaseEntry, frozen=True, tag="resource.capacity_changed"):
    """A command changed a resource's capacity."""

    resource: str
    capacity: int


class RunBuilt(BaseEntry, frozen=True, tag="run.built"):
    """A new run of a workflow, whose id is this entry's position."""

    workflow: str
    key: str
    date: Day
    requested: datetime
    origin: Origin
    properties: dict[str, str] = {}
    held: bool = False
    schedule: str | None = None


class RunEntry(BaseEntry, frozen=True):
    run: int


class RunGateChanged(RunEntry, frozen=True, tag="run.gate_changed"):
    """A run moved to another gate. Without one, it has passed them all and its jobs may go."""

    gate: Status | None


class RunHoldChanged(RunEntry, frozen=True, tag="run.hold_changed"):
    """A run was held or released."""

    held: bool
    origin: Origin | None = None
    until: datetime | None = None


class RunFailed(RunEntry, frozen=True, tag="run.failed"):
    """The first of the run's jobs to fail with no handler. The run stays open."""

    job: int


class RunClosed(RunEntry, frozen=True, tag="run.closed"):
    """A run completed or was cancelled."""

    workflow: str
    status: RunStatus


class RunFannedOut(RunEntry, frozen=True, tag="run.fanned_out"):
    """The run's jobs named `member` take their `count` items from that attempt of the job `source`."""

    member: str
    source: int
    attempt: int
    count: int


class RunReopened(RunEntry, frozen=True, tag="run.reopened"):
    """A closed run is open again, for a restart. Its jobs have been recalled."""

    record: StoredRun


class BuildPostponed(BaseEntry, frozen=True, tag="build.postponed"):
    """An automatic build waits for the open run `run` to close."""

    run: int
    command: Command
    source: Source


class BuildResumed(BaseEntry, frozen=True, tag="build.resumed"):
    """The oldest build that was put off for this date is tried again."""

    workflow: str
    date: Day


class ScheduleEntry(BaseEntry, frozen=True):
    schedule: str


class SchedulePlanned(ScheduleEntry, frozen=True, tag="schedule.planned"):
    """A schedule's next time was worked out."""

    next: datetime | None


class ScheduleFired(ScheduleEntry, frozen=True, tag="schedule.fired"):
    """A schedule fired. `scheduled` is absent when it was triggered by hand."""

    scheduled: datetime | None
    next: datetime | None


class ScheduleMissed(ScheduleEntry, frozen=True, tag="schedule.missed"):
    """The times from `first` to `until` were not run. `count` is absent if there were too many to count."""

    first: datetime
    until: datetime
    count: int | None
    next: datetime | None


class ScheduleDeclined(ScheduleEntry, frozen=True, tag="schedule.declined"):
    """A schedule fired, but no frequency matched the business date."""

    date: Day


class ScheduleOverlapped(ScheduleEntry, frozen=True, tag="schedule.overlapped"):
    """A schedule fired, but made nothing: the time was merged into the job or run `waiter`, or skipped for it."""

    outcome: Literal["merged", "skipped"]
    waiter: int


class BackfillStarted(ScheduleEntry, frozen=True, tag="backfill.started"):
    """A new backfill, whose id is this entry's position."""

    dates: tuple[date, ...]
    max_open: int
    force: bool = False


class BackfillAdvanced(ScheduleEntry, frozen=True, tag="backfill.advanced"):
    """A backfill came to its next date, and waits for the job or run `waiter`. Without one, the date needs none."""

    date: Day
    waiter: int | None = None


class BackfillEnded(ScheduleEntry, frozen=True, tag="backfill.ended"):
    """A backfill completed or was cancelled."""

    status: Literal["Completed", "Cancelled"]


class ScheduleModeChanged(ScheduleEntry, frozen=True, tag="schedule.mode_changed"):
    """A schedule was held, released, suspended or resumed."""

    held: bool
    suspended: bool
    until: datetime | None = None


# Properties, messages, alerts and notifications


class PropertySet(BaseEntry, frozen=True, tag="property.set"):
    """A command set a property. For a secret, `value` is its version."""

    name: str
    value: str
    secret: bool = False


class PropertyDeleted(BaseEntry, frozen=True, tag="property.deleted"):
    """A command deleted a property or a secret."""

    name: str


class MessagePosted(BaseEntry, frozen=True, tag="message.posted"):
    """A message for those who read the log."""

    text: str
    level: str
    code: str | None = None


class TroubleReported(BaseEntry, frozen=True, tag="trouble.reported"):
    """Something outside needs an operator, such as a watched folder that is gone. Without `text`, it is over."""

    kind: str
    subject: str
    text: str | None = None


class AlertRaised(BaseEntry, frozen=True, tag="alert.raised"):
    """A new alert, whose id is this entry's position. `subject` reads like `job:12` or `event:40`.

    `about` names a definition, like `jobs.Load`, and `owner` and `tags` are that definition's.
    An alert with an `item` counts its causes, and that is the first.
    """

    kind: str
    subject: str
    text: Wording
    about: str | None = None
    item: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()


class AlertCauseAdded(BaseEntry, frozen=True, tag="alert.cause_added"):
    """An open alert counts one more cause. `item` names it, like `job:12`."""

    id: int
    item: str
    text: Wording


class AlertCauseEnded(BaseEntry, frozen=True, tag="alert.cause_ended"):
    """A cause of an alert is over, and others remain."""

    id: int
    item: str


class AlertsAnnounced(BaseEntry, frozen=True, tag="alert.announced"):
    """One message tells of `count` new causes of one kind and definition. Later ones wait until `quiet_until`."""

    topic: str
    count: int
    quiet_until: datetime


class AlertClosed(BaseEntry, frozen=True, tag="alert.closed"):
    """An alert was acknowledged, or its cause ended."""

    id: int
    acknowledged: bool = False


class NotificationRequested(BaseEntry, frozen=True, tag="notification.requested"):
    """Asks for a notification, whose id is this entry's position. `to`, `cc` and `bcc` are e-mail addresses."""

    target: str
    url: Resolved
    subject: Wording
    text: Wording
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()
    output: tuple[OutputTail, ...] = ()


class NotificationEnded(BaseEntry, frozen=True, tag="notification.ended"):
    """A notification was sent or, with `error`, given up."""

    id: int
    error: Wording | None = None


# What the runtime and the adapters tell the rules. A report that changes nothing is not logged.
Report = (
    EngineStarted
    | EngineRecovered
    | EngineStopping
    | EngineStopped
    | LogRestored
    | LogCopied
    | EventsErased
    | ClockJumped
    | DefinitionsApplied
    | DefinitionsConfirmed
    | CommandRefused
    | AccessChanged
    | TimerFired
    | CascadeContinued
    | FileArrived
    | FilesForgotten
    | TaskStarted
    | TaskEnded
    | TroubleReported
    | NotificationEnded
    | AgentConnected
    | AgentCaughtUp
    | AgentSilent
    | JobAssigned
)


class InputSetAside(BaseEntry, frozen=True, tag="input.set_aside"):
    """Stands for a command or a report on which the rules failed. `quiet`: nothing is fired or sent because of it."""

    error: str
    command: Command | None = None
    report: Report | None = None
    quiet: bool = False


Entry = (
    Report
    | InputSetAside
    | StepSetAside
    | EnginePaused
    | EngineResumed
    | CommandAccepted
    | TimerSet
    | TimersShifted
    | CascadeDeferred
    | EventQueued
    | EventRaised
    | EventCleared
    | EventsWithdrawn
    | EventOwed
    | DebtEnded
    | SubmitPostponed
    | EventTaken
    | EventReturned
    | WaitWaived
    | WaitKeyResolved
    | ConditionEvaluated
    | JobSubmitted
    | ParametersResolved
    | JobStatusChanged
    | JobGateChanged
    | JobHoldChanged
    | JobPriorityChanged
    | AgentHoldChanged
    | JobRestarted
    | JobRedefined
    | PredecessorsAdded
    | ParametersReset
    | ItemAssigned
    | JobRecalled
    | JobKillRequested
    | ApprovalRequired
    | JobApproved
    | RiskChanged
    | ExpectedEventCame
    | JobOverran
    | JobTimedOut
    | DeadlinePostponed
    | JobSlotChanged
    | JobBlocked
    | JobUnblocked
    | PhaseStatusChanged
    | StepTaken
    | ChildEnded
    | TaskRequested
    | TaskNotLaunched
    | TaskStopRequested
    | TriggerFired
    | QueueHoldChanged
    | ResourceCapacityChanged
    | CalendarChanged
    | RunBuilt
    | RunGateChanged
    | RunHoldChanged
    | RunFailed
    | RunClosed
    | RunFannedOut
    | RunReopened
    | BuildPostponed
    | BuildResumed
    | SchedulePlanned
    | ScheduleFired
    | ScheduleMissed
    | ScheduleDeclined
    | ScheduleOverlapped
    | BackfillStarted
    | BackfillAdvanced
    | BackfillEnded
    | ScheduleModeChanged
    | PropertySet
    | PropertyDeleted
    | MessagePosted
    | AlertRaised
    | AlertCauseAdded
    | AlertCauseEnded
    | AlertsAnnounced
    | AlertClosed
    | NotificationRequested
)

ENTRY_TYPES: dict[str, type[Entry]] = {kind.__struct_config__.tag: kind for kind in Entry.__args__}
