"""Scenario files: definitions put to the test on a virtual clock."""

from latchlog.adapters.scenarios.loading import Scenario, read_scenarios
from latchlog.adapters.scenarios.runner import Failure, Result, run_scenario

__all__ = ["Failure", "Result", "Scenario", "read_scenarios", "run_scenario"]
