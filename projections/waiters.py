"""The indexes over jobs and runs that spare the rules from scanning them."""

from bisect import bisect_left, insort
from typing import TypeVar

from latchlog.engine.model.definitions import Wait
from latchlog.engine.model.records import NO_KEY, Job, Origin, Run
from latchlog.projections.state import State

K = TypeVar("K")
V = TypeVar("V")

# The owner under which waits that don't clear are indexed: every one of them takes the event.
EVERYONE = ""
MOST_ROOTS = 10_000


def job_owner(name: str) -> str:
    return f"job:{name}"


def workflow_owner(name: str) -> str:
    return f"workflow:{name}"


def lacking(waiter: Job | Run) -> list[Wait]:
    return [wait for wait in waiter.spec.wait if wait.event not in waiter.taken and wait.event not in waiter.excused]


def clears(waiter: Job | Run, event: str) -> bool:
    return any(wait.clears and wait.event == event for wait in waiter.spec.wait)


def key_for(state: State, waiter: Job | Run, event: str) -> str:
    return waiter.key if state.events[event].spec.keyed else NO_KEY


def pairing_key(state: State, waiter: Job | Run) -> str:
    """Jobs pair events up within their key, unless none of their events has one."""
    keyed = any(taken.key for taken in waiter.taken.values()) or any(
        state.events[wait.event].spec.keyed for wait in lacking(waiter)
    )
    return waiter.key if keyed else NO_KEY


def holders_key(owner: str, event: str, key: str) -> str:
    return f"{owner},{event},{key}"


def enter_event_wait(state: State, waiter: Job | Run) -> None:
    missing = lacking(waiter)
    for wait in missing:
        groups = state.events[wait.event].waiters.setdefault(key_for(state, waiter, wait.event), {})
        insort(groups.setdefault(waiter.owner if wait.clears else EVERYONE, []), waiter.id)
    if missing and waiter.taken:
        for index, name in _pairings(state, waiter, missing):
            insort(index.setdefault(name, []), waiter.id)


def leave_event_wait(state: State, waiter: Job | Run) -> None:
    missing = lacking(waiter)
    for wait in missing:
        by_key, key = state.events[wait.event].waiters, key_for(state, waiter, wait.event)
        _remove_sorted(by_key[key], waiter.owner if wait.clears else EVERYONE, waiter.id)
        if not by_key[key]:
            del by_key[key]
    if missing and waiter.taken:
        for index, name in _pairings(state, waiter, missing):
            _remove_sorted(index, name, waiter.id)


def set_busy(state: State, waiter: Job | Run, busy: bool) -> None:
    waiter.busy = busy
    counts = state.busy.setdefault(waiter.owner, {})
    count = counts.get(waiter.key, 0) + (1 if busy else -1)
    if count:
        counts[waiter.key] = count
    else:
        discard(state.busy, waiter.owner, waiter.key)


def retire(state: State, waiter: Job | Run) -> None:
    state.jobs.pop(waiter.id, None) or state.runs.pop(waiter.id)
    discard(state.owned, waiter.owner, waiter.id)
    state.retired[waiter.id] = waiter


def count_step(state: State, origin: Origin) -> None:
    """Counts an automatic step. A runaway cause is always among the latest, so only those are kept."""
    counts = state.steps_by_root
    counts[origin.root] = counts.pop(origin.root, 0) + 1
    if len(counts) > MOST_ROOTS:
        state.steps_by_root = dict(list(counts.items())[MOST_ROOTS // 2 :])


def discard(index: dict[str, dict[K, V]], group: str, member: K) -> None:
    members = index[group]
    del members[member]
    if not members:
        del index[group]


def _pairings(state: State, waiter: Job | Run, missing: list[Wait]) -> list[tuple[dict[str, list[int]], str]]:
    key = pairing_key(state, waiter)
    held = [(state.holders, holders_key(waiter.owner, event, key)) for event in waiter.taken]
    return held + [(state.seekers, holders_key(waiter.owner, wait.event, key)) for wait in missing]


def _remove_sorted(index: dict[str, list[int]], group: str, id: int) -> None:
    ids = index[group]
    del ids[bisect_left(ids, id)]
    if not ids:
        del index[group]
