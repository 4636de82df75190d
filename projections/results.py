"""A job's result, which is made of those of its tasks."""

from typing import Any

import msgspec

from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import SUCCEEDED


def result_of(job: Job) -> Any:
    """None if it has none. Several tasks' objects are merged, and otherwise the task that ended last wins."""
    result = None
    for each in job.results.values() if job.results else ():
        result = result | each if isinstance(result, dict) and isinstance(each, dict) else each
    return result


def giver_of_result(jobs: list[Job]) -> Job:
    """Which of a run's jobs of one name gives that name's result: the last to succeed, or else the last to end.

    One that never ran counts least, even if it was marked OK.
    """

    def rank(job: Job) -> tuple[bool, bool, float]:
        has_run = job.started_at is not None
        return has_run and job.status in SUCCEEDED, has_run, job.ended_at.timestamp() if job.ended_at else 0

    return max(jobs, key=rank)


def named_value(result: Any, name: str | None) -> Any:
    """The value under a name, or with no name the whole result. None if there is no such value."""
    if name is None:
        return result
    return result.get(name) if isinstance(result, dict) else None


def value_as_text(value: Any) -> str:
    """Text stays as it is, and any other value is written as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
