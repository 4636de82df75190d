"""Who holds each semaphore, and who waits for it. `engine/rules/blocking/semaphores.py` says what they are for."""

from bisect import bisect_left
from heapq import heappop, heappush

from latchlog.engine.model.definitions import Amount
from latchlog.engine.model.entries import JobBlocked, JobUnblocked, ResourceCapacityChanged
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import QUEUED, UNDER_REVIEW, UNKNOWN
from latchlog.projections.folds import fold
from latchlog.projections.state import QueueStatus, Semaphore, Share, State

SCHEDULE = "schedule:"
RESOURCE = "resource:"


def amounts_of(job: Job) -> dict[str, Amount]:
    """How much the job takes of each semaphore when it starts."""
    needs = {RESOURCE + name: amount for name, amount in job.spec.uses.items()}
    if job.schedule is not None:
        needs[SCHEDULE + job.schedule] = 1
    if job.for_each is not None and job.for_each.limit is not None:
        needs[fan_out_semaphore(job)] = 1
    return needs


def fan_out_semaphore(job: Job) -> str:
    return f"for_each:{job.run}:{job.member}"


def capacity_of(state: State, resource: str) -> int:
    spec = state.definitions.resources.get(resource)
    return 0 if spec is None else state.capacities.get(resource, spec.capacity)


def used_of(state: State, resource: str) -> int:
    semaphore = state.semaphores.get(RESOURCE + resource)
    if semaphore is None or not semaphore.holders:
        return 0
    # Holders that took no number can only be the one that took it all.
    return semaphore.used or capacity_of(state, resource)


def place_of(job: Job) -> tuple[int, int]:
    """Its place in its queue and in any line: by priority, then age."""
    return -job.spec.priority, job.id


def is_in_line(semaphore: Semaphore, job: Job) -> bool:
    index = bisect_left(semaphore.line, place_of(job))
    return semaphore.line[index : index + 1] == [place_of(job)]


def acquire(state: State, job: Job) -> None:
    """Gives a starting job its share of each of its semaphores."""
    needs = amounts_of(job)
    state.holding[job.id] = tuple(needs)
    for name, amount in needs.items():
        semaphore = state.semaphores.setdefault(name, Semaphore())
        semaphore.holders[job.id] = Share(job.definition, amount)
        semaphore.used += 0 if amount == "all" else amount


def release_shares(state: State, job: Job) -> None:
    """Frees what a job that is no longer active holds. If its outcome is unknown, it keeps its resources."""
    names = state.holding.pop(job.id)
    may_be_running = job.status is UNKNOWN or job.status is UNDER_REVIEW
    if kept := tuple(name for name in names if name.startswith(RESOURCE)) if may_be_running else ():
        state.holding[job.id] = kept
    for name in names:
        if name in kept:
            continue
        semaphore = state.semaphores[name]
        amount = semaphore.holders.pop(job.id).amount
        semaphore.used -= 0 if amount == "all" else amount
        _forget_if_unused(state, name)


def leave_lines(state: State, queue: QueueStatus, job: Job) -> None:
    del queue.in_line[job.id]
    state.timers.cancel("starvation", job.id)
    for name in amounts_of(job):
        semaphore = state.semaphores.get(name)
        if semaphore is not None and is_in_line(semaphore, job):
            del semaphore.line[bisect_left(semaphore.line, place_of(job))]
            _forget_if_unused(state, name)


def prune_ready(state: State, queue: QueueStatus) -> None:
    """Drops jobs from the top of the heap until the first is one that the queue may start."""
    ready = queue.ready
    jobs = state.jobs
    while ready and (
        (first := jobs.get(ready[0][1])) is None or first.gate is not QUEUED or queue.in_line.get(first.id)
    ):
        heappop(ready)


@fold(JobBlocked)
def _blocked(state: State, entry: JobBlocked) -> None:
    job = state.jobs[entry.job]
    job.positions.append(entry.position)
    for name in entry.semaphores:
        semaphore = state.semaphores.setdefault(name, Semaphore())
        if not is_in_line(semaphore, job):
            semaphore.line.insert(bisect_left(semaphore.line, place_of(job)), place_of(job))
    queue = state.queues[job.spec.queue]
    queue.in_line[job.id] = True
    prune_ready(state, queue)


@fold(JobUnblocked)
def _unblocked(state: State, entry: JobUnblocked) -> None:
    job = state.jobs[entry.job]
    job.positions.append(entry.position)
    queue = state.queues[job.spec.queue]
    queue.in_line[job.id] = False
    heappush(queue.ready, place_of(job))


@fold(ResourceCapacityChanged)
def _capacity_changed(state: State, entry: ResourceCapacityChanged) -> None:
    state.capacities[entry.resource] = entry.capacity


def _forget_if_unused(state: State, name: str) -> None:
    semaphore = state.semaphores[name]
    if not semaphore.holders and not semaphore.line:
        del state.semaphores[name]
