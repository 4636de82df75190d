"""Semaphores: what only so many jobs may have at once, whatever their queues.

A schedule that forbids overlap is a semaphore of one. A job takes all its semaphores as it starts, or none.

A queue looks only at its first job. If that one lacks a semaphore it is *blocked*: it stays Queued, but steps out of
the queue's `ready` heap and into the semaphore's line, and the queue goes on to the next. When it is first in line and
there is room, it is *unblocked* and goes back into the heap. It keeps its place in line until it starts, so no later
job takes the room while it waits for a slot.

All lines have one order, priority and then age, and a job that waits holds nothing. So waits can form no circle.
A job that could not start anyway, as its queue is held, holds back nobody.
"""

from collections.abc import Iterable

from latchlog.engine.model.entries import JobBlocked, JobUnblocked
from latchlog.engine.model.records import Job
from latchlog.engine.rules.blockers import SemaphoreBlocker, at_semaphores, first_in_line
from latchlog.engine.rules.decision import Decision
from latchlog.projections.semaphores import is_in_line, needs_of
from latchlog.projections.state import State


def block(d: Decision, job: Job, blocker: SemaphoreBlocker) -> None:
    d.emit(JobBlocked, job.id, (blocker.semaphore,))


def semaphores_of(state: State, job: Job) -> tuple[str, ...]:
    """The semaphores whose lines may move when the job's status changes."""
    return state.holding.get(job.id) or tuple(needs_of(job))


def wake_lines(d: Decision, names: Iterable[str]) -> None:
    """Unblocks the first job of each line, if its turn has come."""
    state = d.state
    for name in names:
        job = first_in_line(state, name, d.now)
        if job is not None and state.queues[job.spec.queue].in_line[job.id] and not _must_stay(d, job):
            d.emit(JobUnblocked, job.id)
            d.dispatch(job.spec.queue)


def _must_stay(d: Decision, job: Job) -> bool:
    """Whether a line that it stands in still stops it. If only another does, its queue will move it to that one."""
    semaphores = d.state.semaphores
    names = (blocker.semaphore for blocker in at_semaphores(d.state, job, d.now))
    return any(name in semaphores and is_in_line(semaphores[name], job) for name in names)
