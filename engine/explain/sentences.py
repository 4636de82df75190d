"""Entries in words."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

from latchlog.engine.model import entries as e
from latchlog.engine.model.commands import BaseCommand
from latchlog.engine.model.naming import event_label
from latchlog.engine.model.owners import definition_of
from latchlog.engine.model.private import is_encrypted
from latchlog.engine.model.projects import DEFAULT_PROJECT

MOST_VALUE_CHARACTERS = 200
_COMMON = ("type", *e.BaseEntry.__struct_fields__)

# What tells programs apart but says nothing to a reader. The entry itself still has it.
_UNSPOKEN = (
    *("request_id", "if_attempt", "if_status", "token_scope"),
    *("origin", "incarnation", "fingerprint", "node", "process"),
)

# Names a job or run by its id.
Label = Callable[[int], str]


def sentence(entry: e.BaseEntry, label: Label = "job {}".format) -> str:
    if (wording := _WORDINGS.get(type(entry))) is not None:
        return wording(entry, label)
    what = entry.type.replace(".", " ").replace("_", " ")
    return f"{what}{_by(entry)}{_details(entry, _COMMON)}"


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"


def _value(value: object) -> str:
    if is_encrypted(value):  # It is kept whole, to be decrypted for the reader.
        return str(value)
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= MOST_VALUE_CHARACTERS else text[:MOST_VALUE_CHARACTERS] + "…"


def _details(struct: object, but: tuple[str, ...]) -> str:
    """The fields that hold something, as in ` (job 12, attempt 2, retry)`."""
    given = {name: value for name, value in _set_fields(struct).items() if name not in (*but, *_UNSPOKEN)}
    details = ", ".join(_detail(name.replace("_", " "), value) for name, value in given.items())
    return f" ({details})" if details else ""


def _set_fields(struct: object) -> dict[str, Any]:
    stored = msgspec.to_builtins(struct, builtin_types=(datetime,))
    return {name: value for name, value in stored.items() if value is not None}


def _detail(name: str, value: object) -> str:
    if isinstance(value, bool):
        return name if value else f"not {name}"
    if isinstance(value, datetime):
        return f"{name} {moment(value.astimezone(UTC))}"
    is_one_word = isinstance(value, str) and value.isprintable() and len(value.split()) == 1
    return f"{name} {str(value)[:MOST_VALUE_CHARACTERS] if is_one_word and not is_encrypted(value) else _value(value)}"


def _to_project(project: str) -> str:
    return "" if project == DEFAULT_PROJECT else f" to the project {project}"


def _by(entry: e.BaseEntry) -> str:
    return {e.ENGINE: "", "file": " by a file rule"}.get(entry.actor, f" by {entry.actor}")


def _saying(comment: str | None) -> str:
    return f': "{comment}"' if comment else ""


def _command(command: BaseCommand) -> str:
    return f"{command.type}{_details(command, ('type', 'comment'))}{_saying(command.comment)}"


def _entered(entry: e.EventEntered, label: Label) -> str:
    if isinstance(entry, e.EventRaised) and entry.id is not None:
        return f"{event_label(entry.event, entry.key, entry.id)} reached the head of its queue and became Raised"
    behind = ", Pending behind others" if isinstance(entry, e.EventQueued) else ""
    data = "" if entry.data is None else f", with data {_value(entry.data)}"
    event = event_label(entry.event, entry.key, entry.position)
    return f"{event} was raised{_by(entry)}{behind}{data}{_saying(entry.comment)}"


def _cleared(entry: e.EventCleared, label: Label) -> str:
    by = _by(entry) if entry.waiter is None else f" by {label(entry.waiter)}"
    ending = "expired" if entry.expired else f"was cleared{by}"
    return f"{event_label(entry.event, entry.key, entry.id)} {ending}{_saying(entry.comment)}"


def _evaluated(entry: e.ConditionEvaluated, label: Label) -> str:
    purpose = {
        "wait": f"for waiting on {entry.event}",
        "submit": f"for submitting {definition_of(entry.owner or '')}",
        "raise": f"for raising {entry.event}",
        "trigger": "of a trigger",
    }[entry.purpose]
    condition = " and ".join(filter(None, (entry.expression, entry.window)))
    result = f"could not be evaluated ({entry.error})" if entry.result is None else f"was {_value(entry.result)}"
    values = ", ".join(f"{name} = {_value(value)}" for name, value in entry.values.items())
    return f"the condition {purpose}, `{condition}`, {result}" + (f", with {values}" if values else "")


def _submitted(entry: e.JobSubmitted, label: Label) -> str:
    details = [f"for {entry.date}"]
    details += [f"requested for {moment(entry.requested)}"] * (entry.requested != entry.time)
    details += [f"under the frequency {entry.frequency}"] * (entry.frequency is not None)
    details += [f"with {_value(entry.parameters)}"] * bool(entry.parameters) + ["on hold"] * entry.held
    return f"{entry.definition} ({entry.position}) was submitted{_by(entry)} {', '.join(details)}"


def _status_changed(entry: e.JobStatusChanged, label: Label) -> str:
    # A rejection's description only repeats who gave it and why.
    description = None if entry.reason == "rejected" else entry.description
    details = [entry.reason, None if entry.exit_code is None else f"exit code {entry.exit_code}"]
    details += [description] * (description != str(entry.exit_code))
    detail = f" ({', '.join(filter(None, details))})" if any(details) else ""
    change = f"was made {entry.status}{_by(entry)}" if _by(entry) else f"became {entry.status}"
    return f"{entry.definition} ({entry.job}) {change}{detail}{_saying(entry.comment)}"


def _fired(entry: e.TriggerFired, label: Label) -> str:
    source = "" if entry.waiter is None else f" of {label(entry.waiter)}"
    return f"{entry.kind} {entry.number}{source} fired {_command(entry.command)}"


def _schedule_fired(entry: e.ScheduleFired, label: Label) -> str:
    if entry.scheduled is None:
        return f"the schedule {entry.schedule} was triggered{_by(entry)}"
    upcoming = "" if entry.next is None else f", and is next due at {moment(entry.next)}"
    return f"the schedule {entry.schedule} fired for {moment(entry.scheduled)}{upcoming}"


def _taken(entry: e.EventTaken, label: Label) -> str:
    donor = "" if entry.donor is None else f" from the younger {label(entry.donor)}"
    replaced = "" if entry.replaces is None else f" in place of {entry.replaces}"
    return f"{label(entry.waiter)} took {entry.event} ({entry.id}){donor}{replaced}"


def _task_ended(entry: e.TaskEnded, label: Label) -> str:
    outcome = f"exit code {entry.exit_code}" if entry.exit_code is not None else entry.error or "an unknown outcome"
    but = f", but {entry.error}" if entry.error and entry.exit_code is not None else ""
    result = "" if entry.result is None else f" and the result {_value(entry.result)}"
    return f"the task {entry.task} of {label(entry.job)} ended with {outcome}{but}{result}"


def _hold(entry: e.JobHoldChanged | e.RunHoldChanged | e.QueueHoldChanged) -> str:
    if entry.held:
        return f"held{_by(entry)}" + (f" until {moment(entry.until)}" if entry.until else "")
    return f"released{_by(entry) or ', as its hold had run out'}"


def _set_aside(entry: e.InputSetAside | e.StepSetAside, label: Label) -> str:
    if isinstance(entry, e.StepSetAside):
        what = f"The step {entry.step.step}"
    else:
        what = f"The input {(entry.command or entry.report or entry).type}{_by(entry)}"
    return f"{what} was set aside, since the rules failed on it with {entry.error}"


_WORDINGS: dict[type, Callable[[Any, Label], str]] = {
    e.InputSetAside: _set_aside,
    e.StepSetAside: _set_aside,
    e.EventRaised: _entered,
    e.EventQueued: _entered,
    e.EventCleared: _cleared,
    e.EventTaken: _taken,
    e.ConditionEvaluated: _evaluated,
    e.JobSubmitted: _submitted,
    e.JobStatusChanged: _status_changed,
    e.TriggerFired: _fired,
    e.ScheduleFired: _schedule_fired,
    e.ScheduleOverlapped: lambda x, label: (
        f"that time of the schedule {x.schedule} was "
        + (
            f"merged into {label(x.waiter)}, which was still Queued"
            if x.outcome == "merged"
            else f"skipped, as {label(x.waiter)} was still active"
        )
    ),
    e.JobBlocked: lambda x, label: (
        f"{label(x.job)} began to wait for its turn at the {', '.join(x.semaphores).replace(':', ' ')}"
    ),
    e.CalendarChanged: lambda x, _: (
        f"the calendar {x.calendar} {'gained' if x.added else 'lost'} the holiday"
        f"{'s' * (len(x.added or x.removed) > 1)} {', '.join(map(str, x.added or x.removed))}{_by(x)}"
    ),
    e.ResourceCapacityChanged: lambda x, _: f"the capacity of {x.resource} was set to {x.capacity:,}{_by(x)}",
    e.BackfillStarted: lambda x, _: f"a backfill of {x.schedule} from {x.dates[0]} to {x.dates[-1]} was begun{_by(x)}",
    e.BackfillAdvanced: lambda x, _: (
        f"the backfill of {x.schedule} came to {x.date}" + ", which needed nothing" * (x.waiter is None)
    ),
    e.BackfillEnded: lambda x, _: f"the backfill of {x.schedule} was {x.status}{_by(x)}",
    e.JobUnblocked: lambda x, label: f"the turn of {label(x.job)} came",
    e.TaskEnded: _task_ended,
    e.CommandAccepted: lambda x, _: f"{x.actor} sent {_command(x.command)}",
    e.DefinitionsApplied: lambda x, _: f"definitions were applied{_to_project(x.project)}{_by(x)}{_saying(x.comment)}",
    e.FileArrived: lambda x, _: f"the file {x.data.get('path', x.source)} arrived for {x.event}",
    e.EventsWithdrawn: lambda x, _: f"{x.count:,} Pending of {event_label(x.event, x.key, x.id)} withdrawn{_by(x)}",
    e.EventOwed: lambda x, _: f"{x.event} ({x.id}) was due to submit {definition_of(x.owner)}",
    e.SubmitPostponed: lambda x, _: f"the submit of {definition_of(x.owner)} was put off: {x.reason}",
    e.DebtEnded: lambda x, _: (
        f"{x.event} ({x.id}) will not submit {definition_of(x.owner)}: "
        + ("its automatic wait was removed" if x.reason == "undefined" else f"it was {x.reason} first")
    ),
    e.EventReturned: lambda x, label: (
        f"{label(x.waiter)} gave back {x.event} ({x.id}), "
        + ("which had expired" if x.reason == "expired" else "having ended before it started")
    ),
    e.WaitKeyResolved: lambda x, label: f"the wait of {label(x.waiter)} for {x.event} took the key {x.key}",
    e.WaitWaived: lambda x, label: f"the wait of {label(x.waiter)} for {x.event} was waived{_by(x)}",
    e.JobHoldChanged: lambda x, label: f"{label(x.job)} was {_hold(x)}",
    e.JobPriorityChanged: lambda x, label: f"{label(x.job)} was given the priority {x.priority}{_by(x)}",
    e.AgentHoldChanged: lambda x, _: f"the agent {x.agent} was {'held' if x.held else 'released'}{_by(x)}",
    e.JobKillRequested: lambda x, label: f"{label(x.job)} was told to stop{_by(x)}",
    e.JobAssigned: lambda x, label: f"{label(x.job)} was given to the agent {x.agent}",
    e.DeadlinePostponed: lambda x, label: f"the {x.kind} deadline of {label(x.job)} waited for its agent's word",
    e.AgentConnected: lambda x, _: f"the agent {x.agent} connected from {x.machine}" + " with a new home" * x.new_home,
    e.AgentCaughtUp: lambda x, _: f"the agent {x.agent} had reported all that happened meanwhile",
    e.AgentSilent: lambda x, _: f"the agent {x.agent} fell silent",
    e.PhaseStatusChanged: lambda x, label: (
        f"the phase {x.phase} of {label(x.job)} became {x.status}" + (f" ({x.reason})" if x.reason else "")
    ),
    e.TaskStarted: lambda x, label: f"the task {x.task} of {label(x.job)} started at {moment(x.at)}",
    e.JobTimedOut: lambda x, label: f"{label(x.job)} reached its timeout",
    e.JobOverran: lambda x, label: f"{label(x.job)} ran past its max_run_time",
    e.JobRecalled: lambda x, _: f"{x.record.definition} ({x.job}) was recalled as {x.record.status}",
    e.JobRedefined: lambda x, label: (
        f"{label(x.job)} took the definition now in force, applied at position {x.applied}"
        + (f", with {_value(x.parameters)}" if x.parameters else "")
    ),
    e.PredecessorsAdded: lambda x, label: (
        f"{label(x.job)} came to wait for {label(x.after[0].job)}"
        + (f" and {len(x.after) - 1:,} more" if len(x.after) > 1 else "")
        + ", new in its run"
    ),
    e.ParametersResolved: lambda x, label: f"{label(x.job)} got the parameters {_value(x.parameters)}",
    e.ParametersReset: lambda x, label: f"{label(x.job)} will work out {', '.join(x.names)} anew",
    e.ItemAssigned: lambda x, label: (
        f"{label(x.job)} "
        + ("lost its item, which left the list" if x.item is None else f"got the item {_value(x.item)}")
    ),
    e.RunFannedOut: lambda x, label: f"{x.member} fanned out over {x.count:,} items from {label(x.source)}",
    e.RunReopened: lambda x, _: f"the run of {x.record.definition} ({x.run}) was reopened{_by(x)}",
    e.TaskRequested: lambda x, label: (
        f"the task {x.task} of {label(x.job)} was launched{_details(x, (*_COMMON, *e.TaskEntry.__struct_fields__))}"
    ),
    e.RunBuilt: lambda x, _: f"the run of {x.workflow} ({x.position}) was built{_by(x)} for {x.date}",
    e.RunHoldChanged: lambda x, _: f"run {x.run} was {_hold(x)}",
    e.RunFailed: lambda x, label: f"run {x.run} had its first unhandled failure, {label(x.job)}",
    e.RunClosed: lambda x, _: f"the run of {x.workflow} ({x.run}) was {x.status}{_by(x)}",
    e.BuildPostponed: lambda x, _: f"{_command(x.command)} was put off until run {x.run} closed",
    e.TimerFired: lambda x, _: f"the {x.kind} timer of {x.subject} came due at {moment(x.due)}",
    e.ApprovalRequired: lambda x, label: (
        f"{label(x.job)} needed approval" + (f", but not from {', '.join(x.requesters)}" if x.requesters else "")
    ),
    e.JobApproved: lambda x, label: f"{label(x.job)} was approved{_by(x)}{_saying(x.comment)}",
    e.RiskChanged: lambda x, label: (
        f"{label(x.waiter)} was {'at risk' if x.at_risk else 'no longer at risk'}: "
        f"due at {moment(x.due)}, and expected to end at {moment(x.expected_end)}"
    ),
    e.FileCounted: lambda x, _: f"{x.event} had its first file for {x.date}",
    e.FileHeld: lambda x, _: f"{event_label(x.event, None, x.id)} was held, as one of several files for {x.date}",
    e.FileReleased: lambda x, _: f"{event_label(x.event, None, x.id)} was released for jobs to take{_by(x)}",
    e.ExpectedEventCame: lambda x, _: f"{x.event} had come for {x.date}",
    e.AlertCauseAdded: lambda x, _: f"alert {x.id} gained a cause: {x.text}",
    e.AlertCauseEnded: lambda x, _: f"{x.item} was no longer a cause of alert {x.id}",
    e.AlertsAnnounced: lambda x, _: (
        (f"one message was to tell of {x.count:,} new" if x.count else "messages were put off")
        + f" for {x.topic.replace(',', ' of ')}"
    ),
    e.AlertRaised: lambda x, _: f"an alert was raised: {x.text}",
    e.AlertClosed: lambda x, _: f"alert {x.id} was " + (f"acknowledged{_by(x)}" if x.acknowledged else "resolved"),
    e.EngineStarted: lambda x, _: f"the engine started on {x.machine}",
    e.CommandRefused: lambda x, _: (
        f"{_command(x.command) if x.command else 'a request'} from {x.actor} was refused: {x.message}"
    ),
    e.LogCopied: lambda x, _: f"the log was {'exported' if x.kind == 'export' else 'backed up'}{_by(x)}",
    e.EventsErased: lambda x, _: f"{event_label(x.event, x.key)} was erased{_by(x)}{_saying(x.comment)}",
    e.AccessChanged: lambda x, _: f"the token {x.token} was {x.action}{_by(x)}" + f" as {x.role}" * bool(x.role),
    e.CascadeDeferred: lambda x, _: f"{len(x.ahead) + len(x.steps):,} steps were put off, to let other inputs in",
    e.JobRestarted: lambda x, label: (
        f"{label(x.job)} was {'retried' if x.retry else 'restarted'} as attempt {x.attempt}"
    ),
    e.QueueHoldChanged: lambda x, _: f"the queue {x.queue} was {_hold(x)}",
    e.ScheduleDeclined: lambda x, _: f"the schedule {x.schedule} made nothing, as nothing was due on {x.date}",
    e.MessagePosted: lambda x, _: f"a message was posted{_by(x)}{_saying(x.text)}",
}
