import pytest

from latchlog.adapters.scenarios import run_scenario
from tests.scenarios.collected import SCENARIOS


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_every_step_holds(scenario):
    assert run_scenario(scenario).failure is None
