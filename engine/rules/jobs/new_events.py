"""Restarting a job on an event that came after the one it took, such as a corrected file.

A restart keeps the job's events unless it asks for `new_events`. But a second event for the same business date is
most likely a correction, so where its data differs the operator has to choose.

A job also sees the events that its run took, so those are replaced too, for all that the run starts from then on.

A job that has yet to start changes its events at the same attempt, and so do the others of its run that hold the same.
If the old event is still Raised, the one that would have cleared it on starting does so now, to raise the new one.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from msgspec import Struct

from latchlog.engine.model.definitions import Wait
from latchlog.engine.model.entries import EventTaken
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import MOST_NAMED, alert_label, event_label, first_few, label, reference_to
from latchlog.engine.model.owners import about_owner
from latchlog.engine.model.records import NO_KEY, Job, Run
from latchlog.engine.model.statuses import ACTIVE, FINISHED, NOT_STARTED
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.alerting.held_files import REPEATED
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.lifecycle import clear_taken, give_up
from latchlog.engine.rules.events.repeated_files import end_repeat, review_held
from latchlog.engine.rules.jobs.approvals import require_approval
from latchlog.engine.rules.jobs.ordering import send_back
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


class Replacement(Struct, frozen=True):
    """What a restart with new events does besides restarting jobs.

    `events` are the ids of those to replace, `claimed` those of them that are still Raised, each with the job or run
    that has the claim, and `waiting` the jobs that hold one and have yet to start.
    """

    events: set[int]
    claimed: dict[int, Job | Run]
    waiting: list[Job]


def plan_replacement(state: State, waiters: list[Job | Run]) -> Replacement:
    """Refuses unless there is something new to take, and no doubt about which event that is.

    The first of the `waiters` is the job that was named, and the last its run, if it has one.
    """
    found = [(waiter, wait, newer) for waiter in waiters for wait, newer in _newer_events(state, waiter)]
    if not found:
        raise Refused("not_allowed", f"no event has come in place of one that {label(waiters[0])} took")
    events = {waiter.taken[wait.event].id for waiter, wait, _ in found}
    run = waiters[-1]
    others = (job for job in _members(state, run) if job is not waiters[0]) if isinstance(run, Run) else ()
    for job in filter(is_yet_to_begin, others):
        found += [(job, wait, newer) for wait, newer in _newer_events(state, job) if job.taken[wait.event].id in events]
    claimed = {
        waiter.taken[wait.event].id: waiter for waiter, wait, newer in found if _is_next_to(state, waiter, wait, newer)
    }
    for waiter, wait, newer in found:
        taken = waiter.taken[wait.event]
        name = event_label(wait.event, taken.key)
        ids = first_few([str(each.id) for each in newer])
        if len(newer) > 1:
            refusal = f"{name} has come more than once since {label(waiter)} took it ({ids})"
            ways = "clear, withdraw or release" if newer[0].id in state.events[wait.event].held else "clear or withdraw"
            raise Refused("not_allowed", f"{refusal}; {ways} all but the one to use")
        if isinstance(newer[0], PendingEvent) and taken.id not in claimed:
            way_on = "wait until the Raised one is cleared"
            if waiter.gate is not None:
                way_on = f"hold {label(waiter)}, and restart it once the events ahead of that one are cleared"
            raise Refused("not_allowed", f"the new {name} ({ids}) is Pending; {way_on}")
        if isinstance(waiter, Run) and (busy := _job_at_work(state, waiter)):
            refusal = f"{label(busy)} is {busy.status} with the {name} that its run took"
            way_out = "kill it" if busy.status in ACTIVE else "cancel its retry"
            raise Refused("not_allowed", f"{refusal}; let it end, or {way_out}")
    waiting = {each.id: each for each, _, _ in found if isinstance(each, Job) and each.status in NOT_STARTED}
    return Replacement(events, claimed, list(waiting.values()))


def jobs_with_the_same_events(state: State, restarted: list[Job], members: Iterable[Job]) -> list[int]:
    """The ids of the members that have worked with an event which one of the `restarted` jobs would give up."""
    old = {job.taken[wait.event].id for job in restarted for wait, _ in _newer_events(state, job)}
    begun = (job for job in members if not is_yet_to_begin(job))
    return [job.id for job in begun if any(taken.id in old for taken in job.taken.values())]


def is_yet_to_begin(job: Job) -> bool:
    """Whether it waits, and none of the work that its attempt counts on was done with the events that it has."""
    return job.status in NOT_STARTED and not job.retries and not job.left_out


def replace_events(d: Decision, job: Job, replacement: Replacement) -> None:
    """Gives the new events to the job's run and to the waiting jobs. Those that are restarted take theirs later."""
    state = d.state
    takers = [id for claimed in replacement.claimed for id in state.occurrences[claimed].takers]
    for id, waiter in replacement.claimed.items():
        give_up(d, waiter, state.occurrences[id])
    changed = {each.id: each for each in replacement.waiting if _replace_events(d, each, replacement.events)}
    if job.run is not None and _replace_events(d, run := state.runs[job.run]):
        changed |= {each.id: each for each in _members(state, run) if each.status not in FINISHED}
        if run.gate is None:  # It won't pass its gates again, which is when it clears.
            clear_taken(d, run)
    for each in changed.values():
        reset_event_parameters(d, each)
        if each.spec.approval is not None:
            require_approval(d, each)
            send_back(d, each)
    _alert_those_left_behind(d, takers, replacement.events)


def take_new_events(d: Decision, job: Job) -> None:
    if _replace_events(d, job):
        reset_event_parameters(d, job)


def reset_event_parameters(d: Decision, job: Job) -> None:
    """Puts the tokens back in the parameters that read an event."""
    reset_parameters(d, job, *(name for name, value in (job.defaults or {}).items() if event_text_token(value)))


def _replace_events(d: Decision, waiter: Job | Run, only: set[int] | None = None) -> bool:
    """Says whether it took any. `only` are the ids of the events that it may give up."""
    has_taken = False
    for wait, newer in list(_newer_events(d.state, waiter)):
        taken = waiter.taken[wait.event]
        if isinstance(newer[0], Occurrence) and (only is None or taken.id in only):
            d.emit(EventTaken, wait.event, newer[0].id, waiter.id, replaces=taken.id)
            end_repeat(d, wait.event, taken.key)
            review_held(d, wait.event)
            resolve(d, reference_to(waiter), REPEATED)
            has_taken = True
    return has_taken


def _alert_those_left_behind(d: Decision, takers: list[int], replaced: set[int]) -> None:
    """Other runs and their jobs are not the restart's to change, but should not start on the old event unnoticed."""
    waiting = (each for id in takers if (each := d.state.waiter(id)) is not None and each.gate is not None)
    for waiter in islice(waiting, MOST_NAMED):
        for taken in waiter.taken.values():
            if taken.id in replaced:
                text = (
                    f"{alert_label(waiter)} still has {event_label(taken.event, taken.key, taken.id)}, which another "
                    f"job gave up for a newer one; restart {'it' if isinstance(waiter, Job) else 'a job of that run'} "
                    "with new events while that one is Raised"
                )
                alert(d, REPEATED, reference_to(waiter), text, about=about_owner(waiter.owner))


def _members(state: State, run: Run) -> Iterator[Job]:
    return (state.jobs[id] for id in run.jobs if id in state.jobs)


def _job_at_work(state: State, run: Run) -> Job | None:
    """A retry keeps its approvals, so a job that has both must keep its events too."""
    return next(
        (
            job
            for job in _members(state, run)
            if job.status in ACTIVE or (job.retries and job.spec.approval is not None and job.status not in FINISHED)
        ),
        None,
    )


def _is_next_to(state: State, waiter: Job | Run, wait: Wait, newer: list[Occurrence | PendingEvent]) -> bool:
    """Whether the new event would be Raised if the waiter cleared the one that it took, as it would on starting."""
    taken = waiter.taken[wait.event]
    status = state.events[wait.event]
    key = taken.key or NO_KEY
    return wait.clears and status.raised[key].id == taken.id and status.pending[key][0].id == newer[0].id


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
        elif wait.clears and waiter.gate is not None and waiter.owner in status.waiters.get(key, ()):
            continue  # The next of its definition is waiting for that one.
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
