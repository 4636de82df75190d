"""Which job or run holds which event, and which events still owe a job."""

from collections import deque

from latchlog.engine.model.entries import (
    ConditionEvaluated,
    DebtEnded,
    EventOwed,
    EventReturned,
    EventTaken,
    SubmitPostponed,
    WaitWaived,
)
from latchlog.engine.model.records import Job, Run, TakenEvent
from latchlog.engine.model.statuses import EVENT_WAIT
from latchlog.projections.events import forget_if_spent
from latchlog.projections.folds import fold
from latchlog.projections.state import Occurrence, State
from latchlog.projections.waiters import change_places, clears, discard, places_of


def as_taken(occurrence: Occurrence) -> TakenEvent:
    return TakenEvent(occurrence.id, occurrence.event, occurrence.key or None, occurrence.comment, occurrence.data)


@fold(EventOwed)
def _owed(state: State, entry: EventOwed) -> None:
    state.note_named(entry.event, entry.position)
    occurrence = state.occurrences[entry.id]
    occurrence.owed += (entry.owner,)
    by_key = state.debts.setdefault(entry.owner, {}).setdefault(entry.event, {})
    by_key.setdefault(occurrence.key, deque()).append(entry.id)


@fold(DebtEnded)
def _debt_ended(state: State, entry: DebtEnded) -> None:
    state.events[entry.event].last_position = entry.position
    _end_debt(state, state.occurrences[entry.id], entry.owner)


@fold(SubmitPostponed)
def _postponed(state: State, entry: SubmitPostponed) -> None:
    state.events[entry.event].last_position = entry.position
    state.occurrences[entry.id].postponed += (entry.owner,)


@fold(EventTaken)
def _taken(state: State, entry: EventTaken) -> None:
    state.events[entry.event].last_position = entry.position
    waiter = state.record(entry.waiter)
    waiter.positions.append(entry.position)
    if entry.donor is None:
        taken = as_taken(state.occurrences[entry.id])
    else:
        taken = _give_up(state, state.record(entry.donor), entry)
    places = places_of(state, waiter) if waiter.gate is EVENT_WAIT else None
    waiter.taken[entry.event] = taken
    if places:
        change_places(state, waiter, places)
    occurrence = state.occurrences.get(entry.id)
    if occurrence is None:
        return
    occurrence.takers[waiter.id] = None
    for wait in waiter.spec.wait:
        if wait.clears and wait.event == entry.event:
            occurrence.claims += (waiter.owner,)
    if waiter.owner in occurrence.owed:
        _end_debt(state, occurrence, waiter.owner)


@fold(EventReturned)
def _returned(state: State, entry: EventReturned) -> None:
    state.events[entry.event].last_position = entry.position
    _give_up(state, state.record(entry.waiter), entry)


@fold(WaitWaived)
def _waived(state: State, entry: WaitWaived) -> None:
    state.note_named(entry.event, entry.position)
    waiter = state.record(entry.waiter)
    waiter.positions.append(entry.position)
    _excuse(state, waiter, entry.event)


@fold(ConditionEvaluated)
def _evaluated(state: State, entry: ConditionEvaluated) -> None:
    if entry.event is not None:
        state.note_named(entry.event, entry.position)
    if entry.waiter is not None:
        waiter = state.record(entry.waiter)
        waiter.positions.append(entry.position)
        if entry.purpose == "wait" and entry.event is not None and entry.result is not None:
            waiter.checked += (entry.event,)
            if not entry.result:
                _excuse(state, waiter, entry.event)
    elif entry.id is not None and entry.owner is not None and not entry.result:
        occurrence = state.occurrences[entry.id]
        occurrence.declined |= state.events[occurrence.event].automatic[entry.owner].clears


def _excuse(state: State, waiter: Job | Run, event: str) -> None:
    places = places_of(state, waiter)
    waiter.excused += (event,)
    change_places(state, waiter, places)


def _give_up(state: State, waiter: Job | Run, entry: EventTaken | EventReturned) -> TakenEvent:
    waiter.positions.append(entry.position)
    places = places_of(state, waiter)
    taken = waiter.taken.pop(entry.event)
    # Its condition held, or was passed over because the event submitted it: either way it is settled.
    if entry.event not in waiter.checked:
        waiter.checked += (entry.event,)
    change_places(state, waiter, places)
    occurrence = state.occurrences.get(entry.id)
    if occurrence is not None:
        del occurrence.takers[waiter.id]
        if clears(waiter, entry.event):
            index = occurrence.claims.index(waiter.owner)
            occurrence.claims = occurrence.claims[:index] + occurrence.claims[index + 1 :]
    return taken


def _end_debt(state: State, occurrence: Occurrence, owner: str) -> None:
    occurrence.owed = () if len(occurrence.owed) == 1 else tuple(each for each in occurrence.owed if each != owner)
    by_event = state.debts[owner]
    line = by_event[occurrence.event][occurrence.key]
    if line[-1] == occurrence.id:
        line.pop()
    else:
        line.remove(occurrence.id)
    if not line:
        discard(by_event, occurrence.event, occurrence.key)
        if not by_event:
            del state.debts[owner]
    if occurrence.cleared:
        forget_if_spent(state, occurrence)
