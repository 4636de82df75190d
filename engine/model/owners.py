"""An owner names a job or workflow definition in entries and indexes, as `job:NAME` or `workflow:NAME`."""


def job_owner(name: str) -> str:
    return f"job:{name}"


def workflow_owner(name: str) -> str:
    return f"workflow:{name}"


def is_workflow(owner: str) -> bool:
    return owner.startswith("workflow:")


def definition_of(owner: str) -> str:
    return owner.partition(":")[2]
