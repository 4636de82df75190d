"""Restarting a job on an event that came after the one it took, such as a corrected file.

A restart keeps the job's events unless it asks for `new_events`. But a second event for the same business date is
most likely a correction, so where its data differs the operator has to choose.

A job also sees the events that its run took, so those are replaced too, for all that the run starts from then on.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from latchlog.engine.model.definitions import Wait
from latchlog.engine.model.entries import EventTaken
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import event_label, first_few, label
from latchlog.engine.model.records import NO_KEY, Job, Run
from latchlog.engine.model.statuses import ACTIVE, FINISHED
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.lifecycle import clear_taken
from latchlog.engine.rules.events.repeated_files import end_repeat, review_held
from latchlog.engine.rules.parameters import reset_parameters
from latchlog.engine.rules.text.tokens import event_text_token
from latchlog.projections.state import EventStatus, Occurrence, PendingEvent, State

MOST_LOOKED_AT = 100


def check_nothing_was_sent_again(state: State, waiter: Job | Run) -> None:
    """Refuses to go again on an event for whose date another has come, with other data."""
    for wait, newer in _newer_events(state, waiter):
        taken = waiter.taken[wait.event]
        status = state.events[wait.event]
        is_dated = status.spec.keyed == "date"
        same_date = (each for each in newer if is_dated or _is_held_for_its_date(status, each.id, waiter, wait))
        others = [str(each.id) for each in same_date if _content(each.data) != _content(taken.data)]
        if others and waiter.owner not in status.automatic:
            raise Refused(
                "not_allowed",
                f"{label(waiter)} took {event_label(wait.event, taken.key, taken.id)}, which has been sent again "
                f"with other data ({first_few(others)}); restart it with new events, or clear or withdraw that",
            )


def check_new_events(state: State, waiters: list[Job | Run]) -> None:
    """Refuses unless there is something new to take, and no doubt about which event that is."""
    found = [(waiter, wait, newer) for waiter in waiters for wait, newer in _newer_events(state, waiter)]
    if not found:
        raise Refused("not_allowed", f"no event has come in place of one that {label(waiters[0])} took")
    for waiter, wait, newer in found:
        taken = waiter.taken[wait.event]
        name = event_label(wait.event, taken.key)
        ids = first_few([str(each.id) for each in newer])
        if len(newer) > 1:
            refusal = f"{name} has come more than once since {label(waiter)} took it ({ids})"
            ways = "clear, withdraw or release" if newer[0].id in state.events[wait.event].held else "clear or withdraw"
            raise Refused("not_allowed", f"{refusal}; {ways} all but the one to use")
        if isinstance(newer[0], PendingEvent):
            raise Refused("not_allowed", f"the new {name} ({ids}) is Pending; wait until the Raised one is cleared")
        if isinstance(waiter, Run) and (busy := _job_at_work(state, waiter)):
            refusal = f"{label(busy)} is {busy.status} with the {name} that its run took"
            raise Refused("not_allowed", f"{refusal}; let it end, or kill it")


def take_new_events(d: Decision, job: Job) -> None:
    if _replace_events(d, job):
        reset_event_parameters(d, job)


def take_new_events_for_run(d: Decision, run: Run) -> None:
    if not _replace_events(d, run):
        return
    for id in run.jobs:
        if (job := d.state.jobs[id]).status not in FINISHED:
            reset_event_parameters(d, job)
    if run.gate is None:  # It won't pass its gates again, which is when it clears.
        clear_taken(d, run)


def reset_event_parameters(d: Decision, job: Job) -> None:
    """Puts the tokens back in the parameters that read an event."""
    reset_parameters(d, job, *(name for name, value in (job.defaults or {}).items() if event_text_token(value)))


def _replace_events(d: Decision, waiter: Job | Run) -> bool:
    found = list(_newer_events(d.state, waiter))
    for wait, newer in found:
        d.emit(EventTaken, wait.event, newer[0].id, waiter.id, replaces=waiter.taken[wait.event].id)
        end_repeat(d, wait.event, waiter.taken[wait.event].key)
        review_held(d, wait.event)
    return bool(found)


def _job_at_work(state: State, run: Run) -> Job | None:
    jobs = (state.jobs[id] for id in run.jobs if id in state.jobs)
    return next((job for job in jobs if job.status in ACTIVE), None)


def _newer_events(state: State, waiter: Job | Run) -> Iterator[tuple[Wait, list[Occurrence | PendingEvent]]]:
    """For each event that it holds, the later ones of its queue that are meant for no other job or run."""
    for wait in waiter.spec.wait:
        taken = waiter.taken.get(wait.event)
        status = state.events.get(wait.event)
        if taken is None or status is None:
            continue
        key = taken.key or NO_KEY
        head = status.raised.get(key)
        if head is None or (wait.clears and waiter.owner in head.claims and waiter.id not in head.takers):
            continue
        # An event that brings its own job or run is no correction, unless it can't while this run is open.
        if waiter.owner in status.automatic and not (isinstance(waiter, Run) and waiter.owner in head.owed):
            continue
        queue: list[Occurrence | PendingEvent] = [head, *islice(status.pending.get(key, ()), MOST_LOOKED_AT)]
        newer = [each for each in queue if each.id > taken.id]
        if status.held:  # Then the others are the files of later dates.
            newer = [each for each in newer if _may_be_its_correction(status, each.id, waiter, wait)]
        if newer:
            yield wait, newer


def _is_held_for_its_date(status: EventStatus, id: int, waiter: Job | Run, wait: Wait) -> bool:
    """That is the date of the file that it took, which may go by a name and differ from its own."""
    taken = waiter.taken[wait.event]
    day = next((file.date for file in status.first_files.values() if file.id == taken.id), waiter.date)
    return id in status.held and status.held[id].date == day


def _may_be_its_correction(status: EventStatus, id: int, waiter: Job | Run, wait: Wait) -> bool:
    """One that came ahead of its date's own file may well have been meant for the date before."""
    if (file := status.held.get(id)) is None:
        return False
    first = status.first_files.get(file.date)
    return first is None or (first.id or 0) > id or _is_held_for_its_date(status, id, waiter, wait)


def _content(data: Any) -> Any:
    """A file that is sent twice is moved to two paths, so files go by their digests."""
    return data.get("digest", data) if isinstance(data, dict) else data
