"""Everything that can be known to be wrong with definitions without looking at the engine's state."""

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Problem
from latchlog.engine.model.limits import DEFAULT_LIMITS, Limits
from latchlog.engine.rules.checks.agents import check_agents
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.checks.deliveries import check_deliveries
from latchlog.engine.rules.checks.events import check_events
from latchlog.engine.rules.checks.jobs import check_jobs
from latchlog.engine.rules.checks.labels import check_labels
from latchlog.engine.rules.checks.loops import check_loops
from latchlog.engine.rules.checks.parameter_types import check_parameter_types
from latchlog.engine.rules.checks.private import check_private_events
from latchlog.engine.rules.checks.resources import check_resources
from latchlog.engine.rules.checks.results import check_results
from latchlog.engine.rules.checks.times import check_frequencies_are_met, check_times
from latchlog.engine.rules.checks.values import check_values
from latchlog.engine.rules.checks.workflows import check_workflows
from latchlog.engine.rules.checks.working_days import check_working_days

_SUBJECTS = (
    check_values,
    check_deliveries,
    check_times,
    check_events,
    check_jobs,
    check_parameter_types,
    check_resources,
    check_workflows,
    check_results,
    check_private_events,
    check_labels,
    check_working_days,
    check_loops,
    check_agents,
    check_frequencies_are_met,  # Last, since it needs to know that nothing else is wrong.
)


def check(definitions: Definitions, limits: Limits = DEFAULT_LIMITS) -> list[Problem]:
    """Returns errors and warnings, each with the path of keys that leads to it."""
    checker = Checker(definitions, limits)
    for subject in _SUBJECTS:
        subject(checker)
    return checker.problems
