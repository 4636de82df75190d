"""The one way in to the rules: an input and the time go in, and entries come out.

An input is a command, which may be refused, or a report of something that has happened. The tables at the end of this
file give the rule for each. A rule writes entries to the `Decision`, which folds each at once, and queues what should
follow as steps. `_run_cascade` then works through those in three ranks:

1. Steps, first in first out. Each looks at the state afresh, and may queue more.
2. Runs that may be done or stuck, once no step is left that could move one of their jobs.
3. Queues, one start at a time. So every waiting job takes an event before a starting one can clear it.

A cascade longer than `STEPS_PER_SLICE` leaves its other steps in the log, to be continued between later inputs.
"""

from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Any

from latchlog.engine.model import commands as c
from latchlog.engine.model import entries as e
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.steps import Advance, AutoSubmit, Dispatch, Execute, Promote, Propagate, ResumePostponed
from latchlog.engine.model.stored import load_step, store_step
from latchlog.engine.rules import (
    actions,
    agents,
    alerts,
    applying,
    auto_submit,
    builds,
    clock,
    events,
    gates,
    loops,
    phases,
    queues,
    schedules,
    submits,
    triggers,
    workflows,
)
from latchlog.engine.rules.decision import Decision
from latchlog.projections.requests import REMEMBERED_FOR, digest_of, request_key

# Raise it with any change that could make a recorded decision come out differently.
RULES_VERSION = "2"
STEPS_PER_SLICE = 1_000
STEPS_PER_CONTINUATION = 250


def decide(d: Decision, command: c.Command, actor: str, now: datetime) -> c.Receipt:
    """Adds a command's entries to `d.entries`, or raises `Refused` having added none."""
    if command.request_id is not None:
        earlier = d.state.requests.get(request_key(actor, command.request_id))
        if earlier is not None and now - earlier.time <= REMEMBERED_FOR:
            if earlier.digest != digest_of(command):
                raise Refused("conflict", f"the request id {command.request_id!r} was used for a different command")
            return c.Receipt(earlier.position, earlier.id)
    d.actor = actor
    d.now = now
    d.cause = None
    receipt = c.Receipt(d.state.position + 1, _COMMANDS[type(command)](d, command))
    if d.steps or d.queues:
        _run_cascade(d)
    return receipt


def decide_report(d: Decision, report: e.Report, now: datetime) -> None:
    """Adds a report's entries to `d.entries`: none, if it tells the engine nothing new."""
    d.actor = report.actor
    d.now = now
    d.cause = None
    _REPORTS[type(report)](d, report)
    if d.steps or d.queues or d.runs:
        _run_cascade(d)


def _run_cascade(d: Decision) -> None:
    """Works through the consequences: every step, and only then a start. What exceeds a slice is left in the log."""
    steps = d.steps
    due_runs = d.runs
    due_queues = d.queues
    cause = d.cause
    d.actor = e.ENGINE
    for _ in range(STEPS_PER_SLICE):
        if steps:
            step = steps.popleft()
            d.cause = step.cause
            _STEPS[type(step)](d, step)
        elif due_runs:
            steps.extend(Advance(cause, id) for id, cause in due_runs.items())
            due_runs.clear()
        elif due_queues:
            name = next(iter(due_queues))
            d.cause = due_queues.pop(name)
            queues.start_next(d, name)
        else:
            return
    steps.extend(Advance(cause, id) for id, cause in due_runs.items())
    steps.extend(Dispatch(cause, name) for name, cause in due_queues.items())
    if steps:
        d.cause = cause or steps[0].cause
        d.emit(e.CascadeDeferred, tuple(map(store_step, steps)))
        d.drop_consequences()


def _continue(d: Decision, report: e.CascadeContinued) -> None:
    if 0 < report.steps <= len(d.state.backlog):
        d.steps.extend(map(load_step, islice(d.state.backlog, report.steps)))
        d.admit(report)


def _advance(d: Decision, step: Advance) -> None:
    if job := d.state.jobs.get(step.waiter):
        gates.advance(d, job)
    elif run := d.state.runs.get(step.waiter):
        workflows.advance_run(d, run)


def _propagate(d: Decision, step: Propagate) -> None:
    if job := d.state.jobs.get(step.job):
        workflows.propagate(d, job, step)


def _execute(d: Decision, step: Execute) -> None:
    command = step.command
    source = step.source
    # A raise or a submit goes through, since it can lead only to a job that is created Held.
    if loops.is_runaway(d.state, source.origin) and not isinstance(command, c.RaiseEvent | c.SubmitJob):
        d.emit(
            e.CommandRefused, reason="not_allowed", message="too many automatic steps from one cause", command=command
        )
        loops.alert_runaway(d, source.origin, f"{command.type}, fired by {source.actor}, was refused")
        return
    d.actor, d.source = source.actor, source
    try:
        _COMMANDS[type(command)](d, command)
    except Refused as refusal:
        triggers.alert_refused(d, command, source, refusal)
    d.actor, d.source = e.ENGINE, None


_COMMANDS: dict[type, Callable[[Decision, Any], int | None]] = {
    c.RaiseEvent: events.raise_event,
    c.ClearEvent: events.clear_event,
    c.WithdrawEvent: events.withdraw,
    c.SubmitJob: submits.submit,
    **dict.fromkeys(c.JobAction.__subclasses__(), actions.act_on_job),
    c.BuildWorkflow: builds.build,
    c.HoldWorkflow: workflows.set_hold,
    c.ReleaseWorkflow: workflows.set_hold,
    c.CancelWorkflow: workflows.cancel,
    **dict.fromkeys(c.QueueAction.__subclasses__(), queues.set_hold),
    **dict.fromkeys(c.ScheduleAction.__subclasses__(), schedules.act_on_schedule),
    c.PauseEngine: clock.pause,
    c.ResumeEngine: clock.resume,
    c.AcknowledgeAlert: alerts.acknowledge,
    c.SetProperty: applying.set_property,
    c.DeleteProperty: applying.delete_property,
    c.Message: alerts.post_message,
    c.Notify: alerts.send_notification,
}

_REPORTS: dict[type, Callable[[Decision, Any], None]] = {
    **dict.fromkeys(
        (e.EngineStarted, e.EngineStopping, e.EngineStopped, e.CommandRefused, e.AccessChanged), Decision.admit
    ),
    e.EngineRecovered: clock.recovered,
    e.LogRestored: clock.restored,
    e.ClockJumped: clock.clock_jumped,
    e.TimerFired: clock.timer_fired,
    e.DefinitionsApplied: applying.apply,
    e.DefinitionsConfirmed: applying.confirm,
    e.CascadeContinued: _continue,
    e.FileArrived: events.file_arrived,
    e.FilesForgotten: events.files_forgotten,
    e.TaskStarted: phases.task_started,
    e.TaskEnded: phases.task_ended,
    e.AgentConnected: agents.connected,
    e.AgentCaughtUp: agents.caught_up,
    e.AgentSilent: agents.fell_silent,
    e.JobAssigned: agents.assigned,
    e.TroubleReported: alerts.external_alert_changed,
    e.NotificationEnded: alerts.notification_ended,
}

_STEPS: dict[type, Callable[[Decision, Any], None]] = {
    Advance: _advance,
    Propagate: _propagate,
    Promote: lambda d, step: events.promote(d, step.event, step.key),
    AutoSubmit: lambda d, step: auto_submit.submit_next(d, step.owner, step.key),
    ResumePostponed: lambda d, step: auto_submit.resume_postponed(d, step.workflow, step.date),
    Dispatch: lambda d, step: d.dispatch(step.queue),
    Execute: _execute,
}
