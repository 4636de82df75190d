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
    graph = {id: [each.job for each in job.after if each.job in by_id] for id, job in by_id.items()}
    estimates: dict[int, Estimate] = {}
    unfinished_items: dict[str | None, list[int]] = {}
    for id in TopologicalSorter(graph).static_order():
        job = by_id[id]
        if job.status in (SKIPPED, CANCELLED) or (job.gate is not None and _is_unlikely(job, by_id, estimates)):
            continue
        before = {each: estimates[each] for each in graph[id] if each in estimates}
        if job.for_each is not None and job.for_each.limit and job.ended_at is None:
            items = unfinished_items.setdefault(job.member, [])
            if len(items) >= job.for_each.limit:  # It takes the place of an earlier item.
                ahead = items[-job.for_each.limit]
                before[ahead] = estimates[ahead]
            items.append(id)
        duration = guessed_duration(state, job.definition, job.spec) if guess else usual_duration(state, job.definition)
        estimates[id] = _estimate_job(state, job, duration or timedelta(0), before, now)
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


def _is_unlikely(job: Job, jobs: dict[int, Job], expected: dict[int, Estimate]) -> bool:
    """Whether it waits for a failure that has not happened, or only for jobs that do."""
    after = [(jobs[each.job], each.outcome) for each in job.after if each.job in jobs]
    if job.orphaned_handler or any(outcome == "failed" and each.status not in TROUBLED for each, outcome in after):
        return True
    return bool(after) and all(each.id not in expected and each.status not in FINISHED for each, _ in after)


def _estimate_job(state: State, job: Job, duration: timedelta, before: dict[int, Estimate], now: datetime) -> Estimate:
    last = max(before, key=lambda id: before[id].end, default=None)
    run = state.runs.get(job.run or 0)
    must_run_again = run is not None and job.id in run.troubled and not job.handlers
    if job.ended_at is not None and not must_run_again:
        return Estimate(job.started_at or job.ended_at, job.ended_at, last, work_left=timedelta(0))
    if job.status in ACTIVE and (started_at := start_on_present_clock(state, job)) is not None:
        return Estimate(started_at, max(now, started_at + duration), last, work_left=timedelta(0))
    queue = state.queues.get(job.spec.queue)
    times = job.due, job.held_until, run and run.due, run and run.held_until, queue and queue.held_until
    start = max(now, *(time or now for time in times), *(each.end for each in before.values()))
    work_before = max((each.work_left for each in before.values()), default=timedelta(0))
    return Estimate(start, start + duration, last, work_left=work_before + duration)
