"""When jobs are due, and when they are expected to end.

A job takes the median of its definition's recent durations, or no time if it has never succeeded. It starts as soon as
its time has come and its predecessors have ended. Events, holds, approvals and queues are taken to cause no more delay,
and a failure that nothing handles is taken to be restarted now. So an estimate errs on the early side.

Alerts are judged by that. What people read is made with `guess`, under which a job that has never succeeded takes a
minute for each phase, as it does in a forecast.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from graphlib import TopologicalSorter

from msgspec import Struct

from latchlog.engine.model.definitions import JobDefinition
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import ACTIVE, CANCELLED, DEPENDENCY_WAIT, FINISHED, SKIPPED, TROUBLED
from latchlog.engine.rules.time.calendars import add_days
from latchlog.engine.rules.time.days import day_start, next_time_of_day
from latchlog.projections.clock_changes import start_on_present_clock
from latchlog.projections.state import State
from latchlog.projections.turns import runs_from

_NO_TIME = timedelta(0)
_SECOND = timedelta(seconds=1)
GUESS_PER_PHASE = timedelta(minutes=1)


class Estimate(Struct, gc=False):
    """`after` is the predecessor that ends last. `work_left` is the part of its path that has yet to start."""

    start: datetime
    end: datetime
    after: int | None
    work_left: timedelta


def due_of(state: State, waiter: Job | Run) -> datetime | None:
    """The first time the clock shows `due` after the requested time or, if that is earlier, the date's end."""
    if waiter.spec.due is None:
        return None
    run = state.runs.get(waiter.run or 0) if isinstance(waiter, Job) else None
    since = (run or waiter).requested + _SECOND
    date_ends = day_start(state.definitions, add_days(waiter.date, 1) or waiter.date)
    return next_time_of_day(state.definitions, min(since, date_ends), waiter.spec.due)


def usual_duration(state: State, definition: str) -> timedelta | None:
    recent = sorted(state.durations.get(definition, ()))
    return recent[len(recent) // 2] if recent else None


def guessed_duration(state: State, name: str, spec: JobDefinition) -> timedelta:
    usual = usual_duration(state, name)
    return GUESS_PER_PHASE * len(usual_work(spec)) if usual is None else usual


def usual_work(spec: JobDefinition) -> list[list[str]]:
    """The tasks of each phase that takes time on a good day. A service takes none of its own."""
    phases = (phase for phase in spec.phases if phase.enabled and phase.execute != "on_failure")
    work = ([name for name, task in phase.tasks.items() if not task.service] for phase in phases)
    return [tasks for tasks in work if tasks]


def estimate(state: State, jobs: Iterable[Job], now: datetime, *, guess: bool = False) -> dict[int, Estimate]:
    """The times of one job or of a run's jobs, predecessors first. Those not expected to run are left out."""
    by_id = {job.id: job for job in jobs}
    estimates: dict[int, Estimate] = {}
    unfinished_items: dict[str | None, list[int]] = {}
    for id in _predecessors_first(by_id):
        job = by_id[id]
        if job.status in (SKIPPED, CANCELLED) or (job.gate is not None and _is_unlikely(job, by_id, estimates)):
            continue
        before = {each.job: estimates[each.job] for each in job.after if each.job in estimates}
        if job.for_each is not None and job.for_each.limit and job.ended_at is None:
            items = unfinished_items.setdefault(job.member, [])
            if len(items) >= job.for_each.limit:  # It takes the place of an earlier item.
                ahead = items[-job.for_each.limit]
                before[ahead] = estimates[ahead]
            items.append(id)
        estimates[id] = _estimate_job(state, job, before, now, guess=guess)
    return estimates


def estimate_run(state: State, run: Run, now: datetime, *, guess: bool = False) -> dict[int, Estimate]:
    """One that waits for earlier dates starts when the earliest of them should end."""
    if run.gate is DEPENDENCY_WAIT:
        first = next(runs_from(state, run.owner))
        if first is not run and first.gate is not DEPENDENCY_WAIT:
            now = expected_end(state, first, now, guess=guess) or now
    return estimate(state, (state.jobs[id] for id in run.jobs), now, guess=guess)


def expected_end(state: State, run: Run, now: datetime, *, guess: bool = False) -> datetime | None:
    """When an open run should end. None until one of its jobs has a duration to go by."""
    if not any(state.jobs[id].definition in state.durations for id in run.jobs):
        return None
    return max([now, *(each.end for each in estimate_run(state, run, now, guess=guess).values())])


def critical_path(estimates: dict[int, Estimate]) -> list[int]:
    """The chain of jobs that leads to the last end, first to last."""
    path = []
    id = max(reversed(estimates), key=lambda each: estimates[each].end, default=None)
    while id is not None:
        path.append(id)
        id = estimates[id].after
    return path[::-1]


def _predecessors_first(jobs: dict[int, Job]) -> Iterable[int]:
    # A run is built in this order. Only predecessors that are added later can be newer than their job.
    if all(each.job < id for id, job in jobs.items() for each in job.after):
        return sorted(jobs)
    graph = {id: [each.job for each in job.after if each.job in jobs] for id, job in jobs.items()}
    return TopologicalSorter(graph).static_order()


def _is_unlikely(job: Job, jobs: dict[int, Job], expected: dict[int, Estimate]) -> bool:
    """Whether it waits for a failure that has not happened, or only for jobs that do."""
    if job.orphaned_handler:
        return True
    waits = can_be_reached = False
    for each in job.after:
        if (predecessor := jobs.get(each.job)) is not None:
            if each.outcome == "failed" and predecessor.status not in TROUBLED:
                return True
            waits = True
            can_be_reached |= each.job in expected or predecessor.status in FINISHED
    return waits and not can_be_reached


def _estimate_job(state: State, job: Job, before: dict[int, Estimate], now: datetime, *, guess: bool) -> Estimate:
    # Each check of a run's risk comes here for every job, and plain loops are quicker than `max` over generators.
    last = None
    work_before = _NO_TIME
    for id, each in before.items():
        if last is None or each.end > before[last].end:
            last = id
        if each.work_left > work_before:
            work_before = each.work_left
    run = state.runs.get(job.run or 0)
    must_run_again = run is not None and job.id in run.troubled and not job.handlers
    if job.ended_at is not None and not must_run_again:
        return Estimate(job.started_at or job.ended_at, job.ended_at, last, work_left=_NO_TIME)
    name = job.definition
    duration = guessed_duration(state, name, job.spec) if guess else usual_duration(state, name) or _NO_TIME
    if job.status in ACTIVE and (started_at := start_on_present_clock(state, job)) is not None:
        return Estimate(started_at, max(now, started_at + duration), last, work_left=_NO_TIME)
    queue = state.queues.get(job.spec.queue)
    start = now if last is None else max(now, before[last].end)
    for time in job.due, job.held_until, run and run.due, run and run.held_until, queue and queue.held_until:
        if isinstance(time, datetime) and time > start:
            start = time
    return Estimate(start, start + duration, last, work_left=work_before + duration)
