"""Every scenario in this folder and in the examples."""

from pathlib import Path

import pytest

from latchlog.adapters.scenarios import read_scenarios, run_scenario
from tests.checkout import CHECKOUT
from tests.replaying import assert_replays

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("*.yaml"), *(CHECKOUT / "examples").glob("*/scenario*.yaml")])
SCENARIOS = [scenario for file in FILES for scenario in read_scenarios(file)]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_every_step_holds_and_the_log_replays(scenario):
    result = run_scenario(scenario)
    assert result.failure is None
    assert_replays(result.simulation.log)
