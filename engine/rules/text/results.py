"""Reading a job's result from a token or an expression. Only jobs of the same run can be read, so dates never mix."""

from typing import Any

from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import SUCCEEDED
from latchlog.engine.rules.decision import FinishedJobs
from latchlog.engine.rules.text.scope import Scope
from latchlog.projections.results import giver_of_result, named_value, result_of


def read_result(scope: Scope, member: str, name: str | None = None) -> Any:
    """None if there is no such value. A fan-out gives a list, with a value from each of its jobs that succeeded."""
    if scope.finished is None:
        return None
    own = scope.job
    if own is not None and member == (own.member or own.definition):
        return named_value(result_of(own), name)
    run = scope.run or (_closed_run(scope, own.run) if own and own.run else None)
    ids = () if run is None else run.members.get(member, ())
    jobs = [job for id in ids if (job := _job(scope, id)) is not None]
    if not jobs:
        return None
    if jobs[0].for_each is None:
        return named_value(result_of(giver_of_result(jobs)), name)
    values = [named_value(result_of(job), name) for job in jobs if job.status in SUCCEEDED]
    return None if None in values else values


def _job(scope: Scope, id: int) -> Job | None:
    found = scope.state.jobs.get(id) or scope.state.retired.get(id) or _finished(scope).job(id)
    return found if isinstance(found, Job) else None


def _closed_run(scope: Scope, id: int) -> Run | None:
    found = scope.state.retired.get(id) or _finished(scope).run(id)
    return found if isinstance(found, Run) else None


def _finished(scope: Scope) -> FinishedJobs:
    assert scope.finished is not None
    return scope.finished
