"""The one way in to the rules: an input and the time go in, and entries come out.

An input is a command, which may be refused, or a report of something that has happened. The tables at the end of this
file give the rule for each. A rule writes entries to the `Decision`, which folds each at once, and queues what should
follow as steps. The commands that it fires are carried out as soon as it is done, one after another. `_run_cascade`
then works through the steps in three ranks:

1. Steps, first in first out. Each looks at the state afresh, and may fire commands and queue more steps.
2. Runs that may be done or stuck, once no step is left that could move one of their jobs.
3. Queues, one start at a time. So every waiting job takes an event before a starting one can clear it.

A cascade longer than `STEPS_PER_SLICE` leaves all three ranks in the log, and is continued in the same order, so the
size of a slice changes no outcome. An input that comes between slices is decided at once, but its steps join the back.
Only a rerun is finished first, for an input that could tell (`jobs/sliced_reruns.py`).

If a rule fails, `RulesFailed` names the input or step that it was working on. `set_aside.py` says what happens next.
"""

from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Any, NoReturn, cast

from latchlog.engine.model import commands as c
from latchlog.engine.model import entries as e
from latchlog.engine.model.command_checks import check
from latchlog.engine.model.errors import Refused, Unavailable
from latchlog.engine.model.limits import DEFAULT_LIMITS
from latchlog.engine.model.steps import (
    Advance,
    AutoSubmit,
    Dispatch,
    Execute,
    HandOut,
    Promote,
    Propagate,
    Reopen,
    Rerun,
    ResumePostponed,
    Step,
)
from latchlog.engine.model.stored import load_step, store_step
from latchlog.engine.rules import clock, set_aside
from latchlog.engine.rules.alerting import alerts
from latchlog.engine.rules.blocking import semaphores
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.definitions import applying, properties
from latchlog.engine.rules.events import lifecycle as events
from latchlog.engine.rules.events import repeated_files, waits
from latchlog.engine.rules.firing import loops, triggers
from latchlog.engine.rules.firing.confinement import require_within_scope
from latchlog.engine.rules.jobs import actions, agents, gates, phases, queues, restarts, sliced_reruns, submits
from latchlog.engine.rules.runs import builds, workflows
from latchlog.engine.rules.scheduling import auto_submit, backfills, calendar_dates, schedules
from latchlog.engine.rules.set_aside import RulesFailed
from latchlog.projections.requests import REMEMBERED_FOR, fingerprint_of

# Raise it with any change that could make a recorded decision come out differently.
RULES_VERSION = "5"
STEPS_PER_SLICE = 1_000
STEPS_PER_CONTINUATION = 1_000

# These say nothing of the input, which may well be decided at the next try.
_PASSING_ERRORS = (Unavailable, MemoryError)


def decide(d: Decision, command: c.Command, actor: str, now: datetime) -> c.Receipt:
    """Adds a command's entries to `d.entries`, or raises `Refused` having added none of its own."""
    state = d.state
    if command.request_id is not None and actor in state.requests and command.request_id in state.requests[actor]:
        earlier = state.requests[actor][command.request_id]
        if now - earlier.time <= REMEMBERED_FOR:
            if earlier.fingerprint != fingerprint_of(events.as_logged(state, command)):
                raise Refused("conflict", f"the request id {command.request_id!r} was used for a different command")
            return c.Receipt(earlier.position, earlier.id)
    d.now = now
    if state.backlog and sliced_reruns.needs_whole_rerun(d, command):
        finish_rerun(d, now)
    position = state.position
    if d.faults and (fault := d.faults.get(position)) and fault.subject == command:
        _decide_input(d, set_aside.in_place_of(command, actor, fault), now, subject=command)
        raise set_aside.refusal_for(fault)
    d.actor = actor
    d.cause = None
    try:
        receipt = c.Receipt(position + 1, _COMMANDS[type(command)](d, command))
        if d.cause is None:  # It has caused nothing, as when an event is left Pending.
            return receipt
        if d.firings:
            _fire_commands(d)
    except Exception as error:
        _raise_failure(d, position, command, error)
    if d.steps or d.queues or d.runs or d.ahead:
        _run_cascade(d)
    return receipt


def decide_report(d: Decision, report: e.Report | e.InputSetAside, now: datetime) -> None:
    """Adds a report's entries to `d.entries`: none, if it tells the engine nothing new."""
    if d.state.backlog and type(report) is e.DefinitionsApplied:
        finish_rerun(d, now)
    input = report
    if d.faults and (fault := d.faults.get(d.state.position)) and fault.subject == report:
        input = set_aside.in_place_of(cast(e.Report, report), report.actor, fault)
    _decide_input(d, input, now, subject=report)


def finish_rerun(d: Decision, now: datetime) -> None:
    """Continues the backlog to the end of the rerun that it begins with, if any. Each slice is an input as usual."""
    while steps := sliced_reruns.count_reruns(islice(d.state.backlog, STEPS_PER_CONTINUATION)):
        decide_report(d, e.CascadeContinued(*e.UNSTAMPED, steps), now)


def _decide_input(d: Decision, report: e.Report | e.InputSetAside, now: datetime, subject: Any) -> None:
    position = d.state.position
    d.actor = report.actor
    d.now = now
    d.cause = None
    try:
        _REPORTS[type(report)](d, report)
        if d.firings:
            _fire_commands(d)
    except Exception as error:
        _raise_failure(d, position, subject, error)
    if d.steps or d.queues or d.ahead or d.runs:
        _run_cascade(d)


def _raise_failure(d: Decision, position: int, subject: c.Command | e.Report | Step, error: Exception) -> NoReturn:
    """Passes on a refusal that left the state as it was, and takes most other errors for faults in the rules."""
    is_refusal = isinstance(error, Refused) and d.cause is None and d.state.position == position
    if is_refusal or isinstance(error, _PASSING_ERRORS):
        raise error
    raise RulesFailed(position, subject, error) from error


def _run_cascade(d: Decision) -> None:
    """Works through the consequences: every step, and only then a start. What exceeds a slice is left in the log."""
    state = d.state
    ahead = d.ahead
    steps = d.steps
    due_runs = d.runs
    due_queues = d.queues
    is_behind = bool(state.backlog)
    cause = d.cause
    d.actor = e.ENGINE
    step: Step
    take: Callable[[Decision, Any], None]
    steps_left = STEPS_PER_SLICE
    while steps_left > 0:
        steps_left -= 1
        if ahead:
            step = ahead.popleft()
            take = _STEPS[type(step)]
            if type(step) is Reopen:  # It is a slice's worth of work by itself.
                steps_left = 0
        elif is_behind:
            break
        elif steps:
            step = steps.popleft()
            take = _STEPS[type(step)]
        elif due_runs:
            _queue_due_runs(d)
            continue
        elif due_queues:
            name = next(iter(due_queues))
            step = Dispatch(due_queues.pop(name), name)
            take = _start_next
        else:
            return
        position = state.position
        d.cause = step.cause
        try:
            if d.faults and (fault := d.faults.get(position)) and fault.subject == step:
                set_aside.step_set_aside(d, step, fault)
            else:
                take(d, step)
            if d.firings:
                steps_left -= _fire_commands(d)
        except Exception as error:
            _raise_failure(d, position, step, error)
    _defer(d, cause)


def _fire_commands(d: Decision) -> int:
    """Carries out each fired command before the next is resolved, and counts them. Loop protection bounds that."""
    count = 0
    cause = d.cause
    while d.firings:
        for step in d.firings.popleft():
            d.cause = step.cause
            _execute(d, step)
            count += 1
    d.cause = cause
    return count


def _queue_due_runs(d: Decision) -> None:
    d.steps.extend(Advance(cause, id) for id, cause in d.runs.items())
    d.runs.clear()


def _defer(d: Decision, cause: int | None) -> None:
    # Only a backlog is continued, so an empty one gets a step that leads on to the next rank.
    if not (d.ahead or d.steps or d.state.backlog):
        _queue_due_runs(d)
        if d.queues and not d.steps:
            name = next(iter(d.queues))
            d.steps.append(Dispatch(d.queues[name], name))
    if d.ahead or d.steps or d.runs or d.queues:
        d.cause = cause or d.state.position
        d.emit(
            e.CascadeDeferred,
            steps=tuple(map(store_step, d.steps)),
            ahead=tuple(map(store_step, d.ahead)),
            runs=dict(d.runs),
            queues=dict(d.queues),
        )
        d.drop_consequences()


def _continue(d: Decision, report: e.CascadeContinued) -> None:
    state = d.state
    if 0 < report.steps <= len(state.backlog):
        d.ahead.extend(map(load_step, islice(state.backlog, report.steps)))
        if report.steps == len(state.backlog):
            d.runs.update(state.deferred_runs)
            d.queues.update(state.deferred_queues)
        d.admit(report)


def _start_next(d: Decision, step: Any) -> None:
    queues.start_next(d, step.queue)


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
    if (d.ahead or d.state.backlog) and sliced_reruns.needs_whole_rerun(d, command):
        sliced_reruns.make_rest_of_rerun(d)
    try:
        check(command, DEFAULT_LIMITS)
        if source.scope:
            require_within_scope(d, command, source)
        _COMMANDS[type(command)](d, command)
    except Refused as refusal:
        triggers.alert_refused(d, command, source, refusal)
    d.actor, d.source = e.ENGINE, None


_COMMANDS: dict[type, Callable[[Decision, Any], int | None]] = {
    c.RaiseEvent: events.raise_event,
    c.ClearEvent: events.clear_event,
    c.WithdrawEvent: events.withdraw,
    c.ReleaseEvent: repeated_files.release_files,
    c.SubmitJob: submits.submit,
    **dict.fromkeys(c.JobAction.__subclasses__(), actions.act_on_job),
    c.BuildWorkflow: builds.build,
    c.HoldWorkflow: workflows.set_hold,
    c.ReleaseWorkflow: workflows.set_hold,
    c.CancelWorkflow: workflows.cancel,
    **dict.fromkeys(c.QueueAction.__subclasses__(), queues.set_hold),
    **dict.fromkeys(c.ScheduleAction.__subclasses__(), schedules.act_on_schedule),
    c.BackfillSchedule: backfills.start_backfill,
    c.CancelBackfill: backfills.cancel_backfill,
    c.SetResourceCapacity: semaphores.set_capacity,
    **dict.fromkeys(c.AgentAction.__subclasses__(), agents.set_hold),
    **dict.fromkeys(c.CalendarAction.__subclasses__(), calendar_dates.change_holidays),
    c.PauseEngine: clock.pause,
    c.ResumeEngine: clock.resume,
    c.AcknowledgeAlert: alerts.acknowledge,
    c.SetProperty: properties.set_property,
    c.IncrementProperty: properties.increment_property,
    c.DeleteProperty: properties.delete_property,
    c.Message: alerts.post_message,
    c.Notify: alerts.send_notification,
}

_REPORTS: dict[type, Callable[[Decision, Any], None]] = {
    **dict.fromkeys(
        (e.EngineStarted, e.EngineStopping, e.EngineStopped, e.CommandRefused, e.AccessChanged), Decision.admit
    ),
    e.LogCopied: Decision.admit,
    e.EventsErased: Decision.admit,
    e.EngineRecovered: clock.recovered,
    e.LogRestored: clock.restored,
    e.ClockJumped: clock.clock_jumped,
    e.TimerFired: clock.timer_fired,
    e.DefinitionsApplied: applying.apply,
    e.DefinitionsConfirmed: applying.confirm,
    e.CascadeContinued: _continue,
    e.InputSetAside: set_aside.input_set_aside,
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
    Rerun: restarts.rerun,
    Reopen: sliced_reruns.go_on_reopening,
    Promote: lambda d, step: events.promote(d, step.event, step.key),
    HandOut: lambda d, step: waits.hand_out(d, step.event, step.key),
    AutoSubmit: lambda d, step: auto_submit.submit_next(d, step.owner, step.key),
    ResumePostponed: lambda d, step: auto_submit.resume_postponed(d, step.workflow, step.date),
    Dispatch: lambda d, step: d.dispatch(step.queue),
    Execute: _execute,
}
