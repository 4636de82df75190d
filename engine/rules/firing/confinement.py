"""Keeps the commands that a definition with a `scope` fires within it, whatever their tokens came to.

A command is denied unless it is listed here. Names are not enough for jobs, workflows and schedules: one that matches
but has no such scope of its own may run anywhere and read anything, so it is out of reach.
"""

from collections.abc import Iterator

from latchlog.engine.model import commands as c
from latchlog.engine.model.definitions import EMAIL_TARGET, Definitions
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import Source
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.lookup import target_job
from latchlog.engine.rules.text.scope import is_within

# The sections whose definitions run something.
RUNNING = ("jobs", "workflows", "schedules")

_FIREABLE = frozenset(
    {
        *(c.RaiseEvent, c.ClearEvent, c.WithdrawEvent, c.ReleaseEvent),
        *(c.SetProperty, c.DeleteProperty, c.Message, c.Notify),
        *(c.SubmitJob, c.HoldJob, c.ReleaseJob, c.StartJob, c.CancelJob, c.SkipJob, c.KillJob, c.RestartJob),
        *(c.MarkJobOk, c.MarkJobFailed, c.ReviewJob, c.FixJob, c.WaiveWait, c.AbandonJob),
        *(c.RescheduleJob, c.SetJobPriority, c.IncrementProperty),
        *(c.BuildWorkflow, c.HoldWorkflow, c.ReleaseWorkflow, c.CancelWorkflow),
        *(c.HoldSchedule, c.ReleaseSchedule, c.SuspendSchedule, c.ResumeSchedule, c.TriggerSchedule, c.CancelBackfill),
        *(c.HoldQueue, c.ReleaseQueue, c.SetResourceCapacity, c.AddHolidays, c.RemoveHolidays),
    }
)
# The section in which the name in each of a command's fields lies.
SECTION_OF = {field: f"{field}s" for field in ("event", "job", "workflow", "schedule", "profile", "queue", "resource")}
SECTION_OF |= {"calendar": "calendars", "name": "properties"}


def is_confinable(command: c.Command) -> bool:
    """Whether its names say all that it reaches. An id could be anybody's."""
    by_id = getattr(command, "id", None) is not None or isinstance(getattr(command, "job", ""), int)
    return type(command) in _FIREABLE and not by_id


def names_in(command: c.Command, definitions: Definitions) -> Iterator[tuple[str, str]]:
    """The section and name of all that a confinable command names."""
    for field, section in SECTION_OF.items():
        # To waive a wait does nothing to its event.
        if (name := getattr(command, field, None)) and not (field == "event" and isinstance(command, c.WaiveWait)):
            yield section, name
    if isinstance(command, c.Notify):
        for recipient in (command.to,) if isinstance(command.to, str) else command.to:
            yield "targets", EMAIL_TARGET if "@" in recipient and recipient not in definitions.targets else recipient
        if command.cc or command.bcc:
            yield "targets", EMAIL_TARGET


def require_within_scope(d: Decision, command: c.Command, source: Source) -> None:
    definitions = d.state.definitions

    def denial(what: str) -> Refused:
        return Refused("denied", f"{what[:256]} is outside its scope ({', '.join(source.scope)})")

    def require(section: str, name: str) -> None:
        if not is_within(source.scope, name):
            raise denial(name)
        if section in RUNNING and getattr(getattr(definitions, section).get(name), "scope", None) != source.scope:
            raise denial(name)

    if not is_confinable(command):
        raise denial(command.type)
    for section, name in names_in(command, definitions):
        require(section, name)
    # A blank field stands for the firer, whose workflow may be another project's.
    if isinstance(command, c.SubmitJob) and not command.job and source.definition:
        require("jobs", source.definition)
    if isinstance(command, c.SubmitJob | c.WorkflowAction) and command.workflow == "" and source.workflow:
        require("workflows", source.workflow)
    if isinstance(command, c.JobAction):
        job = target_job(d, command)
        if job.spec.scope != source.scope:
            raise denial(f"the job {job.id}")
        if (
            isinstance(command, c.RestartJob)
            and (command.downstream or command.new_events)
            and job.workflow is not None
        ):
            require("workflows", job.workflow)
