"""Definition status and pending queues: which event of each queue is Raised, and which wait behind it."""

from bisect import bisect_left
from collections import deque
from datetime import timedelta

from latchlog.engine.model import entries as e
from latchlog.engine.model.records import NO_KEY
from latchlog.projections.clock_changes import on_present_clock
from latchlog.projections.file_dates import count_for_taker, forget_file
from latchlog.projections.folds import fold
from latchlog.projections.requests import remember, remember_clear
from latchlog.projections.state import EventStatus, Occurrence, PendingEvent, State
from latchlog.projections.waiters import lacking

STALLED_AFTER = timedelta(hours=1)


def queue_name(event: str, key: str) -> str:
    return f"{event},{key}"


@fold(e.EventQueued)
def _queued(state: State, entry: e.EventQueued) -> None:
    status = state.events[entry.event]
    status.last_position = position = entry.position
    state.live_events += 1
    key = entry.key or NO_KEY
    pending = status.pending.get(key)
    if pending is None:
        pending = status.pending[key] = deque()
        if status.automatic:
            state.timers.set("stall", queue_name(entry.event, key), entry.time + STALLED_AFTER)
    pending.append(PendingEvent(position, entry.time, entry.actor, entry.comment, entry.data, entry.origin))
    if key:
        status.pending_keys[position] = key
    if entry.request_id is not None:
        remember(state, entry, entry.request_id, position, None)


@fold(e.EventRaised)
def _raised(state: State, entry: e.EventRaised) -> None:
    status = state.events[entry.event]
    status.last_position = entry.position
    key = entry.key or NO_KEY
    if entry.id is None:
        state.live_events += 1
        id = entry.position
        queued_at = entry.time
        actor = entry.actor
        if entry.request_id is not None:
            remember(state, entry, entry.request_id, id, None)
    else:
        head = status.pending[key].popleft()
        id = head.id
        if key:
            del status.pending_keys[id]
        queued_at = head.queued_at
        actor = head.actor
        if not _drop_if_empty(state, status, entry.event, key) and status.automatic:
            name = queue_name(entry.event, key)
            if not state.timers.is_set("stall", name):
                state.timers.set("stall", name, entry.time + STALLED_AFTER)
    status.raised[key] = state.occurrences[id] = Occurrence(
        id, entry.event, key, queued_at, entry.time, actor, entry.comment, entry.data, entry.origin
    )
    if status.spec.expire_after is not None:
        state.timers.set("expiry", id, on_present_clock(state, queued_at, id) + status.spec.expire_after)


@fold(e.EventCleared)
def _cleared(state: State, entry: e.EventCleared) -> None:
    status = state.events[entry.event]
    status.last_position = entry.position
    state.live_events -= 1
    key = entry.key or NO_KEY
    occurrence = status.raised.pop(key, None)
    if status.first_files or status.held:
        forget_file(status, entry.id, was_taken=occurrence is not None and bool(occurrence.takers))
        if entry.waiter is not None and not key:
            count_for_taker(status, entry.id, state.record(entry.waiter))
    if occurrence is None:  # It expired while Pending.
        status.pending_keys.pop(status.pending[key].popleft().id, None)
        _drop_if_empty(state, status, entry.event, key)
        return
    occurrence.cleared = True
    if status.spec.expire_after is not None:
        if not occurrence.owed and not _is_part_of_a_set(state, occurrence):
            state.timers.cancel("expiry", occurrence.id)
        forget_if_finished(state, occurrence)
    elif not occurrence.owed:
        del state.occurrences[occurrence.id]
    if entry.waiter is not None:
        state.record(entry.waiter).positions.append(entry.position)
    if entry.request_id is not None:
        remember_clear(state, entry, entry.request_id)


@fold(e.EventsWithdrawn)
def _withdrawn(state: State, entry: e.EventsWithdrawn) -> None:
    status = state.events[entry.event]
    status.last_position = entry.position
    state.live_events -= entry.count
    key = entry.key or NO_KEY
    pending = status.pending[key]
    if status.first_files or status.held:
        for id in [event.id for event in pending] if entry.id is None else [entry.id]:
            forget_file(status, id, was_taken=False)
    if entry.id is None:
        for event in pending if key else ():
            del status.pending_keys[event.id]
        pending.clear()
    else:
        status.pending_keys.pop(entry.id, None)
        del pending[index_of(pending, entry.id)]
    _drop_if_empty(state, status, entry.event, key)


@fold(e.FileArrived)
def _file_arrived(state: State, entry: e.FileArrived) -> None:
    state.note_named(entry.event, entry.position)
    state.files.setdefault(entry.event, {})[entry.source] = entry.signature


@fold(e.FilesForgotten)
def _files_forgotten(state: State, entry: e.FilesForgotten) -> None:
    state.note_named(entry.event, entry.position)
    known = state.files[entry.event]
    for source in entry.sources:
        known.pop(source, None)
    if not known:
        del state.files[entry.event]


def index_of(pending: deque[PendingEvent], id: int) -> int:
    """Where the event stands in the queue, or would: ids only grow along it."""
    return bisect_left(pending, id, key=lambda event: event.id)


def forget_if_finished(state: State, occurrence: Occurrence) -> None:
    if not occurrence.cleared or occurrence.owed:
        return
    if state.events[occurrence.event].spec.expire_after is None or not state.timers.is_set("expiry", occurrence.id):
        del state.occurrences[occurrence.id]


def arm_expiries(state: State) -> None:
    """Sets every expiry afresh from the definitions in force."""
    for occurrence in list(state.occurrences.values()):
        status = state.events.get(occurrence.event)
        if status is not None and status.spec.expire_after is not None:
            queued_at = on_present_clock(state, occurrence.queued_at, occurrence.id)
            state.timers.set("expiry", occurrence.id, queued_at + status.spec.expire_after)
            continue
        state.timers.cancel("expiry", occurrence.id)
        if occurrence.cleared and not occurrence.owed:
            del state.occurrences[occurrence.id]


def _is_part_of_a_set(state: State, occurrence: Occurrence) -> bool:
    """Whether someone holds it who still lacks another event, and so would lose it at its expiry."""
    return any((waiter := state.waiter(id)) is not None and lacking(waiter) for id in occurrence.takers)


def _drop_if_empty(state: State, status: EventStatus, event: str, key: str) -> bool:
    if status.pending[key]:
        return False
    del status.pending[key]
    if status.automatic:
        state.timers.cancel("stall", queue_name(event, key))
    return True
