"""Telling an operator of a job that may never get a resource or a slot, since both go by priority before age.

A job in line for a resource has a timer of its own. Nearly every job is Queued, so for slots one timer serves the whole
queue, and only while some job there has a priority.
"""

from datetime import timedelta

from latchlog.engine.model.entries import TimerSet
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import QUEUED
from latchlog.engine.rules.alerting.counted_alerts import add_cause
from latchlog.engine.rules.alerting.job_alerts import STARVED, about_job
from latchlog.engine.rules.blocking.blockers import NoRoom, NoSlot, at_queue_gate, exceeds_capacity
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
                text = f"{_has_waited(job)} for the resource {blocker.resource}, and {cause}"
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
        return _being_passed(job)
    return None


def watch_queue(d: Decision, job: Job) -> None:
    """Sets the timer of a job's queue, if by its priority the job may pass others or be passed."""
    name = job.spec.queue
    queue = d.state.queues[name]
    may_matter = job.spec.priority < 0 or queue.active + queue.queued > queue.spec.limit
    if may_matter and not d.state.timers.is_set("queue_starvation", name):
        d.emit(TimerSet, "queue_starvation", name, due=d.now + CHECKED_EVERY)


def check_queue(d: Decision, name: str) -> None:
    """Alerts on each definition's oldest job that has lacked a slot since the last check, while a later one has one."""
    state = d.state
    queue = state.queues[name]
    if not queue.queued:
        return
    jobs = [job for job in state.jobs.values() if job.spec.queue == name and (job.has_slot or job.gate is QUEUED)]
    if not any(job.spec.priority for job in jobs):
        return
    newest_by_priority = {job.spec.priority: job.id for job in sorted(jobs, key=lambda job: job.id) if job.has_slot}
    passed: dict[str, Job] = {}
    for job in jobs:
        # Its last entry is no older than the one that made it Queued.
        has_waited = job.gate is QUEUED and job.positions[-1] < queue.watched_since
        ahead = (id for priority, id in newest_by_priority.items() if priority > job.spec.priority)
        if has_waited and max(ahead, default=0) > job.id:
            passed.setdefault(job.definition, job)
    for job in passed.values():
        if [type(blocker) for blocker in at_queue_gate(state, job, d.now)] == [NoSlot]:
            text = f"{_has_waited(job)} for a slot in the queue {name}, and {_being_passed(job)}"
            add_cause(d, STARVED, about_job(job), f"job:{job.id}", text)
    d.emit(TimerSet, "queue_starvation", name, due=d.now + CHECKED_EVERY)


def _being_passed(job: Job) -> str:
    return f"later jobs keep passing it; move it up with latchlog job set-priority {job.id} PRIORITY"


def _has_waited(job: Job) -> str:
    return f"{alert_label(job)} has waited an hour or more"
