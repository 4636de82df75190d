"""Workflows: their jobs, the order of those, and what fires when a run ends."""

from latchlog.engine.model.definitions import WorkflowDefinition, WorkflowJob
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.checks.commands import Firer, check_command
from latchlog.engine.rules.checks.cycles import cycles
from latchlog.engine.rules.checks.events import check_waits_and_raises
from latchlog.engine.rules.text.walking import KeyPath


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
        definition = member.job or name
        if definition != name:
            checker.name(at, name)
            if name in jobs:
                checker.error(at, f"is the name of another job than {definition[:256]!r}; choose one that no job has")
        if checker.known(at if member.job is None else (*at, "job"), "job", definition, jobs):
            _check_parameters(checker, at, definition, member)
        _check_fan_out(checker, at, member, workflow)
        if member.not_before is not None and member.not_before == workflow.due:
            checker.warn((*at, "not_before"), "is when the run is due, so it would always be late")
        elif member.not_before is not None and member.not_before == member.due:
            checker.warn((*at, "not_before"), "is when the job is due, so it would always be late")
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


def _check_parameters(checker: Checker, path: KeyPath, definition: str, member: WorkflowJob) -> None:
    given = list(member.parameters)
    if member.for_each is not None:
        given.append(name := member.for_each.parameter)
        declared = checker.definitions.jobs[definition].parameters
        if not checker.known((*path, "for_each", "as"), f"parameter of job {definition!r}", name, declared):
            return
    checker.submit(path, definition, given, member.profile)


def _check_fan_out(checker: Checker, path: KeyPath, member: WorkflowJob, workflow: WorkflowDefinition) -> None:
    def fans_out(name: str) -> bool:
        return name in workflow.jobs and workflow.jobs[name].for_each is not None

    for_each = member.for_each
    for index, after in enumerate(member.after):
        if fans_out(after.job) and after.outcome == "failed":
            problem = f"{after.job!r} is a job for each item, so no one handler fits; give it retries or a trigger"
            checker.error((*path, "after", index), problem)
        elif fans_out(after.job) and for_each is not None:
            problem = f"each item would wait for each of {after.job!r}; put a job between them, which may run nothing"
            checker.error((*path, "after", index), problem)
    if for_each is None:
        return
    if fans_out(for_each.job):
        checker.error((*path, "for_each", "job"), f"{for_each.job!r} has a result for each item; name a single job")
    if for_each.parameter in member.parameters:
        checker.error((*path, "parameters", for_each.parameter), "is given by for_each; remove it here")
    if for_each.limit is not None:
        checker.at_least((*path, "for_each", "limit"), for_each.limit, 1)
