"""An owner names a job or workflow definition in entries and indexes, as `job:NAME` or `workflow:NAME`."""

from functools import lru_cache

from latchlog.engine.model.definitions import Schedule

# A definition's jobs then share one string, which the indexes find without comparing characters.
_shared = lru_cache(maxsize=4096)


@_shared
def job_owner(name: str) -> str:
    return f"job:{name}"


def workflow_owner(name: str) -> str:
    return f"workflow:{name}"


@_shared
def is_workflow(owner: str) -> bool:
    return owner.startswith("workflow:")


@_shared
def definition_of(owner: str) -> str:
    return owner.partition(":")[2]


def about_owner(owner: str) -> str:
    """The definition as an alert names it, like `jobs.Load`."""
    return f"{'workflows' if is_workflow(owner) else 'jobs'}.{definition_of(owner)}"


def work_owner(schedule: Schedule) -> str:
    """The owner of the jobs or runs that a schedule makes."""
    return job_owner(schedule.submit or "") if schedule.build is None else workflow_owner(schedule.build)
