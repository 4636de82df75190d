"""The event gate: how jobs and runs, together called waiters, take events.

A waiter needs one event for each of its waits, or for each `any` of them. It meets an event in one of two ways: the
event becomes Raised while it waits (`offer_event`), or it reaches the gate while the event is Raised
(`take_available`). What it takes stays taken, even if someone else then clears the event.

A wait that clears *claims* the event for its definition: only the oldest waiter of that definition gets it, and clears
it on starting. If that waiter ends unstarted, the event passes to the next. Any number may take an event unclaimed.

Two waiters that each hold half of a set would wait for ever. So one that holds part of a set takes the rest from
younger waiters of its definition and key, and one that comes to wait wakes the oldest that needs what it holds.
For a like reason, a waiter claims no unkeyed event while it lacks a keyed one: another key may be ready to go.
Nobody takes an event that is held as a repeated file (`repeated_files.py`).

An event with very many waiters is handed to `TAKERS_PER_STEP` at a time, so that the engine answers in between.
Whatever ends the event meanwhile first hands it to the rest, so all who were waiting when it was Raised get it.
"""

from latchlog.engine.model.definitions import JobDefinition, Wait
from latchlog.engine.model.entries import ENGINE, EventOwed, EventReturned, EventTaken, WaitKeyResolved
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import alert_label, event_label
from latchlog.engine.model.owners import about_owner, definition_of, is_workflow
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.steps import Advance, AutoSubmit, HandOut
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.alerting.held_files import alert_held
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.wait_keys import has_key_to_resolve, resolved_key
from latchlog.engine.rules.firing.conditions import check
from latchlog.engine.rules.parameters import resolved, with_tokens
from latchlog.engine.rules.text.scope import Scope, scope_of
from latchlog.engine.rules.time.date_keys import date_of_event
from latchlog.projections.event_claims import as_taken
from latchlog.projections.state import EventStatus, Occurrence
from latchlog.projections.waiters import (
    EVERYONE,
    clears,
    has_alternative,
    key_for,
    lacking,
    pairing_key,
    partial_key,
    wanted,
)

RETURNED = "event_returned"
# Few enough that a slice leaves little to write to the log and read back.
TAKERS_PER_STEP = 100


def offer_event(d: Decision, status: EventStatus, occurrence: Occurrence) -> None:
    """Hands a newly Raised event to its waiters, and queues an auto-submit for each definition that had none."""
    served = _distribute(d, status, occurrence) if status.waiters else ()
    for owner, wait in status.automatic.items():
        if owner not in served and (wait.when is None or _submit_condition_holds(d, occurrence, owner, wait)):
            position = d.state.position + 1
            d.record(EventOwed(position, d.now, ENGINE, d.cause, occurrence.event, occurrence.id, owner))
            d.steps.append(AutoSubmit(position, owner, occurrence.key))


def offer_released(d: Decision, status: EventStatus, occurrence: Occurrence) -> None:
    """Hands a Raised event that was held to those who have been waiting for it."""
    _distribute(d, status, occurrence)


def is_handing_out(d: Decision, occurrence: Occurrence) -> bool:
    """Whether it is Raised, and some whose waits don't clear have yet to be given it."""
    status = d.state.events[occurrence.event]
    is_offered = not occurrence.cleared and occurrence.id not in status.held
    return is_offered and EVERYONE in status.waiters.get(occurrence.key, ())


def hand_out(d: Decision, name: str, key: str) -> None:
    """Gives the Raised event to the next of its waiters."""
    status = d.state.events.get(name)
    if status is not None and (occurrence := status.raised.get(key)) and is_handing_out(d, occurrence):
        _hand_to(d, occurrence, status.waiters[key][EVERYONE].oldest(TAKERS_PER_STEP))


def finish_handing_out(d: Decision, occurrence: Occurrence) -> None:
    if is_handing_out(d, occurrence):
        _hand_to(d, occurrence, list(d.state.events[occurrence.event].waiters[occurrence.key][EVERYONE]))


def retry_auto_submits(d: Decision, owner: str) -> None:
    keys = {key: None for by_key in d.state.auto_submits.get(owner, {}).values() for key in by_key}
    d.steps.extend(AutoSubmit(d.because, owner, key) for key in keys)


def check_conditions(d: Decision, waiter: Job | Run) -> str | None:
    """Settles which of its waits apply, and their keys, once. Returns the error of one that has no result."""
    for wait in lacking(waiter):
        if (wait.when is not None or wait.window is not None) and wait.event not in waiter.checked:
            outcome = check(d, "wait", scope_of(d.state, d.now, waiter), wait.when, wait.window, event=wait.event)
            if outcome.error is not None:
                return f"the condition on the wait for {wait.event} failed: {outcome.error}"
    for wait in waiter.spec.wait:
        if wait.key is not None and has_key_to_resolve(waiter, wait):
            try:
                key = resolved_key(scope_of(d.state, d.now, waiter, finished=d.finished), wait)
            except Refused as refusal:
                return f"the wait for {wait.event} has no usable key: {refusal}"
            d.emit(WaitKeyResolved, wait.event, waiter.id, key)
    return None


def take_available(d: Decision, waiter: Job | Run, *, starting: bool = False) -> bool:
    """Takes the events that a waiter needs and may have, and says whether it now has them all.

    One that is `starting` whatever it lacks takes its unkeyed events even without the keyed ones.
    """
    waits = lacking(waiter) if starting else wanted(d.state, waiter)
    for wait in waits:
        id = None if wait.group is not None and has_alternative(waiter, wait) else _available(d, waiter, wait)
        if id is not None:
            take(d, waiter, wait.event, id)
    if not lacking(waiter):
        return True
    if waiter.taken:
        _take_from_younger(d, waiter, [wait for wait in waits if wait.event not in waiter.taken])
        if any(wait not in waits for wait in wanted(d.state, waiter)):  # It now has its keyed events.
            return take_available(d, waiter)
    return not lacking(waiter)


def take(d: Decision, waiter: Job | Run, event: str, id: int) -> None:
    d.record(EventTaken(d.state.position + 1, d.now, ENGINE, d.cause, event, id, waiter.id))
    if d.state.alerted and clears(waiter, event):
        resolve(d, f"event:{id}", RETURNED)


def yield_to_older(d: Decision, waiter: Job | Run) -> None:
    """Wakes an older waiter that holds the rest of a set, so that it takes what this one holds."""
    for event in waiter.taken:
        older = d.state.partial_waiters.get(partial_key(waiter.owner, event, pairing_key(d.state, waiter, event)))
        if older and older.first < waiter.id:
            # It looks again afterwards, since that one may be served by another.
            d.steps += Advance(d.because, older.first), Advance(d.because, waiter.id)
            return


def return_events(d: Decision, waiter: Job | Run, ending: str) -> None:
    """Passes on the events that a waiter claimed but ended without clearing. They stay Raised, for another to take."""
    for occurrence, _ in events_to_clear(d, waiter):
        d.emit(EventReturned, occurrence.event, occurrence.id, waiter=waiter.id, reason="not_started")
        status = d.state.events[occurrence.event]
        if waiter.owner not in _distribute(d, status, occurrence):
            is_held = occurrence.id in status.held
            way_on = "restart the job and then release the event" if is_held else "restart or submit the job"
            text = (
                f"{alert_label(waiter)} was {ending} before it started, so {occurrence.event} "
                f"({occurrence.id}) is still Raised; {way_on}, or clear the event"
            )
            alert(d, RETURNED, f"event:{occurrence.id}", text, about=about_owner(waiter.owner))


def events_to_clear(d: Decision, waiter: Job | Run) -> list[tuple[Occurrence, Wait]]:
    """The very events it took under a wait that clears, if they are still Raised."""
    found = []
    for wait in waiter.spec.wait:
        if wait.clears and (taken := waiter.taken.get(wait.event)) is not None:
            occurrence = d.state.occurrences.get(taken.id)
            if occurrence is not None and not occurrence.cleared:
                found.append((occurrence, wait))
    return found


def _distribute(d: Decision, status: EventStatus, occurrence: Occurrence) -> set[str]:
    """Gives the event to everyone waiting for it, but to only the oldest of a definition that clears."""
    if occurrence.id in status.held:
        return set()
    takers: list[int] = []
    for owner, ids in status.waiters.get(occurrence.key, {}).items():
        if owner == EVERYONE:
            takers += ids.oldest(TAKERS_PER_STEP)
        elif owner not in occurrence.claims:
            takers.append(ids.first)
    served = {d.state.record(id).owner for id in takers}
    _hand_to(d, occurrence, sorted(takers))
    if status.automatic and is_handing_out(d, occurrence):
        rest = status.waiters[occurrence.key][EVERYONE]
        served.update(
            owner
            for owner in status.automatic
            if any(rest.first_after(id - 1) == id for id in d.state.owned.get(owner, ()))
        )
    return served


def _hand_to(d: Decision, occurrence: Occurrence, takers: list[int]) -> None:
    for id in takers:
        entry = d.emit(EventTaken, occurrence.event, occurrence.id, id)
        d.steps.append(Advance(entry.position, id))
    if len(takers) >= TAKERS_PER_STEP and is_handing_out(d, occurrence):
        d.steps.append(HandOut(d.because, occurrence.event, occurrence.key))


def _available(d: Decision, waiter: Job | Run, wait: Wait) -> int | None:
    state = d.state
    key = key_for(state, waiter, wait.event)
    if waiter.owner in state.auto_submits and (owed := state.auto_submits[waiter.owner].get(wait.event, {}).get(key)):
        return owed[0]
    status = state.events[wait.event]
    occurrence = status.raised.get(key)
    if occurrence is None or (wait.clears and waiter.owner in occurrence.claims):
        return None
    if occurrence.id in status.held:
        if not occurrence.claims:  # Its alert may have been acknowledged and forgotten.
            held = event_label(wait.event, None, occurrence.id)
            alert_held(d, wait.event, occurrence.id, f"{alert_label(waiter)} waits for {held}, a file that is held")
        return None
    return occurrence.id


def _take_from_younger(d: Decision, waiter: Job | Run, missing: list[Wait]) -> None:
    for wait in missing:
        if has_alternative(waiter, wait):
            continue
        key = pairing_key(d.state, waiter, wait.event)
        holders = d.state.partial_holders.get(partial_key(waiter.owner, wait.event, key))
        if holders and (id := holders.first_after(waiter.id)):
            donor = d.state.record(id)
            entry = d.emit(EventTaken, wait.event, donor.taken[wait.event].id, waiter=waiter.id, donor=donor.id)
            d.steps.append(Advance(entry.position, donor.id))


def _submit_condition_holds(d: Decision, occurrence: Occurrence, owner: str, wait: Wait) -> bool:
    definitions = d.state.definitions
    name = definition_of(owner)
    spec = definitions.workflows[name] if is_workflow(owner) else definitions.jobs[name]
    parameters = {}
    if isinstance(spec, JobDefinition):
        for parameter, default in spec.parameters.items():
            if default is not None:
                parameters[parameter] = default
    day = date_of_event(definitions, occurrence, d.now)
    event = as_taken(occurrence)
    scope = Scope(d.state, d.now, day, parameters, event=event, owner=owner, calendar=spec.calendar, globs=spec.scope)
    if unresolved := with_tokens(parameters):
        parameters |= resolved(scope, parameters, unresolved)
    outcome = check(d, "submit", scope, wait.when, event=occurrence.event, owner=owner)
    if outcome.error is not None:
        text = f"{occurrence.event} ({occurrence.id}) did not submit {name}: {outcome.error}"
        alert(d, "condition_failed", f"submit:{owner}:{occurrence.event}", text, about=about_owner(owner))
    return bool(outcome.result)
