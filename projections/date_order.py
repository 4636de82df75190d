"""For each job definition that is `in_order`, the business dates that are not done with.

A job keeps its date open while it is unfinished or has a failure that nothing has handled. Such a failure is remembered
here after the job has left memory, until it is marked or restarted, or a newer job does the same work for that date.
"""

from latchlog.engine.model.owners import job_owner
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import FINISHED, SUCCEEDED, TROUBLED
from latchlog.projections.outcomes import guarded_by, is_handled
from latchlog.projections.state import Failure, OpenDates, State


def is_ordered(state: State, job: Job) -> bool:
    """Whether its date matters to others, as it does if only they were made after `in_order` was applied."""
    return job.spec.in_order or job.owner in state.open_dates


def with_guarded(state: State, job: Job) -> list[Job]:
    """The job, and those whose failure it may have handled."""
    return [job, *guarded_by(state, job)] if job.run in state.runs else [job]


def track(open_dates: OpenDates, state: State, job: Job) -> None:
    dates = open_dates.setdefault(job.owner, {})
    jobs = dates.setdefault(job.date, {})
    if job.status not in FINISHED:
        jobs[job.id] = None
    elif job.status in TROUBLED and not is_handled(job):
        jobs[job.id] = Failure(job.status, _work_of(job))
    else:
        jobs.pop(job.id, None)
    if job.status in SUCCEEDED:
        _drop_redone(jobs, state, job)
    if not jobs:
        del dates[job.date]


def follow_definitions(state: State) -> None:
    """Starts to track the definitions that have become `in_order`, and stops once none of its jobs can be."""
    ordered = [job_owner(name) for name, spec in state.definitions.jobs.items() if spec.in_order]
    for owner in state.open_dates.keys() - {*ordered} - state.owned.keys():
        del state.open_dates[owner]
    for owner in ordered:
        if owner not in state.open_dates:
            state.open_dates[owner] = {}
            for id in state.owned.get(owner, ()):
                track(state.open_dates, state, state.jobs[id])


def _drop_redone(jobs: dict[int, Failure | None], state: State, job: Job) -> None:
    """Forgets the older failures whose work the job has done. Those of an open run must be dealt with there."""
    work = _work_of(job)
    redone = []
    for id, failure in jobs.items():
        if id > job.id:  # The newer ones may be very many.
            break
        if failure is not None and failure.work == work and id not in state.jobs:
            redone.append(id)
    for id in redone:
        del jobs[id]


def _work_of(job: Job) -> str:
    return repr((job.key, sorted(job.parameters.items())))
