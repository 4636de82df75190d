"""Restarting a job on an event that came after the one it took, such as a corrected file.

A restart keeps the job's events unless it asks for `new_events`. But a second event for the same business date is
most likely a correction, so where its data differs the operator has to choose.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from latchlog.engine.model.definitions import Wait
from latchlog.engine.model.entries import EventTaken
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import event_label, first_few, label
from latchlog.engine.model.records import NO_KEY, Job
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.parameters import reset_parameters
from latchlog.engine.rules.text.tokens import event_text_token
from latchlog.projections.state import Occurrence, PendingEvent, State

MOST_LOOKED_AT = 100


def check_nothing_was_sent_again(state: State, job: Job) -> None:
    """Refuses to run a job again on an event for whose date another has come, with other data."""
    for wait, newer in _newer_events(state, job):
        taken = job.taken[wait.event]
        others = [str(each.id) for each in newer if _content(each.data) != _content(taken.data)]
        if others and state.events[wait.event].spec.keyed == "date":
            raise Refused(
                "not_allowed",
                f"{label(job)} took {event_label(wait.event, taken.key, taken.id)}, which has been sent again "
                f"with other data ({first_few(others)}); restart it with new events, or clear or withdraw that",
            )


def check_new_events(state: State, jobs: list[Job]) -> None:
    """Refuses unless the jobs have something new to take, and there is no doubt about which event that is."""
    found = [(job, wait, newer) for job in jobs for wait, newer in _newer_events(state, job)]
    if not found:
        raise Refused("not_allowed", f"no event has come in place of one that {label(jobs[0])} took")
    for job, wait, newer in found:
        taken = job.taken[wait.event]
        name = event_label(wait.event, taken.key)
        ids = first_few([str(each.id) for each in newer])
        if len(newer) > 1:
            refusal = f"{name} has come more than once since {label(job)} took it ({ids})"
            raise Refused("not_allowed", f"{refusal}; clear or withdraw all but the one to use")
        if isinstance(newer[0], PendingEvent):
            raise Refused("not_allowed", f"the new {name} ({ids}) is Pending; clear the Raised one first")


def take_new_events(d: Decision, job: Job) -> None:
    for wait, newer in list(_newer_events(d.state, job)):
        d.emit(EventTaken, wait.event, newer[0].id, job.id, replaces=job.taken[wait.event].id)
        reset_parameters(d, job, *(name for name, value in (job.defaults or {}).items() if event_text_token(value)))


def _newer_events(state: State, job: Job) -> Iterator[tuple[Wait, list[Occurrence | PendingEvent]]]:
    """For each event that the job holds, the later ones of its queue that are meant for no other job."""
    for wait in job.spec.wait:
        taken = job.taken.get(wait.event)
        status = state.events.get(wait.event)
        if taken is None or status is None or job.owner in status.automatic:
            continue
        key = taken.key or NO_KEY
        head = status.raised.get(key)
        if head is None or (wait.clears and job.owner in head.claims and job.id not in head.takers):
            continue
        queue: list[Occurrence | PendingEvent] = [head, *islice(status.pending.get(key, ()), MOST_LOOKED_AT)]
        if newer := [each for each in queue if each.id > taken.id]:
            yield wait, newer


def _content(data: Any) -> Any:
    """A file that is sent twice is moved to two paths, so files go by their digests."""
    return data.get("digest", data) if isinstance(data, dict) else data
