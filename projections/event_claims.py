"""Which job or run holds which event, and which events still owe a job or run.

Each fact is kept on both sides, so that no rule has to search:

| Fact                      | On the event's `Occurrence` | On the other side           |
| A waiter has taken it     | `takers`                    | `waiter.taken`, with a copy |
| A definition has a claim  | `claims`                    | the wait's `clears`         |
| It owes a definition      | `owed`                      | `state.auto_submits`        |

Taking an event settles what it owes the taker's definition. An occurrence stays in memory while it is Raised, owes
something or can still expire. A change in what a waiter holds also moves it in the indexes of `waiters.py`.
"""

from collections import deque

from latchlog.engine.model import entries as e
from latchlog.engine.model.records import Job, Run, TakenEvent
from latchlog.engine.model.statuses import EVENT_WAIT
from latchlog.projections.events import forget_if_finished
from latchlog.projections.file_dates import compare_with_taken
from latchlog.projections.folds import fold
from latchlog.projections.state import Occurrence, State
from latchlog.projections.waiters import clears, discard, index_keys, reindex


def as_taken(occurrence: Occurrence) -> TakenEvent:
    return TakenEvent(occurrence.id, occurrence.event, occurrence.key or None, occurrence.comment, occurrence.data)


@fold(e.EventOwed)
def _owed(state: State, entry: e.EventOwed) -> None:
    state.note_named(entry.event, entry.position)
    occurrence = state.occurrences[entry.id]
    occurrence.owed += (entry.owner,)
    by_key = state.auto_submits.setdefault(entry.owner, {}).setdefault(entry.event, {})
    by_key.setdefault(occurrence.key, deque()).append(entry.id)


@fold(e.DebtEnded)
def _debt_ended(state: State, entry: e.DebtEnded) -> None:
    state.events[entry.event].last_position = entry.position
    _end_auto_submit(state, state.occurrences[entry.id], entry.owner)


@fold(e.SubmitPostponed)
def _postponed(state: State, entry: e.SubmitPostponed) -> None:
    state.events[entry.event].last_position = entry.position
    state.occurrences[entry.id].postponed += (entry.owner,)


@fold(e.EventTaken)
def _taken(state: State, entry: e.EventTaken) -> None:
    status = state.events[entry.event]
    status.last_position = entry.position
    waiter = state.record(entry.waiter)
    waiter.positions.append(entry.position)
    if entry.donor is None:
        taken = as_taken(state.occurrences[entry.id])
    else:
        taken = _release_event(state, state.record(entry.donor), entry)
    keys = index_keys(state, waiter) if waiter.gate is EVENT_WAIT else None
    waiter.taken[entry.event] = taken
    if status.first_files and taken.key:
        compare_with_taken(status, taken)
    if entry.replaces is not None and entry.replaces in state.occurrences:
        state.occurrences[entry.replaces].takers.pop(waiter.id, None)
    if keys:
        reindex(state, waiter, keys)
    occurrence = state.occurrences.get(entry.id)
    if occurrence is None:
        return
    occurrence.takers[waiter.id] = None
    for wait in waiter.spec.wait:
        if wait.clears and wait.event == entry.event:
            occurrence.claims += (waiter.owner,)
    if waiter.owner in occurrence.owed:
        _end_auto_submit(state, occurrence, waiter.owner)


@fold(e.EventReturned)
def _returned(state: State, entry: e.EventReturned) -> None:
    state.events[entry.event].last_position = entry.position
    _release_event(state, state.record(entry.waiter), entry)


@fold(e.WaitWaived)
def _waived(state: State, entry: e.WaitWaived) -> None:
    state.note_named(entry.event, entry.position)
    waiter = state.record(entry.waiter)
    waiter.positions.append(entry.position)
    _excuse(state, waiter, entry.event)


@fold(e.WaitKeyResolved)
def _key_resolved(state: State, entry: e.WaitKeyResolved) -> None:
    state.note_named(entry.event, entry.position)
    waiter = state.record(entry.waiter)
    waiter.positions.append(entry.position)
    keys = index_keys(state, waiter)
    waiter.wait_keys = (waiter.wait_keys or {}) | {entry.event: entry.key}
    reindex(state, waiter, keys)


@fold(e.ConditionEvaluated)
def _evaluated(state: State, entry: e.ConditionEvaluated) -> None:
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
    keys = index_keys(state, waiter)
    waiter.excused += (event,)
    reindex(state, waiter, keys)


def _release_event(state: State, waiter: Job | Run, entry: e.EventTaken | e.EventReturned) -> TakenEvent:
    waiter.positions.append(entry.position)
    keys = index_keys(state, waiter)
    taken = waiter.taken.pop(entry.event)
    # Its condition held, or was passed over because the event submitted it: either way it is settled.
    if entry.event not in waiter.checked:
        waiter.checked += (entry.event,)
    reindex(state, waiter, keys)
    occurrence = state.occurrences.get(entry.id)
    if occurrence is not None:
        del occurrence.takers[waiter.id]
        if clears(waiter, entry.event):
            index = occurrence.claims.index(waiter.owner)
            occurrence.claims = occurrence.claims[:index] + occurrence.claims[index + 1 :]
    return taken


def _end_auto_submit(state: State, occurrence: Occurrence, owner: str) -> None:
    occurrence.owed = () if len(occurrence.owed) == 1 else tuple(each for each in occurrence.owed if each != owner)
    by_event = state.auto_submits[owner]
    ids = by_event[occurrence.event][occurrence.key]
    if ids[-1] == occurrence.id:
        ids.pop()
    else:
        ids.remove(occurrence.id)
    if not ids:
        discard(by_event, occurrence.event, occurrence.key)
        if not by_event:
            del state.auto_submits[owner]
    if occurrence.cleared:
        forget_if_finished(state, occurrence)
