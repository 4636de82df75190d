"""Results: each must come from a job that has run by the time it is read."""

from collections.abc import Container

from latchlog.engine.model.definitions import WorkflowDefinition
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.text.result_uses import ResultUse, result_uses
from latchlog.engine.rules.text.walking import KeyPath


def check_results(checker: Checker) -> None:
    definitions = checker.definitions
    uses = {name: found for name, job in definitions.jobs.items() if (found := result_uses(job))}
    placed = set()
    for name, workflow in definitions.workflows.items():
        _check_workflow(checker, name, workflow, uses)
        placed |= {member.job or place for place, member in workflow.jobs.items()}
    for name in (name for name in uses if name not in placed):
        for use in uses[name]:
            if not _is_own(use, name):
                problem = f"reads the result of {use.job!r}, but is in no workflow; put it after that job in one"
                checker.error(("jobs", name, *use.path), _too_early(name) if use.job == name else problem)
    for section in "events", "schedules":
        for use in result_uses(getattr(definitions, section)):
            checker.error((section, *use.path), "results can be read only in a run, by its jobs and as it ends")


def _check_workflow(
    checker: Checker, name: str, workflow: WorkflowDefinition, uses: dict[str, list[ResultUse]]
) -> None:
    definitions = checker.definitions
    for place, member in workflow.jobs.items():
        definition = member.job or place
        at = ("workflows", name, "jobs", place)
        reads: list[tuple[KeyPath, ResultUse]] = [(("jobs", definition), use) for use in uses.get(definition, ())]
        if member.parameters:
            reads += [(at, use) for use in result_uses({"parameters": member.parameters})]
        if member.profile in definitions.profiles:
            reads += [(("profiles", member.profile), use) for use in result_uses(definitions.profiles[member.profile])]
        earlier = _predecessors(workflow, place) if reads or member.for_each else ()
        for path, use in reads:
            if not _is_own(use, place):
                checker.error((*path, *use.path), _order_problem(checker, name, place, use.job, earlier))
        if member.for_each is not None:
            checker.error((*at, "for_each", "job"), _order_problem(checker, name, place, member.for_each.job, earlier))
    for use in result_uses({"wait": workflow.wait}):
        checker.error(("workflows", name, *use.path), "a run waits before any of its jobs has a result")
    for use in result_uses({"raise": workflow.raises, "on_completion": workflow.on_completion}):
        checker.known(("workflows", name, *use.path), "job in this workflow", use.job, workflow.jobs)


def _is_own(use: ResultUse, place: str) -> bool:
    """Whether a job reads its own result, where it may have one: after it has run, or in a later phase."""
    is_in_later_phase = use.path[0] == "phases" and use.path[1] != 0
    return use.job == place and (use.path[0] in ("triggers", "raise") or is_in_later_phase)


def _order_problem(checker: Checker, workflow: str, place: str, source: str, earlier: Container[str]) -> str | None:
    members = checker.definitions.workflows[workflow].jobs
    if source == place:
        return _too_early(place)
    if source not in members:
        hint = checker.suggestion(source, members)
        return f"{place!r} reads the result of {source[:256]!r}, which is not in the workflow {workflow!r}{hint}"
    if source not in earlier:
        return f"{place!r} reads the result of {source!r}, but is not after it in {workflow!r}; add it to its after"
    return None


def _too_early(name: str) -> str:
    return f"{name!r} has no result of its own yet; read it in a later phase, a trigger or a raise"


def _predecessors(workflow: WorkflowDefinition, place: str) -> set[str]:
    found: set[str] = set()
    behind = [place]
    while behind:
        for edge in workflow.jobs[behind.pop()].after:
            if edge.job in workflow.jobs and edge.job not in found:
                found.add(edge.job)
                behind.append(edge.job)
    return found
