"""What keeps a job or run from going on.

A blocker is a fact about the present state. Each gate has one function that yields its blockers, and writes nothing.
The rules stop a job at the first that it yields. `why` and `forecast` read the same functions, and put the blockers
into words in `engine/explain/blockers.py`.

Nothing polls: the rule that ends a blocker queues an `Advance` step for the job, or dispatches its queue.
"""

from collections.abc import Iterator
from datetime import date, datetime
from itertools import chain, islice, takewhile
from typing import ClassVar

from msgspec import Struct

from latchlog.engine.model.definitions import Amount, Outcome, Wait
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import (
    APPROVAL_WAIT,
    DEPENDENCY_WAIT,
    EVENT_WAIT,
    FINISHED,
    HELD,
    MISSED_LATEST_START,
    QUEUED,
    SCHEDULED,
    TROUBLED,
    Status,
)
from latchlog.engine.rules.blocking.dependencies import has_passed_dependency_gate, is_met
from latchlog.engine.rules.time.windows import is_open
from latchlog.projections.approvals import approvals_lacking
from latchlog.projections.outcomes import is_handled, is_not_needed
from latchlog.projections.phases import live_tasks
from latchlog.projections.semaphores import RESOURCE, SCHEDULE, capacity_of, fan_out_semaphore, place_of, used_of
from latchlog.projections.state import StartedRun, State
from latchlog.projections.turns import line_of, runs_from
from latchlog.projections.waiters import needs_of


class Blocker(Struct):
    # The status of a job that it stops. None for what a job or run waits for after its gates.
    gate: ClassVar[Status | None] = None
    # Someone chose this delay, so events that pile up behind it raise no alert.
    deliberate: ClassVar[bool] = False


class NotDue(Blocker):
    gate = SCHEDULED
    waiter: Job | Run
    due: datetime


class OnHold(Blocker):
    gate = HELD
    waiter: Job | Run


class RunNotStarted(Blocker):
    gate = DEPENDENCY_WAIT
    run: Run


class UnmetPredecessor(Blocker):
    gate = DEPENDENCY_WAIT
    predecessor: Job
    outcome: Outcome


class EarlierDate(Blocker):
    """Its definition is `in_order`, and the job or run `id`, which may have left memory, keeps `day` open."""

    gate = DEPENDENCY_WAIT
    waiter: Job | Run
    day: date
    id: int


class BackfillAhead(Blocker):
    """Its definition is `in_order`, and a backfill has yet to begin the earlier `day`."""

    gate = DEPENDENCY_WAIT
    schedule: str
    day: date


class MissingEvent(Blocker):
    """`waits` holds several if any one of them is enough."""

    gate = EVENT_WAIT
    waiter: Job | Run
    waits: list[Wait]


class MissingApproval(Blocker):
    gate = APPROVAL_WAIT
    job: Job


class QueueOnHold(Blocker):
    gate = QUEUED
    deliberate = True
    queue: str


class WindowClosed(Blocker):
    gate = QUEUED
    deliberate = True
    queue: str
    window: str


class NoSlot(Blocker):
    gate = QUEUED
    job: Job


class SemaphoreBlocker(Blocker):
    """It stops this job alone, so the job waits in the semaphore's line while its queue goes on."""

    gate = QUEUED
    semaphore: str


class FanOutLimit(SemaphoreBlocker):
    """As many jobs of its fan-out as the limit allows are active, or about to be."""

    limit: int


class EarlierJob(SemaphoreBlocker):
    """Another job of its schedule is active, or ahead of it."""

    other: Job


class NoRoom(SemaphoreBlocker):
    """Too little of a resource is free."""

    resource: str
    amount: Amount


class EarlierClaim(SemaphoreBlocker):
    """A resource has room, but a job ahead in its line has yet to start."""

    resource: str
    other: Job


class EarlierRun(Blocker):
    """Another run of its schedule, or of its date, is at work or ahead of it."""

    gate = QUEUED
    other: Run | StartedRun


class Paused(Blocker):
    gate = QUEUED


class EngineNotReady(Blocker):
    gate = QUEUED


class MissedLatestStart(Blocker): ...


class UnfinishedChild(Blocker):
    child: Job


class NoAgent(Blocker):
    target: str


class SilentAgent(Blocker):
    agent: str


class LiveTask(Blocker):
    name: str
    started: bool
    agent: str | None


class UnfinishedMember(Blocker):
    """A job of an open run that has yet to end, or whose failure is not handled."""

    job: Job


def all_blockers(state: State, waiter: Job | Run, now: datetime) -> Iterator[Blocker]:
    """Everything that it waits for, or would at a later gate, in the order of the gates."""
    if isinstance(waiter, Run):
        if waiter.status == "Open":
            yield from run_before_event_gate(state, waiter)
            yield from _unfinished_members(state, waiter) if waiter.gate is None else _at_event_gate(waiter)
            if waiter.gate is not None:
                yield from run_at_queue_gate(state, waiter)
    elif waiter.gate is not None:
        yield from before_event_gate(state, waiter)
        yield from _at_event_gate(waiter)
        if approvals_lacking(waiter):
            yield MissingApproval(waiter)
        yield from at_queue_gate(state, waiter, now)
    elif waiter.status is MISSED_LATEST_START:
        yield MissedLatestStart()
        if approvals_lacking(waiter):
            yield MissingApproval(waiter)
    elif waiter.status not in FINISHED:
        yield from _while_active(state, waiter)


def current_blockers(state: State, waiter: Job | Run, now: datetime) -> list[Blocker]:
    """The blockers at the gate where it stands."""
    return [blocker for blocker in all_blockers(state, waiter, now) if blocker.gate is waiter.gate]


def before_event_gate(state: State, job: Job) -> Iterator[Blocker]:
    """The blockers at a job's first three gates: requested time, hold and dependencies."""
    if job.due is not None:
        yield NotDue(job, job.due)
    if job.held:
        yield OnHold(job)
    run = None if job.run is None else state.runs.get(job.run)
    if run is not None and run.held:
        yield OnHold(run)
    if run is not None and not has_passed_dependency_gate(job):
        if run.gate is not None:
            yield RunNotStarted(run)
        for dependency in job.after:
            predecessor = state.jobs[dependency.job]
            if not is_met(predecessor, dependency.outcome) and not is_not_needed(predecessor):
                yield UnmetPredecessor(predecessor, dependency.outcome)
    if job.spec.in_order and not job.retries:
        dates = state.open_dates.get(job.owner)
        if dates and (first := min(dates)) < job.date:
            yield EarlierDate(job, first, next(iter(dates[first])))
        yield from _backfills_ahead(state, job, run or job)


def run_before_event_gate(state: State, run: Run) -> Iterator[Blocker]:
    """The blockers at a run's first gates: requested time, hold and date order."""
    if run.due is not None:
        yield NotDue(run, run.due)
    if run.held:
        yield OnHold(run)
    if run.spec.in_order and run.gate is not None:
        first = next(runs_from(state, run.owner))
        if first.date < run.date:
            yield EarlierDate(run, first.date, first.id)
        yield from _backfills_ahead(state, run, run)


def at_queue_gate(state: State, job: Job, now: datetime) -> Iterator[Blocker]:
    """The blockers at a job's last gate. The rules ask only about the first job in a queue.

    What stops the whole queue comes first, so a job joins a semaphore's line only when nothing else is in its way.
    """
    name = job.spec.queue
    queue = state.queues[name]
    if queue.held:
        yield QueueOnHold(name)
    if (window := queue.spec.window) is not None and not is_open(state.definitions, window, now):
        yield WindowClosed(name, window)
    if queue.active >= queue.spec.limit:
        yield NoSlot(job)
    if state.paused:
        yield Paused()
    if not state.ready:
        yield EngineNotReady()
    if state.semaphores or job.spec.uses:
        yield from at_semaphores(state, job, now)


def at_semaphores(state: State, job: Job, now: datetime) -> Iterator[SemaphoreBlocker]:
    if job.for_each is not None and (limit := job.for_each.limit) is not None:
        semaphore = state.semaphores.get(name := fan_out_semaphore(job))
        first = first_in_line(state, name, now)
        if semaphore is not None and (semaphore.used >= limit or (first and place_of(first) < place_of(job))):
            yield FanOutLimit(name, limit)
    yield from _at_schedule(state, job, now)
    for resource, amount in job.spec.uses.items():
        name = RESOURCE + resource
        if not has_room(state, resource, amount):
            yield NoRoom(name, resource, amount)
        elif (first := first_in_line(state, name, now)) is not None and place_of(first) < place_of(job):
            yield EarlierClaim(name, resource, first)


def has_room(state: State, resource: str, amount: Amount) -> bool:
    capacity = capacity_of(state, resource)
    return capacity > 0 and used_of(state, resource) + (capacity if amount == "all" else amount) <= capacity


def exceeds_capacity(state: State, resource: str, amount: Amount) -> bool:
    """Whether there would be no room even with the resource free, as its capacity was lowered."""
    return (1 if amount == "all" else amount) > capacity_of(state, resource)


def _at_schedule(state: State, job: Job, now: datetime) -> Iterator[SemaphoreBlocker]:
    if job.schedule is None or (semaphore := state.semaphores.get(name := SCHEDULE + job.schedule)) is None:
        return
    if (most := most_at_once(state, job.schedule)) is None:
        return
    if len(semaphore.holders) >= most:
        yield EarlierJob(name, state.jobs[next(iter(semaphore.holders))])
    elif (first := first_in_line(state, name, now)) is not None and place_of(first) < place_of(job):
        yield EarlierJob(name, first)


def first_in_line(state: State, name: str, now: datetime) -> Job | None:
    """The first job that waits for the semaphore and could start if it had it."""
    semaphore = state.semaphores.get(name)
    if semaphore is None or not semaphore.line:
        return None
    if name.startswith(RESOURCE) and not capacity_of(state, name.removeprefix(RESOURCE)):
        return None
    stopped_queues = set()
    for _, id in semaphore.line:
        job = state.jobs[id]
        if job.spec.queue in stopped_queues:
            continue
        queue = state.queues[job.spec.queue]
        if queue.held or (queue.spec.window is not None and not is_open(state.definitions, queue.spec.window, now)):
            stopped_queues.add(job.spec.queue)
        elif not any(exceeds_capacity(state, *use) for use in job.spec.uses.items()):
            return job
    return None


def run_at_queue_gate(state: State, run: Run, *, has_steps_left: bool = True) -> Iterator[Blocker]:
    """The blockers at a run's last gate, which stops only the runs of a schedule."""
    if run.schedule is None or (most := most_at_once(state, run.schedule)) is None:
        return
    working = runs_at_work(state, run.owner, has_steps_left=has_steps_left)
    at_work = (other for other in working if other.schedule == run.schedule or other.date == run.date)
    in_its_line = (state.runs[id] for id in line_of(state, run.owner, run.schedule).oldest(most) if id < run.id)
    older_of_its_date = takewhile(lambda other: other is not run, runs_from(state, run.owner, run.date))
    in_other_lines = (other for other in older_of_its_date if other.gate is QUEUED and other.schedule != run.schedule)
    ahead: Iterator[Run | StartedRun] = chain(at_work, in_its_line, in_other_lines)
    if len(found := list(islice(ahead, most))) == most:
        yield EarlierRun(found[0])


def most_at_once(state: State, schedule: str) -> int | None:
    """How many of the schedule's jobs or runs may be active together. None for any number."""
    spec = state.definitions.schedules.get(schedule)
    if spec is not None and spec.overlap == "allow":
        return None
    return state.backfills[schedule].max_open if schedule in state.backfills else 1


def runs_at_work(state: State, owner: str, *, has_steps_left: bool) -> Iterator[StartedRun]:
    """A workflow's started runs that go on by themselves, and don't only wait on a failure, an event or a person.

    A cancelled one does, until its last job has ended. With no step left, the idle ones needn't be looked at.
    """
    started = state.started_runs.get(owner, {})
    working = started.keys() & state.working.keys()
    yield from (started[id] for id in sorted(working))
    if has_steps_left:
        yield from (run for id, run in started.items() if id not in working and _is_about_to_work(state, id))


def _is_about_to_work(state: State, run_id: int) -> bool:
    if (run := state.runs.get(run_id)) is None or not run.waiting:
        return False
    # A job with nothing in its way is about to be moved on, by a step that is still to come.
    waiting = (job for id in run.jobs if (job := state.jobs[id]).gate is DEPENDENCY_WAIT)
    return any(next(before_event_gate(state, job), None) is None for job in waiting)


def _backfills_ahead(state: State, waiter: Job | Run, its_run: Job | Run) -> Iterator[Blocker]:
    for name, backfill in state.backfills.items():
        if backfill.owner in (waiter.owner, its_run.owner) and backfill.begun < len(backfill.dates):
            day = backfill.dates[backfill.begun]
            if day < waiter.date:
                yield BackfillAhead(name, day)


def _at_event_gate(waiter: Job | Run) -> Iterator[Blocker]:
    return (MissingEvent(waiter, waits) for waits in needs_of(waiter))


def _while_active(state: State, job: Job) -> Iterator[Blocker]:
    if (child := state.jobs.get(job.child or 0)) is not None:
        yield UnfinishedChild(child)
    if job.id in state.queues[job.spec.queue].returning:
        yield NoSlot(job)
    if job.spec.agent is not None and job.id in state.unassigned.get(job.spec.agent, ()):
        yield NoAgent(job.spec.agent)
    elif job.agent is not None and not state.agents[job.agent].connected:
        yield SilentAgent(job.agent)
    else:
        for _, name, task in live_tasks(job):
            yield LiveTask(name, started=task.started_at is not None, agent=job.agent)


def _unfinished_members(state: State, run: Run) -> Iterator[Blocker]:
    for id in run.jobs:
        job = state.jobs[id]
        if job.status not in FINISHED or (job.status in TROUBLED and not is_handled(job)):
            yield UnfinishedMember(job)
