"""Definitions that set each other off in a circle, and services that nothing stops."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from latchlog.engine.model import commands
from latchlog.engine.model.commands import Command
from latchlog.engine.model.definitions import Definitions, JobDefinition, PhaseStep, WorkflowDefinition
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.checks.cycles import cycles


class _Happening(NamedTuple):
    section: str
    name: str
    verb: str = "runs"

    def __str__(self) -> str:
        return f"{self.section.removesuffix('s')} {self.name!r} {self.verb}"


def check_loops(checker: Checker) -> None:
    jobs = checker.definitions.jobs
    children = {name: [s.run_job for s in _steps(job) if s.run_job and s.blocking] for name, job in jobs.items()}
    blocked = dict(cycles(children))
    for name, circle in blocked.items():
        checker.error(("jobs", name, "phases"), f"blocking run_job steps form a cycle ({circle}) that could never end")
    for happening, circle in cycles(_consequences(checker.definitions), str):
        if happening.section != "jobs" or happening.name not in blocked:
            message = f"this can set itself off in a loop ({circle}); the engine stops one after 1,000 steps"
            checker.warn((happening.section, happening.name), message)
    stops = {s.stop if "/" in s.stop else f"{name}/{s.stop}" for name in jobs for s in _steps(jobs[name]) if s.stop}
    for name, services in checker.services.items():
        for service in sorted(services):
            if f"{name}/{service}" not in stops:
                checker.warn(("jobs", name), f"no step stops its service {service!r}, so it runs until it is killed")


def _steps(job: JobDefinition) -> list[PhaseStep]:
    return [step for phase in job.phases for step in (*phase.before, *phase.after)]


def _consequences(definitions: Definitions) -> dict[_Happening, list[_Happening]]:
    """What each happening can lead to with no person or clock in between."""
    leads: dict[_Happening, list[_Happening]] = {}

    def add_events_of(runs: _Happening, owner: JobDefinition | WorkflowDefinition) -> None:
        leads[runs] += (_Happening("events", raised.event, "is raised") for raised in owner.raises)
        for wait in owner.wait:
            if wait.clears:
                leads[runs].append(_Happening("events", wait.event, "is cleared"))
            if wait.auto_submit != "never":
                leads.setdefault(_Happening("events", wait.event, "is raised"), []).append(runs)

    for name, job in definitions.jobs.items():
        runs = _Happening("jobs", name)
        leads[runs] = [_Happening("jobs", step.run_job) for step in _steps(job) if step.run_job]
        leads[runs] += _effects((trigger.command for trigger in job.triggers), runs)
        add_events_of(runs, job)
    for name, workflow in definitions.workflows.items():
        runs = _Happening("workflows", name)
        leads[runs] = [
            *(_Happening("jobs", member) for member in workflow.job_definitions),
            *_effects(workflow.on_completion, runs),
        ]
        add_events_of(runs, workflow)
    for name, event in definitions.events.items():
        cleared = _Happening("events", name, "is cleared")
        leads[cleared] = list(_effects(event.on_clear, cleared))
    return leads


def _effects(fired: Iterable[Command], firer: _Happening) -> Iterator[_Happening]:
    def named(section: str, name: str) -> _Happening:
        is_own = firer.section == section and name in ("", "[[$JOB NAME]]", "[[$JOBID]]", "[[$SCHEDULE NAME]]")
        return firer if is_own else _Happening(section, name)

    for command in fired:
        match command:
            case commands.RaiseEvent():
                yield _Happening("events", command.event, "is raised")
            case commands.ClearEvent():
                yield _Happening("events", command.event, "is cleared")
            case commands.RestartJob(job=str(name)):
                yield named("jobs", name)
            # Work that is held, or is for another date or time, waits, which ends the loop.
            case commands.SubmitJob(hold=False, at=None, date=None | "CURRENT"):
                yield named("jobs", command.job)
            case commands.BuildWorkflow(hold=False, date=None | "CURRENT"):
                yield named("workflows", command.workflow)
