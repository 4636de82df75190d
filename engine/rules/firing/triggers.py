"""Firing commands: triggers, `raise` lists, `on_clear` and `on_completion`.

A rule only notes what is to be fired, in `Decision.firings`, and `decide` fires it as soon as that rule is done. Each
list is a generator, so that a command's condition and tokens are worked out once the one before it has been carried
out. They see properties and events as they are by then, but the job as it was when it set them off.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeVar, cast

from msgspec.structs import replace

from latchlog.engine.model.commands import ClearEvent, Command, RaiseEvent
from latchlog.engine.model.definitions import Trigger
from latchlog.engine.model.entries import CommandRefused, ConditionEvaluated, TriggerFired
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.owners import about_owner
from latchlog.engine.model.records import Job, Run, Source
from latchlog.engine.model.statuses import FAILED, FINISHED_OK
from latchlog.engine.model.steps import Execute
from latchlog.engine.rules.alerting.alerts import alert
from latchlog.engine.rules.alerting.counted_alerts import add_cause, end_cause
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.firing.conditions import check
from latchlog.engine.rules.firing.loops import step_from
from latchlog.engine.rules.text.comparisons import compare
from latchlog.engine.rules.text.results import read_result
from latchlog.engine.rules.text.scope import Scope, scope_of
from latchlog.engine.rules.text.tokens import MOST_RESOLVED_CHARACTERS, TOKEN, expand, results_in

Kind = Literal["trigger", "raise", "on_clear", "on_completion"]
Waiter = TypeVar("Waiter", bound=Job | Run)
UNRESOLVED = "unresolved_token"

_BLANK_MEANS_THE_FIRER = ("job", "workflow")


def source_of(waiter: Job | Run) -> Source:
    origin = step_from(waiter.origin, waiter.date)
    if isinstance(waiter, Job):
        actor = f"job:{waiter.id}"
        return Source(
            actor,
            origin,
            job=waiter.id,
            definition=waiter.definition,
            run=waiter.run,
            workflow=waiter.workflow,
            scope=waiter.spec.scope,
        )
    return Source(f"run:{waiter.id}", origin, run=waiter.id, workflow=waiter.definition, scope=waiter.spec.scope)


def fire_triggers(d: Decision, job: Job, occasion: str) -> None:
    """Fires those of a job's triggers that a status, or an overrun, sets off."""
    is_exit = occasion is FINISHED_OK or occasion is FAILED
    due = []
    for number, trigger in enumerate(job.spec.triggers, 1):
        is_its_occasion = is_exit if trigger.status is None else trigger.status == occasion
        if is_its_occasion and trigger.frequency in (None, job.frequency):
            due.append((number, trigger))
    if due:
        d.firings.append(_triggers(d, due, scope_of(d.state, d.now, replace(job), finished=d.finished), d.cause))


def fire_raises(d: Decision, waiter: Job | Run, statuses: tuple[str | None, ...]) -> None:
    """Raises the events listed for one of the statuses. No status stands for success."""
    if due := [number for number, item in enumerate(waiter.spec.raises, 1) if item.status in statuses]:
        d.firings.append(_raises(d, due, scope_of(d.state, d.now, replace(waiter), finished=d.finished), d.cause))


def fire_all(d: Decision, kind: Kind, commands: Iterable[Command], scope: Scope, source: Source) -> None:
    d.firings.append(_commands(d, kind, commands, scope, source, d.cause))


def _triggers(d: Decision, due: list[tuple[int, Trigger]], scope: Scope, cause: int | None) -> Iterator[Execute]:
    job = scope.job
    assert job is not None
    for number, trigger in due:
        d.cause = cause
        if trigger.status is not None or _is_exit_met(d, job, trigger, number, scope):
            yield from _fire(d, "trigger", number, trigger.command, scope, source_of(job))


def _raises(d: Decision, due: list[int], scope: Scope, cause: int | None) -> Iterator[Execute]:
    waiter = scope.job or scope.run
    assert waiter is not None
    for number in due:
        d.cause = cause
        item = waiter.spec.raises[number - 1]
        if number in _latest(d, waiter).raised:
            continue
        if item.when is not None or item.window is not None:
            outcome = check(d, "raise", scope, item.when, item.window, event=item.event)
            if outcome.error is not None:
                text = f"{alert_label(waiter)} did not raise {item.event}: {outcome.error}"
                alert(
                    d, "condition_failed", f"raise:{waiter.definition}:{number}", text, about=about_owner(waiter.owner)
                )
            if not outcome.result:
                continue
        command = RaiseEvent(item.event, data=item.data, comment=item.comment)
        yield from _fire(d, "raise", number, command, scope, source_of(waiter))


def _commands(
    d: Decision, kind: Kind, commands: Iterable[Command], scope: Scope, source: Source, cause: int | None
) -> Iterator[Execute]:
    for number, command in enumerate(commands, 1):
        d.cause = cause
        yield from _fire(d, kind, number, command, scope, source)


def _is_superseded(d: Decision, waiter: Job | Run) -> bool:
    """Whether a job has been restarted since this copy of it was made."""
    return isinstance(waiter, Job) and cast(Job, d.state.record(waiter.id)).attempt != waiter.attempt


def _latest(d: Decision, waiter: Waiter) -> Waiter:
    """The record that knows best what the copy's attempt has fired."""
    return waiter if _is_superseded(d, waiter) else cast(Waiter, d.state.record(waiter.id))


def _fire(d: Decision, kind: Kind, number: int, command: Command, scope: Scope, source: Source) -> Iterator[Execute]:
    """Logs the command with its tokens resolved, and yields it unless that is refused."""
    unresolved: list[str] = []
    waiter = scope.job or scope.run
    try:
        command = _filled_in(command, scope, unresolved)
    except Refused as refusal:
        alert_refused(d, command, source, refusal)
        return
    entry = d.emit(
        TriggerFired,
        kind,
        number,
        command,
        origin=source.origin,
        waiter=waiter.id if waiter else None,
        unresolved=tuple(unresolved),
        superseded=waiter is not None and _is_superseded(d, waiter),
    )
    if unresolved or d.state.alerted:
        _alert_unresolved(d, entry, scope)
    yield Execute(entry.position, command, source)


def _filled_in(command: Command, scope: Scope, unresolved: list[str]) -> Command:
    """The command with its tokens resolved, and the firer's key where it needs one."""
    changes: dict[str, Any] = {"request_id": None}
    for name in command.__struct_fields__:
        if not (written := getattr(command, name)):
            if name in ("key", "date"):
                changes[name] = None
        elif name != "request_id":
            changes[name] = _resolved(written, scope, unresolved, is_data=name == "data")
            if changes[name] == "" and name in _BLANK_MEANS_THE_FIRER:
                raise Refused("invalid", f"the {name} {written[:80]!r} resolves to nothing")
    if changes.get("event") in scope.state.private_events and (
        getattr(command, "data", None) is not None or changes.get("comment", command.comment) != command.comment
    ):
        raise Refused("not_allowed", f"{changes['event']} is private, so rules can't give it data or tokens")
    if isinstance(command, RaiseEvent | ClearEvent) and not command.key:
        status = scope.state.events.get(changes.get("event", ""))
        holder = scope.job or scope.run or scope.event
        changes["key"] = holder.key if holder and status is not None and status.spec.keyed else None
    return replace(command, **changes)


def _alert_unresolved(d: Decision, fired: TriggerFired, scope: Scope) -> None:
    """Counts a command that was fired with a token left as written, until it is next fired with none."""
    if scope.job is not None:
        about = f"jobs.{scope.job.definition}"
    elif scope.run is not None:
        about = f"workflows.{scope.run.definition}"
    else:
        about = f"events.{scope.event and scope.event.event}"
    cause = f"{fired.kind} {fired.number}"
    if fired.unresolved:
        tokens = ", ".join(dict.fromkeys(fired.unresolved))
        text = f"{cause} of {about.partition('.')[2]} fired {fired.command.type} with no value for {tokens}"
        add_cause(d, UNRESOLVED, about, cause, text)
    else:
        end_cause(d, UNRESOLVED, about, cause)


def alert_refused(d: Decision, command: Command, source: Source, refusal: Refused) -> None:
    d.act(CommandRefused, refusal.reason, message=str(refusal), command=command)
    name = source.definition or source.workflow
    firer = f"{name} ({source.actor})" if name else source.actor
    if (job := d.state.jobs.get(source.job or 0)) is not None and job.item is not None:
        firer = alert_label(job)
    text = f"{command.type}, fired by {firer}, was refused: {refusal}"
    alert(d, "command_refused", f"{command.type}:{name or source.actor}", text, about=_about_firer(source))


def _about_firer(source: Source) -> str | None:
    if source.definition is not None:
        return f"jobs.{source.definition}"
    if source.workflow is not None:
        return f"workflows.{source.workflow}"
    kind, _, name = source.actor.partition(":")
    return f"events.{name}" if kind == "event" else None


def plain_text(text: str, scope: Scope, unresolved: list[str]) -> str:
    """Resolves the tokens in text that will be logged, where no secret may go."""
    if "[[" not in text:
        return text
    expansion = expand(text, scope)
    if not isinstance(expansion.text, str):
        raise Refused("invalid", f"{text!r} names a secret, which only a task or a target may use")
    if len(expansion.text) > MOST_RESOLVED_CHARACTERS:
        raise Refused("too_large", f"{text!r} resolves to over {MOST_RESOLVED_CHARACTERS:,} characters")
    unresolved += expansion.unresolved
    return expansion.text


def _resolved(value: Any, scope: Scope, unresolved: list[str], *, is_data: bool) -> Any:
    if isinstance(value, str):
        text = plain_text(value, scope, unresolved)
        # In data, a result that stands alone stays the number, list or object that it is.
        if is_data and text != value and TOKEN.fullmatch(value) and (read := next(results_in(value), None)):
            return read_result(scope, *read)
        return text
    if isinstance(value, tuple | list):
        return type(value)(_resolved(item, scope, unresolved, is_data=is_data) for item in value)
    if isinstance(value, dict):
        return {key: _resolved(item, scope, unresolved, is_data=is_data) for key, item in value.items()}
    return value


def _is_exit_met(d: Decision, job: Job, trigger: Trigger, number: int, scope: Scope) -> bool:
    # Marking a finished job ends it again, but with the exit that has already fired this.
    if number in _latest(d, job).triggered:
        return False
    if (wanted := trigger.exit_description) is not None:
        text = f"description {wanted.operator} {wanted.value!r}" + ("" if wanted.end is None else f" to {wanted.end!r}")
        result, values = compare(job.description, wanted), {"description": job.description}
        d.emit(ConditionEvaluated, "trigger", result, waiter=job.id, expression=text, values=values)
        return result
    outcome = check(d, "trigger", scope, trigger.expression)
    if outcome.error is not None:
        text = f"trigger {number} of {alert_label(job)} did not fire: {outcome.error}"
        alert(d, "condition_failed", f"trigger:{job.definition}:{number}", text, about=about_owner(job.owner))
    return bool(outcome.result)
