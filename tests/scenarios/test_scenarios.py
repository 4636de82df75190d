from pathlib import Path

import pytest

from latchlog.adapters.scenarios import read_scenarios, run_scenario

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("*.yaml"), *(HERE.parents[1] / "examples").glob("*/scenario*.yaml")])
SCENARIOS = [scenario for file in FILES for scenario in read_scenarios(file)]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_every_step_holds(scenario):
    assert run_scenario(scenario).failure is None


def test_the_scenario_in_the_docs_holds(tmp_path):
    page = (HERE.parents[1] / "docs" / "reference" / "scenarios.md").read_text()
    (tmp_path / "shown.yaml").write_text(page.partition("```yaml\n")[2].partition("```")[0])
    [scenario] = read_scenarios(tmp_path / "shown.yaml")
    assert run_scenario(scenario).failure is None
