"""An owner names a job or workflow definition in entries and indexes, as `job:NAME` or `workflow:NAME`."""

from latchlog.engine.model.definitions import Schedule


def job_owner(name: str) -> str:
    return f"job:{name}"


def workflow_owner(name: str) -> str:
    return f"workflow:{name}"


def is_workflow(owner: str) -> bool:
    return owner.startswith("workflow:")


def definition_of(owner: str) -> str:
    return owner.partition(":")[2]


def work_owner(schedule: Schedule) -> str:
    """The owner of the jobs or runs that a schedule makes."""
    return job_owner(schedule.submit or "") if schedule.build is None else workflow_owner(schedule.build)
