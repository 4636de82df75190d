"""Workflows: their jobs, the order of those, and what fires when a run ends."""

from latchlog.engine.model.definitions import WorkflowDefinition
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.checks.commands import Firer, check_command
from latchlog.engine.rules.checks.cycles import cycles
from latchlog.engine.rules.checks.events import check_waits_and_raises
from latchlog.engine.rules.checks.report import KeyPath


def check_workflows(checker: Checker) -> None:
    for name, workflow in checker.definitions.workflows.items():
        path = ("workflows", name)
        _check_members(checker, (*path, "jobs"), workflow)
        check_waits_and_raises(checker, path, workflow, ())
        for index, raised in enumerate(workflow.raises):
            if raised.status not in (None, "Completed", "Failed"):
                checker.error((*path, "raise", index, "status"), "a workflow raises on Completed or Failed; use one")
        checker.literals((*path, "properties"), workflow.properties)
        for key in workflow.properties:
            checker.name((*path, "properties", key), key)
        for index, command in enumerate(workflow.on_completion):
            check_command(checker, (*path, "on_completion", index), command, Firer(has_workflow=True))


def _check_members(checker: Checker, path: KeyPath, workflow: WorkflowDefinition) -> None:
    jobs = checker.definitions.jobs
    if not workflow.jobs:
        checker.error(path, "is empty, so the workflow could never run; list its jobs")
    for name, member in workflow.jobs.items():
        at = (*path, name)
        if checker.known(at, "job", name, jobs):
            checker.submit(at, name, member.parameters, member.profile)
        checker.parameters((*at, "parameters"), member.parameters)
        repeated = "{} is listed twice; list it once, with outcome: any if either will do"
        checker.unique((*at, "after"), (after.job for after in member.after), repeated)
        for index, after in enumerate(member.after):
            if after.job in jobs and after.job not in workflow.jobs:
                checker.error((*at, "after", index), f"job {after.job!r} is not in this workflow; add it to its jobs")
            else:
                checker.known((*at, "after", index), "job in this workflow", after.job, workflow.jobs)
    predecessors = {name: [after.job for after in member.after] for name, member in workflow.jobs.items()}
    for name, circle in cycles(predecessors):
        checker.error((*path, name, "after"), f"the jobs wait for each other in a cycle ({circle}); remove one after")
