"""Raising, clearing, promoting, withdrawing and expiring events."""

from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from latchlog.engine.model.command_checks import check_key
from latchlog.engine.model.commands import ClearEvent, Command, RaiseEvent, WithdrawEvent
from latchlog.engine.model.entries import (
    ENGINE,
    DebtEnded,
    EventCleared,
    EventQueued,
    EventRaised,
    EventReturned,
    EventsWithdrawn,
    FileArrived,
    FilesForgotten,
)
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.limits import DEFAULT_LIMITS
from latchlog.engine.model.naming import event_label, label, reference_to
from latchlog.engine.model.owners import definition_of
from latchlog.engine.model.records import NO_KEY, Job, Origin, Run, Source
from latchlog.engine.model.steps import Advance, AutoSubmit, Promote
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.alerting.expected_events import note_arrival
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.repeated_files import count_file, count_promoted, end_repeat, review_held
from latchlog.engine.rules.events.waits import events_to_clear, finish_handing_out, is_handing_out, offer_event
from latchlog.engine.rules.firing.loops import step_from
from latchlog.engine.rules.firing.triggers import alert_refused, fire_all, plain_text, source_of
from latchlog.engine.rules.text.scope import Scope, scope_of
from latchlog.engine.rules.time.date_keys import date_in, stored_key
from latchlog.engine.rules.time.days import business_date
from latchlog.projections.clock_changes import on_present_clock
from latchlog.projections.event_claims import as_taken
from latchlog.projections.events import index_of
from latchlog.projections.state import EventStatus, Occurrence, State
from latchlog.projections.waiters import lacking

STALLED = "queue_stalled"


def raise_event(d: Decision, command: RaiseEvent, is_file: bool = False) -> int:
    state = d.state
    name = command.event
    key = command.key
    comment = command.comment
    status = state.events.get(name)
    queue = NO_KEY
    if status is None or key is not None or status.spec.keyed:
        status = _queue_of(state, command)
        queue = key = stored_key(state.definitions, name, key or NO_KEY)
    spec = status.spec
    if spec.require_raise_comment:
        _require_comment(d, command, "raise")
    defaulted = False
    if spec.raise_comment is not None and comment is None:
        comment = spec.raise_comment
        defaulted = True
    id = state.position + 1
    behind = queue in status.raised or queue in status.pending
    origin = None if d.source is None else d.source.origin
    kind = EventQueued if behind else EventRaised
    # Raises and clears give their fields by position, since keywords would slow the hottest paths.
    d.record(kind(id, d.now, d.actor, d.cause, name, key, comment, command.data, origin, command.request_id, defaulted))
    if spec.expected is not None:
        d.cause = id
        note_arrival(d, name, spec.expected, key)
    if is_file:
        d.cause = id
        count_file(d, command, id)
    if not behind:
        d.cause = id
        offer_event(d, status, status.raised[queue])
    elif status.automatic:
        d.cause = id
        _alert_if_blocking(d, status, queue)
    return id


def clear_event(d: Decision, command: ClearEvent) -> int:
    name = command.event
    key = command.key
    comment = command.comment
    status = _queue_of(d.state, command)
    key = key and stored_key(d.state.definitions, name, key)
    occurrence = status.raised.get(key or NO_KEY)
    by_id = command.id is not None
    if by_id and (occurrence is None or occurrence.id != command.id):
        instead = "it is NotRaised" if occurrence is None else f"that is {occurrence.id}"
        raise Refused("conflict", f"{command.id} is not the Raised event of {event_label(name, key)}; {instead}")
    if occurrence is None:
        if key is not None:
            check_key(key, DEFAULT_LIMITS)  # That may be the better reason.
        raise Refused("not_allowed", f"{event_label(name, key)} is NotRaised, so there is nothing to clear")
    spec = status.spec
    if spec.require_clear_comment:
        _require_comment(d, command, "clear")
    if defaulted := comment is None and spec.clear_comment is not None:
        comment = spec.clear_comment
    data, request_id = command.data, command.request_id
    if status.waiters and is_handing_out(d, occurrence):
        d.accept(as_logged(d.state, command))
        request_id = None  # It is remembered with the command.
        finish_handing_out(d, occurrence)
    position = d.state.position + 1
    id = occurrence.id
    d.record(
        EventCleared(
            position, d.now, d.actor, d.cause, name, id, key, comment, data, request_id, defaulted, None, False, by_id
        )
    )
    d.cause = position
    if d.source is None:
        for owner in occurrence.owed:
            d.emit(DebtEnded, name, id, owner=owner, reason="cleared")
    if spec.on_clear or d.state.alerted or status.held:
        _after_clearing(d, occurrence, d.origin())
        if d.source is None:
            end_repeat(d, name, key)
    if status.pending:
        promote(d, name, occurrence.key)
    return id


def clear_taken(d: Decision, waiter: Job | Run) -> None:
    """Clears the events it took under waits that clear, all of them before any successor is Raised."""
    state = d.state
    cause = d.cause
    cleared = []
    for occurrence, wait in events_to_clear(d, waiter):
        status = state.events[occurrence.event]
        spec = status.spec
        if status.waiters:
            finish_handing_out(d, occurrence)
        comment = wait.clear_comment or spec.clear_comment
        if wait.clear_comment is not None:
            with suppress(Refused):
                comment = plain_text(wait.clear_comment, scope_of(state, d.now, waiter, as_taken(occurrence)), [])
        actor = reference_to(waiter)
        d.cause = position = state.position + 1
        name, key = occurrence.event, occurrence.key or None
        d.record(EventCleared(position, d.now, actor, cause, name, occurrence.id, key, comment, waiter=waiter.id))
        if spec.on_clear or state.alerted:
            _after_clearing(d, occurrence, source_of(waiter).origin)
        if status.pending:
            cleared.append((position, occurrence))
    for position, occurrence in cleared:
        d.cause = position
        promote(d, occurrence.event, occurrence.key)
    d.cause = cause


def give_up(d: Decision, waiter: Job | Run, occurrence: Occurrence) -> None:
    """Clears an event that the waiter has claimed and will not use, so that it can take the next in its place."""
    name, key = occurrence.event, occurrence.key
    cause = d.cause
    finish_handing_out(d, occurrence)
    actor = reference_to(waiter)
    comment = "given up for the next"
    d.cause = position = d.state.position + 1
    d.record(EventCleared(position, d.now, actor, cause, name, occurrence.id, key or None, comment, waiter=waiter.id))
    _after_clearing(d, occurrence, source_of(waiter).origin)
    promote(d, name, key)
    d.cause = cause


def promote(d: Decision, name: str, key: str, as_of: datetime | None = None) -> None:
    """Raises the next Pending event, unless it has expired by now or, if given, by `as_of`."""
    state = d.state
    status = state.events.get(name)
    if status is None or key in status.raised or key not in status.pending:
        return
    head = status.pending[key][0]
    lifetime = status.spec.expire_after
    now = as_of or d.now
    is_too_old = lifetime is not None and on_present_clock(state, head.queued_at, head.id) + lifetime <= now
    if is_too_old and not state.expiry_suspended:
        d.emit(EventCleared, name, head.id, key=key or None, expired=True)
        _alert_expired(d, name, key, head.id, "while still Pending")
        review_held(d, name)
        d.steps.append(Promote(d.because, name, key))
        return
    position = state.position + 1
    d.record(
        EventRaised(
            position, d.now, ENGINE, d.cause, name, key or None, head.comment, head.data, head.origin, id=head.id
        )
    )
    d.cause = position
    occurrence = status.raised[key]
    if key and head.actor == "file":
        count_promoted(d, status, occurrence)
    offer_event(d, status, occurrence)
    if occurrence.declined:
        _alert_if_blocking(d, status, key)


def withdraw(d: Decision, command: WithdrawEvent) -> None:
    if (command.id is None) is (command.event is None):
        raise Refused("invalid", "give either the id of a Pending event, or an event's name to withdraw them all")
    if command.event is None:
        queues = [find_pending(d.state, command.id or 0)]
    else:
        name = command.event
        status = d.state.events.get(name)
        if status is None:
            raise unknown("event", name, d.state.events)
        keys = status.pending if command.key is None else [stored_key(d.state.definitions, name, command.key)]
        queues = [(name, key) for key in keys if key in status.pending]
        if not queues:
            raise Refused("not_allowed", f"{event_label(name, command.key)} has no Pending events")
    d.accept(command)
    for name, key in queues:
        status = d.state.events[name]
        count = 1 if command.id else len(status.pending[key])
        d.act(EventsWithdrawn, name, key=key or None, id=command.id, count=count)
        end_repeat(d, name, key)
        review_held(d, name)
        if key not in status.pending and key in status.raised:
            resolve(d, f"event:{status.raised[key].id}", STALLED)


def expire(d: Decision, occurrence: Occurrence, due: datetime) -> None:
    name = occurrence.event
    id = occurrence.id
    harm = []
    finish_handing_out(d, occurrence)
    if not occurrence.takers and not occurrence.cleared:
        harm.append("untaken")
    for owner in occurrence.owed:
        d.emit(DebtEnded, name, id, owner=owner, reason="expired")
        d.steps.append(AutoSubmit(d.because, owner, occurrence.key))
        harm.append(f"before it submitted {definition_of(owner)}")
    losers = [waiter for taker in occurrence.takers if (waiter := d.state.waiter(taker)) and lacking(waiter)]
    for waiter in losers:
        d.emit(EventReturned, name, id, waiter=waiter.id, reason="expired")
        d.steps.append(Advance(d.because, waiter.id))
    if losers:
        names = ", ".join(label(waiter) for waiter in losers[:5])
        harm.append(f"and is lost to {names}{' and others' * (len(losers) > 5)}, for want of another event")
    if harm:
        _alert_expired(d, name, occurrence.key, id, ", ".join(harm))
    if not occurrence.cleared:
        d.cause = d.emit(EventCleared, name, id, key=occurrence.key or None, expired=True).position
        _after_clearing(d, occurrence, Origin(d.because))
        # After an outage the next event may have been valid for a while, for a missed time that is still to fire.
        promote(d, name, occurrence.key, as_of=None if d.state.ready else due)


def file_arrived(d: Decision, report: FileArrived) -> None:
    if d.state.files.get(report.event, {}).get(report.source) == report.signature:
        return
    d.admit(report)
    command = RaiseEvent(report.event, report.key, report.data, comment=report.comment)
    d.actor, d.source = "file", Source("file", Origin(d.because))
    try:
        raise_event(d, command, is_file=True)
    except Refused as refusal:  # The definitions changed while the file was on its way.
        alert_refused(d, command, Source(f"file {report.data.get('path')}", d.source.origin), refusal)
    d.source = None


def files_forgotten(d: Decision, report: FilesForgotten) -> None:
    if not d.state.files.get(report.event, {}).keys().isdisjoint(report.sources):
        d.admit(report)


def as_logged(state: State, command: Command) -> Command:
    """The command as its entry has it: a raise or a clear is logged with its key in the stored form."""
    if isinstance(command, RaiseEvent | ClearEvent) and command.key:
        return replace(command, key=stored_key(state.definitions, command.event, command.key))
    return command


def _queue_of(state: State, command: RaiseEvent | ClearEvent) -> EventStatus:
    status = state.events.get(command.event)
    if status is None:
        raise unknown("event", command.event, state.events)
    if status.spec.keyed and not command.key:
        raise Refused("invalid", f"{command.event} is keyed, so give a key")
    if command.key is not None and not status.spec.keyed:
        raise Refused("invalid", f"{command.event} is not keyed, so it takes no key")
    return status


def _require_comment(d: Decision, command: RaiseEvent | ClearEvent, verb: str) -> None:
    if d.source is None and not (command.comment or "").strip():
        raise Refused("invalid", f"a comment is required to {verb} {command.event}")


def _after_clearing(d: Decision, occurrence: Occurrence, origin: Origin) -> None:
    resolve(d, f"event:{occurrence.id}")
    review_held(d, occurrence.event)
    spec = d.state.events[occurrence.event].spec
    if spec.on_clear:
        day = date_in(occurrence.key) or origin.date
        scope = Scope(
            d.state,
            d.now,
            day or business_date(d.state.definitions, d.now),
            event=as_taken(occurrence),
            globs=spec.scope,
        )
        source = Source(f"event:{occurrence.event}", step_from(origin, day), scope=spec.scope)
        fire_all(d, "on_clear", spec.on_clear, scope, source)


def find_pending(state: State, id: int) -> tuple[str, str]:
    for name, status in state.events.items():
        key = status.pending_keys.get(id, NO_KEY)
        pending = status.pending.get(key)
        if pending and pending[0].id <= id <= pending[-1].id and pending[index_of(pending, id)].id == id:
            return name, key
    if id in state.occurrences and not state.occurrences[id].cleared:
        raise Refused("not_allowed", f"event {id} is Raised; clear it instead")
    raise Refused("not_found", f"there is no Pending event {id}")


def _alert_if_blocking(d: Decision, status: EventStatus, key: str) -> None:
    head = status.raised.get(key)
    if head is not None and head.declined and not head.claims and not head.owed and key in status.pending:
        text = (
            f"events are Pending behind {event_label(head.event, key)} ({head.id}), which submitted no job to clear it "
            "because the wait's condition did not hold; clear it to let them through"
        )
        alert(d, STALLED, f"event:{head.id}", text, about=f"events.{head.event}")


def _alert_expired(d: Decision, name: str, key: str, id: int, harm: str) -> None:
    # One alert a minute for each definition, however many of its events expire together.
    text = f"{event_label(name, key)} ({id}) expired {harm}"
    alert(d, "event_expired", f"expiry:{name}:{d.now:%Y-%m-%dT%H:%M}", text, about=f"events.{name}")
