"""The log's entries. Their JSON is the stored format: add to it, never change it.

An entry without a `cause` is an input, and the entries up to the next input are the decision it led to.
Each subject has a module in this package, and all their names are imported from here.
"""

from latchlog.engine.model.commands import Command
from latchlog.engine.model.entries.alerts import (
    AlertCauseAdded,
    AlertCauseEnded,
    AlertClosed,
    AlertRaised,
    AlertsAnnounced,
    MessagePosted,
    NotificationEnded,
    NotificationRequested,
    TroubleReported,
)
from latchlog.engine.model.entries.base import (  # noqa: F401
    ENGINE,
    FORMAT_VERSION,
    UNSTAMPED,
    WORDING,
    BaseEntry,
    CopyKind,
    TimerKind,
    Wording,
)
from latchlog.engine.model.entries.definitions import (
    CalendarChanged,
    DefinitionsApplied,
    DefinitionsConfirmed,
    PropertyDeleted,
    PropertySet,
    ResourceCapacityChanged,
)
from latchlog.engine.model.entries.engine import (
    AccessChanged,
    CascadeContinued,
    CascadeDeferred,
    ClockJumped,
    CommandAccepted,
    CommandRefused,
    EnginePaused,
    EngineRecovered,
    EngineResumed,
    EngineStarted,
    EngineStopped,
    EngineStopping,
    LogCopied,
    LogRestored,
    StepSetAside,
    TimerFired,
    TimerSet,
    TimersShifted,
    TriggerFired,
)
from latchlog.engine.model.entries.events import (  # noqa: F401
    ConditionEvaluated,
    DebtEnded,
    EventCleared,
    EventEntered,
    EventOwed,
    EventQueued,
    EventRaised,
    EventReturned,
    EventsErased,
    EventsWithdrawn,
    EventTaken,
    ExpectedEventCame,
    FileArrived,
    FileCounted,
    FileHeld,
    FileReleased,
    FilesForgotten,
    SubmitPostponed,
    WaitKeyResolved,
    WaitWaived,
)
from latchlog.engine.model.entries.jobs import (  # noqa: F401
    ApprovalRequired,
    ItemAssigned,
    JobApproved,
    JobBlocked,
    JobEntry,
    JobGateChanged,
    JobHoldChanged,
    JobKillRequested,
    JobOverran,
    JobPriorityChanged,
    JobRecalled,
    JobRedefined,
    JobRestarted,
    JobSlotChanged,
    JobStatusChanged,
    JobSubmitted,
    JobTimedOut,
    JobUnblocked,
    ParametersReset,
    ParametersResolved,
    PredecessorsAdded,
    QueueHoldChanged,
    RiskChanged,
)
from latchlog.engine.model.entries.runs import (  # noqa: F401
    BuildPostponed,
    BuildResumed,
    RunBuilt,
    RunClosed,
    RunEntry,
    RunFailed,
    RunFannedOut,
    RunGateChanged,
    RunHoldChanged,
    RunReopened,
)
from latchlog.engine.model.entries.schedules import (  # noqa: F401
    BackfillAdvanced,
    BackfillEnded,
    BackfillStarted,
    ScheduleDeclined,
    ScheduleEntry,
    ScheduleFired,
    ScheduleMissed,
    ScheduleModeChanged,
    ScheduleOverlapped,
    SchedulePlanned,
)
from latchlog.engine.model.entries.tasks import (  # noqa: F401
    AgentCaughtUp,
    AgentConnected,
    AgentEntry,
    AgentHoldChanged,
    AgentSilent,
    ChildEnded,
    DeadlinePostponed,
    JobAssigned,
    PhaseStatusChanged,
    StepTaken,
    TaskEnded,
    TaskEntry,
    TaskNotLaunched,
    TaskRequested,
    TaskStarted,
    TaskStopRequested,
)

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
    | FileCounted
    | FileHeld
    | FileReleased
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
