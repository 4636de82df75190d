"""What the outcomes of a run's jobs add up to, kept as counts so that no rule has to walk the run."""

from latchlog.engine.model.records import Dependency, Job, Run
from latchlog.engine.model.statuses import FAILED, FINISHED, SKIPPED, SUCCEEDED, TROUBLED
from latchlog.projections.state import State

# The reason on the skip of a branch not taken.
NOT_NEEDED = "not_needed"


def is_not_needed(job: Job) -> bool:
    return job.status is SKIPPED and job.reason == NOT_NEEDED


def counts_as_success(job: Job) -> bool:
    return job.status in SUCCEEDED or (job.status is SKIPPED and job.reason != NOT_NEEDED)


def is_handled(job: Job) -> bool:
    return job.status is FAILED and job.handlers > 0 and not job.handlers_left


def guarded_by(state: State, handler: Job) -> list[Job]:
    """The jobs of an open run whose failure this one waits for."""
    return [state.jobs[each.job] for each in handler.after if each.outcome == "failed"]


def join_run(state: State, run: Run, job: Job) -> None:
    job.run = run.id
    job.workflow = run.definition
    run.jobs.append(job.id)
    run.members.setdefault(job.member or job.definition, []).append(job.id)
    run.unfinished += 1
    link(state, run, job, job.after)


def link(state: State, run: Run, job: Job, after: tuple[Dependency, ...]) -> None:
    """Counts a job as a dependant of these predecessors."""
    for edge in after:
        predecessor = state.jobs[edge.job]
        run.dependants.setdefault(edge.job, []).append(Dependency(job.id, edge.outcome))
        job.unfinished_predecessors += predecessor.status not in FINISHED
        if edge.outcome == "failed":
            predecessor.handlers += 1
            predecessor.handlers_left += not counts_as_success(job)


def recount(state: State, run: Run) -> None:
    """Works out a reopened run's counts afresh, since its jobs could end or be marked while it was closed."""
    jobs = [state.jobs[id] for id in run.jobs]
    run.unfinished = sum(job.status not in FINISHED for job in jobs)
    run.dependants = {}
    run.troubled = {}
    for job in jobs:
        job.unfinished_predecessors = job.handlers = job.handlers_left = 0
    for job in jobs:
        link(state, run, job, job.after)
    for job in jobs:
        _track_failure(run, job)


def count_outcome(state: State, run: Run, job: Job, *, was_finished: bool, was_success: bool) -> None:
    if (job.status in FINISHED) is not was_finished:
        change = 1 if was_finished else -1
        run.unfinished += change
        for dependant in run.dependants.get(job.id, ()):
            state.jobs[dependant.job].unfinished_predecessors += change
    if counts_as_success(job) is not was_success:
        for guarded in guarded_by(state, job):
            guarded.handlers_left += 1 if was_success else -1
            _track_failure(run, guarded)
    _track_failure(run, job)


def _track_failure(run: Run, job: Job) -> None:
    if job.status in TROUBLED and not is_handled(job):
        run.troubled[job.id] = None
    else:
        run.troubled.pop(job.id, None)
