"""Reads a scenario file, and finds its mistakes before anything runs."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from latchlog.adapters.definitions import Node, convert, definitions_from, load, read_documents
from latchlog.adapters.definitions.conversion import Converter, type_info
from latchlog.adapters.definitions.loading import line_of
from latchlog.adapters.scenarios.expectations import Expectation, check_names
from latchlog.engine.model.commands import Command
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.rules.checks.report import ProblemReport
from latchlog.engine.simulation.simulator import SimulatedOutcome

_YEARS = range(1970, 3000)


class _RawStep(Struct, frozen=True):
    do: Command | None = None
    refused: Command | None = None
    apply: Node | None = None
    invalid: Node | None = None
    advance: timedelta | None = None
    down: timedelta | None = None
    expect: Expectation | None = None


class _RawScenario(Struct, frozen=True):
    definitions: Node
    steps: list[Node]
    name: str = ""
    start: datetime = datetime(2027, 3, 1, 9, tzinfo=UTC)
    outcomes: dict[str, SimulatedOutcome] = {}


class Step(Struct, frozen=True):
    """A step, ready to run. `kind` is its key. Definitions are loaded, or are the error that loading them gave."""

    kind: str
    line: int
    value: Command | Definitions | InvalidDefinitions | timedelta | Expectation


class Scenario(Struct, frozen=True):
    name: str
    file: str
    start: datetime
    definitions: Definitions
    outcomes: dict[str, SimulatedOutcome]
    steps: list[Step]


def read_scenarios(path: str | Path, overlay: str | None = None) -> list[Scenario]:
    """Reads a file's scenarios. Raises `InvalidDefinitions` with every mistake, each with its file and line.

    The `overlay` is merged over all their definitions."""
    file = str(path)
    scenarios = []
    problems = []
    for document in read_documents(path):
        try:
            scenarios.append(_scenario(document, file, overlay))
        except InvalidDefinitions as error:
            problems += error.problems
    if problems or not scenarios:
        raise InvalidDefinitions(list(dict.fromkeys(problems)) or [Problem("holds no scenario", file=file)])
    return scenarios


def _scenario(document: Node, file: str, overlay: str | None) -> Scenario:
    if isinstance(document.value, dict) and document.value.keys() & set(Definitions.__struct_fields__):
        message = "looks like definitions; a scenario has them under definitions, inline or as a path, and has steps"
        raise InvalidDefinitions([Problem(message, file=file, line=document.line)])
    written = convert(document, _RawScenario, file)
    applied = [_definitions(written.definitions, file, overlay)]
    report = ProblemReport()
    steps = []
    for index, node in enumerate(written.steps):
        if (step := _step(node, index, file, report, overlay)) is None:
            continue
        steps.append(step)
        if step.kind == "apply" and isinstance(step.value, Definitions):
            applied.append(step.value)
        # A name that only definitions with a fault hold would hide that fault.
        elif step.kind == "apply" and isinstance(step.value, InvalidDefinitions):
            raise step.value
        elif isinstance(step.value, Expectation):
            check_names(step.value, applied, report, ("steps", index, "expect"))
    if not written.steps:
        report.error(("steps",), "is empty")
    days = sum(step.value.days for step in steps if isinstance(step.value, timedelta))
    if written.start.year not in _YEARS or written.start.year + days // 365 not in _YEARS:
        report.error(("start",), f"a scenario must stay within the years {_YEARS[0]} to {_YEARS[-1]}")
    runnable = _jobs_and_tasks(applied)
    for name in written.outcomes:
        report.known(("outcomes", name), "job or task", name, runnable)
    if report.problems:
        located = [replace(each, file=file, line=each.line or line_of(document, each.path)) for each in report.problems]
        raise InvalidDefinitions(sorted(located, key=lambda problem: problem.line or 0))
    name = written.name or f"line {document.line}"
    return Scenario(name, file, written.start.astimezone(UTC), applied[0], written.outcomes, steps)


def _step(node: Node, index: int, file: str, report: ProblemReport, overlay: str | None) -> Step | None:
    path = ("steps", index)
    known_problems = len(report.problems)
    written = Converter(file, report).read(node, type_info(_RawStep), path)
    if len(report.problems) > known_problems:
        return None
    given = {kind: value for kind, value in asdict(written).items() if value is not None}
    if len(given) != 1 or not isinstance(node.value, dict) or len(node.value) != 1:
        report.error(path, f"needs exactly one of {', '.join(_RawStep.__struct_fields__)}, with its value")
        return None
    [(kind, value)] = given.items()
    if kind == "expect":
        [parts] = (each.value for each in node.value.values())
        for part, item in parts.items() if isinstance(parts, dict) else ():
            if item.value is None:
                report.error((*path, kind, part), "is blank; write [] to expect none, or remove it")
    if isinstance(value, Node):
        if isinstance(value.value, str) and not os.path.exists(_relative_to(file, value.value)):
            report.error((*path, kind), f"there is no file {_relative_to(file, value.value)}")
            return None
        try:
            value = _definitions(value, file, overlay)
        except InvalidDefinitions as error:
            value = error
    return Step(kind, node.line, value)


def _definitions(node: Node, file: str, overlay: str | None) -> Definitions:
    if isinstance(node.value, str):
        return load(_relative_to(file, node.value), overlay=overlay).definitions
    return definitions_from(node, file, overlay=overlay).definitions


def _relative_to(file: str, path: str) -> str:
    return os.path.join(os.path.dirname(file), path)


def _jobs_and_tasks(applied: list[Definitions]) -> set[str]:
    jobs = [(name, job) for definitions in applied for name, job in definitions.jobs.items()]
    tasks = {f"{name}/{task}" for name, job in jobs for phase in job.phases for task in phase.tasks}
    return tasks | {name for name, _ in jobs}
