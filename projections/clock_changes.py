"""Keeps spans of time the same length when the wall clock is set. Times of day follow the clock."""

from datetime import datetime, timedelta
from itertools import chain

from latchlog.engine.model import entries as e
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import ACTIVE
from latchlog.projections.folds import fold
from latchlog.projections.state import State

SECOND = timedelta(seconds=1)
# A timer of any other kind ends a span.
_TIMES_OF_DAY = {"schedule", "queue_window", "debts", "end_due", "risk", "event_expected"}


def on_present_clock(state: State, time: datetime, position: int) -> datetime:
    """The `time` at which a live event entered at `position`, as the clock would show it after being set since."""
    for shifted_at, seconds in state.clock_shifts:
        if shifted_at > position:
            time += seconds * SECOND
    return time


def start_on_present_clock(state: State, job: Job) -> datetime | None:
    """When an active job started, as the clock would show it after being set since."""
    stamped, shifted = state.shifted_starts.get(job.id, (None, None))
    return shifted if stamped == job.started_at else job.started_at


def is_delayed(job: Job) -> bool:
    """Whether its `due` ends the delay of a retry or a reschedule, and is not its requested time."""
    return job.due is not None and (job.retries > 0 or job.due != job.requested)


@fold(e.TimersShifted)
def _timers_shifted(state: State, entry: e.TimersShifted) -> None:
    shift = entry.seconds * SECOND
    state.timers.shift(shift, lambda kind, subject: _ends_a_span(state, kind, subject))
    for job in state.jobs.values():
        if job.due is not None and is_delayed(job):
            job.due += shift
        if job.held_until is not None and job.rescheduled == "span":
            job.held_until += shift
        if job.late_at is not None and _planned_end_is_a_span(job):
            job.late_at += shift
    state.shifted_starts = {
        job.id: (job.started_at, start + shift)
        for job in state.jobs.values()
        if job.status in ACTIVE and job.started_at and (start := start_on_present_clock(state, job))
    }
    for schedule in state.schedules.values():
        if schedule.next is not None and entry.time - shift < schedule.next <= entry.time:
            schedule.jumped_to = entry.time
    for announcement in state.announcements.values():
        announcement.time += shift
    for requests in state.requests.values():
        for request in requests.values():
            request.time += shift
    if state.requests_crowded_out_at is not None:
        state.requests_crowded_out_at += shift
    for occurrence in state.occurrences.values():
        occurrence.shifted_s += entry.seconds
    first_pending = (queue[0].id for status in state.events.values() for queue in status.pending.values())
    oldest = min(chain(state.occurrences, first_pending), default=entry.position)
    shifts = [*state.clock_shifts, (entry.position, entry.seconds)]
    state.clock_shifts = [(position, seconds) for position, seconds in shifts if position > oldest]


def _ends_a_span(state: State, kind: e.TimerKind, subject: str) -> bool:
    if kind == "due":
        job = state.jobs.get(int(subject))
        return job is not None and is_delayed(job)
    if kind == "hold":
        held, _, id = subject.partition(":")
        return held == "job" and state.jobs[int(id)].rescheduled == "span"
    if kind in ("late_to_start", "latest_start"):
        return _has_reached_its_time(state.jobs[int(subject)])
    if kind == "late_to_finish":
        return _planned_end_is_a_span(state.jobs[int(subject)])
    if kind == "end_due":
        job = state.jobs.get(int(subject))
        return job is not None and job.spec.due is None and _planned_end_is_a_span(job)
    return kind not in _TIMES_OF_DAY


def _has_reached_its_time(job: Job) -> bool:
    """Until then, what is counted from the requested time moves with it."""
    return job.due is None or job.retries > 0


def _planned_end_is_a_span(job: Job) -> bool:
    return job.spec.planned_end_at is None and _has_reached_its_time(job)
