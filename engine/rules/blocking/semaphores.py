"""Semaphores: what only so many jobs may have at once, whatever their queues.

Each resource is one, as are a schedule that forbids overlap and a fan-out's limit.
A job takes all its semaphores as it starts, or none.

A queue looks only at its first job. If that one lacks a semaphore it is *blocked*: it stays Queued, but steps out of
the queue's `ready` heap and into the semaphore's line, and the queue goes on to the next. When it is first in line and
there is room, it is *unblocked* and goes back into the heap. It keeps its place in line until it starts, so no later
job takes the room while it waits for a slot.

All lines have one order, priority and then age, and a job that waits holds nothing. So waits can form no circle.
A job that could not start anyway, as its queue is held or a capacity is too low for it, holds back nobody.
"""

from collections.abc import Iterable
from itertools import islice

from latchlog.engine.model.commands import SetResourceCapacity
from latchlog.engine.model.entries import JobBlocked, JobUnblocked, ResourceCapacityChanged
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import QUEUED
from latchlog.engine.rules.blocking.blockers import SemaphoreBlocker, at_semaphores, first_in_line, has_room
from latchlog.engine.rules.blocking.starvation import watch_for_starvation
from latchlog.engine.rules.decision import Decision
from latchlog.projections.semaphores import RESOURCE, amounts_of, capacity_of, is_in_line
from latchlog.projections.state import State

LARGEST_CAPACITY = 2**53
MOST_NAMED = 20


def block(d: Decision, job: Job, blocker: SemaphoreBlocker) -> None:
    """Puts the job in line. For resources it joins every line at once, or each might always be taken in turn."""
    is_resource = blocker.semaphore.startswith(RESOURCE)
    names = tuple(RESOURCE + name for name in job.spec.uses) if is_resource else (blocker.semaphore,)
    d.emit(JobBlocked, job.id, names)
    if is_resource:
        watch_for_starvation(d, job)


def set_capacity(d: Decision, command: SetResourceCapacity) -> None:
    resources = d.state.definitions.resources
    if command.resource not in resources:
        raise unknown("resource", command.resource, resources)
    if not 0 <= command.capacity <= LARGEST_CAPACITY:
        raise Refused("invalid", f"a capacity is 0 or more, and at most {LARGEST_CAPACITY:,}")
    d.accept(command)
    d.act(ResourceCapacityChanged, command.resource, command.capacity)
    wake_lines(d, d.state.semaphores)


def refuse_without_room(state: State, job: Job) -> None:
    """Refuses an operator's start that would overfill a resource. It may pass those in line."""
    for resource, amount in job.spec.uses.items():
        if not has_room(state, resource, amount):
            holders = ", ".join(map(str, holders_of(state, resource)))
            standing = f"has a capacity of {capacity_of(state, resource):,}" + f", and is held by {holders}" * bool(
                holders
            )
            raise Refused("not_allowed", f"job {job.id} needs {amount} of the resource {resource}, which {standing}")


def holders_of(state: State, resource: str) -> tuple[int, ...]:
    """The first few jobs that hold it."""
    semaphore = state.semaphores.get(RESOURCE + resource)
    return () if semaphore is None else tuple(islice(semaphore.holders, MOST_NAMED))


def semaphores_of(state: State, job: Job) -> tuple[str, ...]:
    """The semaphores whose lines may move when the job's status changes."""
    if job.gate is QUEUED and job.id in state.queues[job.spec.queue].in_line:
        return tuple(amounts_of(job))
    return state.holding.get(job.id, ())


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
