"""Everything that can be asked of the engine, by a person, a program or a trigger."""

from datetime import datetime, timedelta
from typing import Any, Literal

from msgspec import Struct

from latchlog.engine.model.statuses import Status

Scalar = str | int | float | bool


class BaseCommand(Struct, frozen=True, kw_only=True, tag_field="type", omit_defaults=True, forbid_unknown_fields=True):
    comment: str | None = None
    request_id: str | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class RaiseEvent(BaseCommand, frozen=True, tag="event.raise", gc=False):
    event: str
    key: str | None = None
    data: Any = None


class ClearEvent(BaseCommand, frozen=True, tag="event.clear", gc=False):
    """Clears the Raised event. With `id`, it is refused unless that is the one."""

    event: str
    key: str | None = None
    data: Any = None
    id: int | None = None


class WithdrawEvent(BaseCommand, frozen=True, tag="event.withdraw"):
    """Withdraws the Pending event `id`, or every Pending event of `event` (under `key`, if given)."""

    id: int | None = None
    event: str | None = None
    key: str | None = None


class ReleaseEvent(BaseCommand, frozen=True, tag="event.release"):
    """Lets jobs take the event `id`, or all of `event`, that were held as a second file for one date."""

    event: str
    id: int | None = None


class SubmitJob(BaseCommand, frozen=True, tag="job.submit"):
    """Makes a job. With `workflow`, it joins that workflow's open run for `date`; blank means the firing job's.

    With `alone_if_closed`, it runs by itself if there is no such run."""

    job: str
    parameters: dict[str, Scalar] = {}
    key: str | None = None
    date: str | None = None
    at: datetime | None = None
    frequency: str | None = None
    profile: str | None = None
    hold: bool = False
    enable: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    workflow: str | None = None
    alone_if_closed: bool = False


class JobConditions(BaseCommand, frozen=True, kw_only=True):
    """Has an action refused unless the job is still as its sender saw it."""

    if_attempt: int | None = None
    if_status: Status | None = None


class JobAction(JobConditions, frozen=True):
    """Acts on a job, by its id or by a name that `workflow` and `date` narrow. Blank means the firing job."""

    job: int | str = ""
    workflow: str | None = None
    date: str | None = None

    @property
    def action(self) -> str:
        return self.type.removeprefix("job.")


class HoldJob(JobAction, frozen=True, tag="job.hold"):
    """With `until`, the hold ends by itself at that time."""

    until: datetime | None = None


class ReleaseJob(JobAction, frozen=True, tag="job.release"): ...


class StartJob(JobAction, frozen=True, tag="job.start"): ...


class CancelJob(JobAction, frozen=True, tag="job.cancel"): ...


class SkipJob(JobAction, frozen=True, tag="job.skip"): ...


class KillJob(JobAction, frozen=True, tag="job.kill"): ...


class RestartJob(JobAction, frozen=True, tag="job.restart"):
    """Runs a job again and, with `downstream`, all that follows it. `as_built` keeps the definitions they had.

    With `new_events`, they take events that have come since in place of those they took, as does a job that has yet
    to start. `downstream` then covers every job of the run that worked with a replaced event. With `start`, the job
    is then started whatever it waits for, if `StartJob` would be allowed.

    `token_scope` limits which waiting jobs it updates. No sender gives it: it is filled in as their rights are checked,
    since the token may be gone by the time that the command is decided."""

    from_failed: bool = False
    downstream: bool = False
    as_built: bool = False
    hold: bool = False
    start: bool = False
    new_events: bool = False
    token_scope: tuple[str, ...] = ()


class RescheduleJob(JobAction, frozen=True, tag="job.reschedule"):
    """Holds a job until `delay` after now, or after its last start or end. A finished one is restarted for then.

    Since `due`, a waiting job is moved from the time it waits for, and `delay` may be negative. With `hold`, a finished
    job needs a release too. It is refused if it would cut a hold short, unless `release` is set.
    `token_scope` is as in `RestartJob`."""

    delay: timedelta = timedelta(0)
    since: Literal["now", "start", "end", "due"] = "now"
    hold: bool = False
    release: bool = False
    token_scope: tuple[str, ...] = ()


class SetJobPriority(JobAction, frozen=True, tag="job.set_priority", kw_only=True):
    priority: int


class MarkJobOk(JobAction, frozen=True, tag="job.mark_ok"): ...


class MarkJobFailed(JobAction, frozen=True, tag="job.mark_failed"): ...


class ReviewJob(JobAction, frozen=True, tag="job.review"): ...


class FixJob(JobAction, frozen=True, tag="job.fix"): ...


class ApproveJob(JobAction, frozen=True, tag="job.approve"): ...


class RejectJob(JobAction, frozen=True, tag="job.reject"): ...


class WaiveWait(JobAction, frozen=True, tag="job.waive"):
    """Lets a job go on without an event, which needs no naming when it lacks only one."""

    event: str | None = None


class AbandonJob(JobAction, frozen=True, tag="job.abandon"): ...


class WorkflowAction(BaseCommand, frozen=True):
    """Acts on a workflow's run. A blank `workflow` means the firing job's."""

    workflow: str = ""
    date: str | None = None


class BuildWorkflow(WorkflowAction, frozen=True, tag="workflow.build"):
    force: bool = False
    hold: bool = False
    key: str | None = None
    properties: dict[str, Scalar] = {}


class RunAction(WorkflowAction, frozen=True, kw_only=True):
    """Acts on an open run. `run` is its id, for a date that has several."""

    run: int | None = None


class HoldWorkflow(RunAction, frozen=True, tag="workflow.hold"):
    """With `until`, the hold ends by itself at that time."""

    until: datetime | None = None


class ReleaseWorkflow(RunAction, frozen=True, tag="workflow.release"): ...


class CancelWorkflow(RunAction, frozen=True, tag="workflow.cancel"): ...


class QueueAction(BaseCommand, frozen=True):
    queue: str


class HoldQueue(QueueAction, frozen=True, tag="queue.hold"):
    """With `until`, the hold ends by itself at that time."""

    until: datetime | None = None


class ReleaseQueue(QueueAction, frozen=True, tag="queue.release"): ...


class SetResourceCapacity(BaseCommand, frozen=True, tag="resource.set_capacity"):
    """Overrides the capacity in the definitions, until that is edited. Jobs that hold the resource go on."""

    resource: str
    capacity: int


class CalendarAction(BaseCommand, frozen=True):
    """Changes a calendar's holidays. The change outlives an apply, unless that edits the same date."""

    calendar: str
    dates: tuple[str, ...]


class AddHolidays(CalendarAction, frozen=True, tag="calendar.add"): ...


class RemoveHolidays(CalendarAction, frozen=True, tag="calendar.remove"): ...


class AgentAction(BaseCommand, frozen=True):
    agent: str


class HoldAgent(AgentAction, frozen=True, tag="agent.hold"):
    """Takes an agent out of service: it is given no more jobs, and finishes those that it has."""


class ReleaseAgent(AgentAction, frozen=True, tag="agent.release"): ...


class ScheduleAction(BaseCommand, frozen=True):
    schedule: str


class HoldSchedule(ScheduleAction, frozen=True, tag="schedule.hold"):
    """With `until`, the hold ends by itself at that time."""

    until: datetime | None = None


class ReleaseSchedule(ScheduleAction, frozen=True, tag="schedule.release"): ...


class SuspendSchedule(ScheduleAction, frozen=True, tag="schedule.suspend"): ...


class ResumeSchedule(ScheduleAction, frozen=True, tag="schedule.resume"): ...


class TriggerSchedule(ScheduleAction, frozen=True, tag="schedule.trigger"):
    """Makes the schedule's job or run now. `force` builds a date again, once its run has closed."""

    force: bool = False


class BackfillSchedule(ScheduleAction, frozen=True, tag="schedule.backfill"):
    """Runs the schedule's business dates from `first` to `last`. With `force`, those that have succeeded too."""

    first: str
    last: str
    max_open: int = 1
    force: bool = False


class CancelBackfill(ScheduleAction, frozen=True, tag="schedule.cancel_backfill"): ...


class PauseEngine(BaseCommand, frozen=True, tag="engine.pause"): ...


class ResumeEngine(BaseCommand, frozen=True, tag="engine.resume"): ...


class AcknowledgeAlert(BaseCommand, frozen=True, tag="alert.acknowledge"):
    id: int


class SetProperty(BaseCommand, frozen=True, tag="property.set"):
    """Sets a property. A secret's `value` is moved to the vault and replaced by its version before the rules."""

    name: str
    value: Scalar
    secret: bool = False


class IncrementProperty(BaseCommand, frozen=True, tag="property.increment"):
    """Adds to a property that is a whole number. `by` may be negative, or text that a token has filled in."""

    name: str
    by: int | str = 1


class DeleteProperty(BaseCommand, frozen=True, tag="property.delete"):
    name: str


class Message(BaseCommand, frozen=True, tag="message"):
    text: str
    level: Literal["info", "warning", "error"] = "info"
    code: str | None = None


class Notify(BaseCommand, frozen=True, tag="notify"):
    """Sends a notification `to` targets by name, or to e-mail addresses through the target named `email`."""

    to: str | tuple[str, ...]
    subject: str = ""
    text: str = ""
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()


Command = (
    RaiseEvent
    | ClearEvent
    | WithdrawEvent
    | ReleaseEvent
    | SubmitJob
    | HoldJob
    | ReleaseJob
    | StartJob
    | CancelJob
    | SkipJob
    | KillJob
    | RestartJob
    | RescheduleJob
    | SetJobPriority
    | MarkJobOk
    | MarkJobFailed
    | ReviewJob
    | FixJob
    | ApproveJob
    | RejectJob
    | WaiveWait
    | AbandonJob
    | BuildWorkflow
    | HoldWorkflow
    | ReleaseWorkflow
    | CancelWorkflow
    | HoldQueue
    | ReleaseQueue
    | SetResourceCapacity
    | AddHolidays
    | RemoveHolidays
    | HoldAgent
    | ReleaseAgent
    | HoldSchedule
    | ReleaseSchedule
    | SuspendSchedule
    | ResumeSchedule
    | TriggerSchedule
    | BackfillSchedule
    | CancelBackfill
    | PauseEngine
    | ResumeEngine
    | AcknowledgeAlert
    | SetProperty
    | IncrementProperty
    | DeleteProperty
    | Message
    | Notify
)

COMMAND_TYPES: dict[str, type[Command]] = {kind.__struct_config__.tag: kind for kind in Command.__args__}


class Receipt(Struct, frozen=True, omit_defaults=True, gc=False):
    """Where an accepted command stands in the log, and the id of the event, job or run it made."""

    position: int
    id: int | None = None


def as_text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
