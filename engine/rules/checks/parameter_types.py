"""Parameters' types, and the values that definitions give them. A value with tokens can't be judged yet."""

from collections.abc import Iterator, Mapping

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.parameter_types import Schema, schema_problem, value_problem
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.text.tokens import has_tokens
from latchlog.engine.rules.text.walking import KeyPath


def check_parameter_types(checker: Checker) -> None:
    jobs = checker.definitions.jobs
    sound: dict[tuple[str | None, str], Schema] = {}
    for name, job in jobs.items():
        for parameter, schema in job.parameter_types.items():
            path = ("jobs", name, "parameter_types", parameter)
            if problem := schema_problem(schema):
                checker.error(path, problem)
            elif checker.known(path, "parameter", parameter, job.parameters):
                sound[name, parameter] = schema
    for at, submitted, values in _given_values(checker.definitions) if sound else ():
        for parameter, text in values.items():
            if (submitted, parameter) in sound and text is not None and not has_tokens(text):
                checker.error((*at, "parameters", parameter), value_problem(sound[submitted, parameter], text))


def _given_values(definitions: Definitions) -> Iterator[tuple[KeyPath, str | None, Mapping[str, str | None]]]:
    for name, job in definitions.jobs.items():
        yield ("jobs", name), name, job.parameters
    for name, schedule in definitions.schedules.items():
        yield ("schedules", name), schedule.submit, schedule.parameters
    for workflow, spec in definitions.workflows.items():
        for name, member in spec.jobs.items():
            yield ("workflows", workflow, "jobs", name), member.job or name, member.parameters
