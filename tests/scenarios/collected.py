"""Every scenario in this folder and in the examples."""

from pathlib import Path

from latchlog.adapters.scenarios import read_scenarios

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("*.yaml"), *(HERE.parents[1] / "examples").glob("*/scenario*.yaml")])
SCENARIOS = [scenario for file in FILES for scenario in read_scenarios(file)]
