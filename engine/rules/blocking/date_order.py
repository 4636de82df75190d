"""`in_order`: waking the jobs and runs that a change to an earlier business date frees, or holds up again.

Only those of the earliest open date can be past their dependency gate. So when that date changes, it is enough to wake
the date that is now the earliest, or the one that was.
"""

from datetime import timedelta
from heapq import nsmallest
from itertools import groupby

from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.decision import Decision
from latchlog.projections.turns import runs_from

_DAY = timedelta(days=1)


def wake_later_jobs(d: Decision, job: Job) -> None:
    """Follows a job that is new, has ended, or has work to do again."""
    dates = d.state.open_dates.get(job.owner)
    if not dates:
        return
    first, *rest = nsmallest(2, dates)
    if job.date < first:
        later = dates[first]
    elif rest and job.id == next(iter(dates[first])):
        later = dates[rest[0]]
    else:
        return
    d.steps.extend(Advance(d.because, id) for id, failure in later.items() if failure is None)


def wake_later_runs(d: Decision, run: Run) -> None:
    """Follows a run that was built, closed or reopened."""
    dates = d.state.run_dates.get(run.owner)
    if not dates or dates[0][0] < run.date or dates[-1][0] == run.date:
        return
    _, later = next(groupby(runs_from(d.state, run.owner, run.date + _DAY), key=lambda other: other.date))
    d.steps.extend(Advance(d.because, other.id) for other in later if other.spec.in_order and other.gate is not None)


def wake_behind_backfill(d: Decision, owner: str) -> None:
    """Follows a backfill of the job or workflow whose next date has changed."""
    state = d.state
    for waiter in map(state.record, state.owned.get(owner, ())):
        jobs = [state.jobs[id] for id in waiter.jobs] if isinstance(waiter, Run) else []
        d.steps.extend(Advance(d.because, each.id) for each in (waiter, *jobs) if each.spec.in_order and each.gate)
