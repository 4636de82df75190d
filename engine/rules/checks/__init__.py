"""Everything that can be known to be wrong with definitions without looking at the engine's state."""

from latchlog.engine.model.definitions import DEFAULT_QUEUE, Definitions
from latchlog.engine.model.errors import Problem
from latchlog.engine.model.limits import Limits
from latchlog.engine.rules.checks.report import Report

_DEFAULT_LIMITS = Limits()


def check(definitions: Definitions, limits: Limits = _DEFAULT_LIMITS) -> list[Problem]:
    report = Report()
    for name, job in definitions.jobs.items():
        if job.queue != DEFAULT_QUEUE:
            report.known(("jobs", name, "queue"), "queue", job.queue, definitions.queues)
    return report.problems
