"""A waiting job's change of priority, which moves it in its queue and in every line that it stands in."""

from bisect import insort
from heapq import heapify

from msgspec.structs import replace

from latchlog.engine.model.entries import JobPriorityChanged
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import QUEUED
from latchlog.projections.folds import fold
from latchlog.projections.semaphores import amounts_of, is_in_line, place_of, prune_ready
from latchlog.projections.state import QueueStatus, State


@fold(JobPriorityChanged)
def _priority_changed(state: State, entry: JobPriorityChanged) -> None:
    job = state.jobs[entry.job]
    job.positions.append(entry.position)
    semaphores = (state.semaphores.get(name) for name in amounts_of(job))
    lines = [each.line for each in semaphores if each is not None and is_in_line(each, job)]
    for line in lines:
        line.remove(place_of(job))
    if job.defined_priority is None:
        job.defined_priority = job.spec.priority
    job.spec = replace(job.spec, priority=entry.priority)
    for line in lines:
        insort(line, place_of(job))
    queue = state.queues[job.spec.queue]
    renew_place(state, queue, job)


def renew_place(state: State, queue: QueueStatus, job: Job) -> None:
    """Follows a change of the job's priority or queue. Even if it has left the gate, it may be deep in the heap."""
    queue.ready = [place for place in queue.ready if place[1] != job.id]
    if job.gate is QUEUED:
        queue.ready.append(place_of(job))
    heapify(queue.ready)
    prune_ready(state, queue)
