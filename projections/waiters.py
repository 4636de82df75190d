"""The indexes over jobs and runs that spare the rules from scanning them."""

from collections.abc import Sequence
from typing import Literal, TypeVar

from latchlog.engine.model.definitions import Wait
from latchlog.engine.model.records import NO_KEY, Job, Origin, Run
from latchlog.engine.model.statuses import EVENT_WAIT
from latchlog.projections.ordered_ids import OrderedIds
from latchlog.projections.state import State

K = TypeVar("K")
V = TypeVar("V")
# An index, an owner, an event and a key.
IndexKey = tuple[Literal["waiters", "partial_holders", "partial_waiters"], str, str, str]

# The owner under which waits that don't clear are indexed: every one of them takes the event.
EVERYONE = ""
MOST_ROOTS = 10_000
ROOTS_DROPPED = 5_000


def lacking(waiter: Job | Run) -> list[Wait]:
    """The waits for which it has taken no event, and which are not excused or met by another of their `any`."""
    return [
        wait
        for wait in waiter.spec.wait
        if wait.event not in waiter.taken
        and wait.event not in waiter.excused
        and (wait.group is None or not has_alternative(waiter, wait))
    ]


def has_alternative(waiter: Job | Run, wait: Wait) -> bool:
    """Whether it has taken one of the events of the wait's `any`."""
    return wait.group is not None and any(
        other.group == wait.group and other.event in waiter.taken for other in waiter.spec.wait
    )


def needs_of(waiter: Job | Run) -> list[list[Wait]]:
    """The waits that it lacks, with those of one `any` together. It needs one event from each list."""
    needs: dict[int | str, list[Wait]] = {}
    for wait in lacking(waiter):
        needs.setdefault(wait.event if wait.group is None else wait.group, []).append(wait)
    return list(needs.values())


def wanted(state: State, waiter: Job | Run) -> list[Wait]:
    """Those that it lacks and may take now. Until it has its keyed events, it leaves the shared ones to other keys."""
    missing = lacking(waiter)
    if len(missing) > 1 and any(all(state.events[wait.event].spec.keyed for wait in need) for need in needs_of(waiter)):
        return [wait for wait in missing if not _is_shared(state, wait)]
    return missing


def _is_shared(state: State, wait: Wait) -> bool:
    """Whether all keys compete for its events. One that submits is exempt, since each brings its own job."""
    status = state.events.get(wait.event)
    return wait.clears and wait.auto_submit == "never" and status is not None and not status.spec.keyed


def clears(waiter: Job | Run, event: str) -> bool:
    return any(wait.clears and wait.event == event for wait in waiter.spec.wait)


def key_for(state: State, waiter: Job | Run, event: str) -> str:
    if not state.events[event].spec.keyed:
        return NO_KEY
    return waiter.wait_keys.get(event, waiter.key) if waiter.wait_keys else waiter.key


def forget_wait_keys(waiter: Job | Run) -> None:
    """Has the keys of the events that it lacks resolved anew, since what their tokens read may change."""
    waiter.wait_keys = {event: key for event, key in (waiter.wait_keys or {}).items() if event in waiter.taken} or None


def pairing_key(state: State, waiter: Job | Run, event: str) -> str:
    """Jobs pair events up within their key, unless none of their events has one, or all keys share this event."""
    if waiter.wait_keys and event in waiter.wait_keys:
        return waiter.wait_keys[event]
    if any(wait.event == event and _is_shared(state, wait) for wait in waiter.spec.wait):
        return NO_KEY
    keyed = any(taken.key for taken in waiter.taken.values()) or any(
        state.events[wait.event].spec.keyed
        for wait in waiter.spec.wait
        if wait.event not in waiter.taken and wait.event not in waiter.excused and wait.event in state.events
    )
    return waiter.key if keyed else NO_KEY


def partial_key(owner: str, event: str, key: str) -> str:
    return f"{owner},{event},{key}"


def index_keys(state: State, waiter: Job | Run) -> list[IndexKey]:
    """The indexes that a waiter belongs in, which are none unless it is in EventWait."""
    if waiter.gate is not EVENT_WAIT or not (missing := wanted(state, waiter)):
        return []
    keys: list[IndexKey] = [
        ("waiters", waiter.owner if wait.clears else EVERYONE, wait.event, key_for(state, waiter, wait.event))
        for wait in missing
    ]
    if waiter.taken:
        owner = waiter.owner
        keys += [("partial_holders", owner, event, pairing_key(state, waiter, event)) for event in waiter.taken]
        keys += [("partial_waiters", owner, wait.event, pairing_key(state, waiter, wait.event)) for wait in missing]
    return keys


def reindex(state: State, waiter: Job | Run, before: Sequence[IndexKey]) -> None:
    """Brings the indexes up to date after a change to a waiter's gate, or to what it holds or lacks."""
    after = index_keys(state, waiter)
    for index_key in before:
        if index_key not in after:
            index, name = _index_at(state, index_key)
            index[name].remove(waiter.id)
            if not index[name]:
                del index[name]
            kind, _, event, key = index_key
            if not index and kind == "waiters":
                del state.events[event].waiters[key]
    for index_key in after:
        if index_key not in before:
            index, name = _index_at(state, index_key)
            index.setdefault(name, OrderedIds()).add(waiter.id)


def set_busy(state: State, waiter: Job | Run, busy: bool) -> None:
    waiter.busy = busy
    counts = state.busy.setdefault(waiter.owner, {})
    count = counts.get(waiter.key, 0) + (1 if busy else -1)
    if count:
        counts[waiter.key] = count
    else:
        discard(state.busy, waiter.owner, waiter.key)


def retire(state: State, waiter: Job | Run) -> None:
    """Moves a finished job or a closed run out of memory, to be written to the history."""
    if state.jobs.pop(waiter.id, None) is None:
        del state.runs[waiter.id]
    discard(state.owned, waiter.owner, waiter.id)
    state.retired[waiter.id] = waiter


def count_step(state: State, origin: Origin) -> None:
    """Counts an automatic step. A runaway cause is always among the latest, so only those are kept."""
    counts = state.steps_by_root
    counts[origin.root] = counts.pop(origin.root, 0) + 1
    if len(counts) > MOST_ROOTS:
        state.steps_by_root = dict(list(counts.items())[ROOTS_DROPPED:])


def discard(index: dict[str, dict[K, V]], group: str, member: K) -> None:
    """Takes a member out of its group in an index, and drops the group once it is empty."""
    members = index[group]
    del members[member]
    if not members:
        del index[group]


def _index_at(state: State, index_key: IndexKey) -> tuple[dict[str, OrderedIds], str]:
    kind, owner, event, key = index_key
    if kind == "waiters":
        return state.events[event].waiters.setdefault(key, {}), owner
    index = state.partial_holders if kind == "partial_holders" else state.partial_waiters
    return index, partial_key(owner, event, key)
