from pathlib import Path

import pytest

from latchlog.adapters.scenarios import read_scenarios, run_scenario

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("*.yaml"), *(HERE.parents[1] / "examples").glob("*/scenario*.yaml")])
SCENARIOS = [scenario for file in FILES for scenario in read_scenarios(file)]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_every_step_holds(scenario):
    assert run_scenario(scenario).failure is None
