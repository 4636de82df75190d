"""Resources, and what jobs use of them."""

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.rules.checks.checker import Checker


def check_resources(checker: Checker) -> None:
    definitions = checker.definitions
    resources = definitions.resources
    for name, spec in resources.items():
        checker.at_least(("resources", name, "capacity"), spec.capacity, 1)
    for name, job in definitions.jobs.items():
        for resource, amount in job.uses.items():
            path = ("jobs", name, "uses", resource)
            if not checker.known(path, "resource", resource, resources) or amount == "all":
                continue
            checker.at_least(path, amount, 1)
            if amount > (capacity := resources[resource].capacity):
                checker.error(path, f"is more than the capacity of {capacity:,}, so the job could never start")
        if job.uses and (child := _awaited_user(definitions, name)) is not None:
            message = f"the job would hold these while it waits for {child!r}, which uses resources too"
            checker.error(("jobs", name, "uses"), f"{message}; that can deadlock, so give them all to one of the two")


def _awaited_user(definitions: Definitions, parent: str) -> str | None:
    """A job that uses resources, among those that the parent blocks on, however indirectly."""
    seen = {parent}
    unvisited = [parent]
    while unvisited:
        phases = definitions.jobs[unvisited.pop()].phases
        for step in (step for phase in phases for step in (*phase.before, *phase.after) if step.blocking):
            child = step.run_job or ""
            if child in seen or child not in definitions.jobs:
                continue
            if definitions.jobs[child].uses:
                return child
            seen.add(child)
            unvisited.append(child)
    return None
