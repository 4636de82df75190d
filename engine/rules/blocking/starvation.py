"""Telling an operator of a job that may never get a resource, since a line goes by priority before age."""

from datetime import timedelta

from latchlog.engine.model.entries import TimerSet
from latchlog.engine.model.naming import label
from latchlog.engine.model.records import Job
from latchlog.engine.rules.alerting.counted_alerts import add_cause
from latchlog.engine.rules.alerting.job_alerts import STARVED, about_job
from latchlog.engine.rules.blocking.blockers import NoRoom, at_queue_gate, exceeds_capacity
from latchlog.engine.rules.decision import Decision
from latchlog.projections.semaphores import capacity_of
from latchlog.projections.state import State

CHECKED_EVERY = timedelta(hours=1)


def watch_for_starvation(d: Decision, job: Job) -> None:
    """Sets the timer of a job in line for a resource. Leaving the line cancels it."""
    if not d.state.timers.is_set("starvation", job.id):
        d.emit(TimerSet, "starvation", str(job.id), due=d.now + CHECKED_EVERY)


def check_starvation(d: Decision, job: Job) -> None:
    blockers = list(at_queue_gate(d.state, job, d.now))
    if not any(blocker.deliberate for blocker in blockers):
        for blocker in blockers:
            if isinstance(blocker, NoRoom) and (cause := _why_starved(d.state, job, blocker)):
                text = f"{label(job)} has waited an hour or more for the resource {blocker.resource}, and {cause}"
                add_cause(d, STARVED, about_job(job), f"job:{job.id}", text)
                return
    watch_for_starvation(d, job)


def _why_starved(state: State, job: Job, blocker: NoRoom) -> str | None:
    """None if it only waits its turn, or a capacity of 0 stops every job alike."""
    capacity = capacity_of(state, blocker.resource)
    if not capacity:
        return None
    if exceeds_capacity(state, blocker.resource, blocker.amount):
        return f"needs {blocker.amount} where the capacity is {capacity:,}; raise the capacity, or cancel the job"
    if max(state.semaphores[blocker.semaphore].holders) > job.id:
        return f"later jobs keep passing it; move it up with latchlog job set-priority {job.id} PRIORITY"
    return None
