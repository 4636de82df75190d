"""Every scenario in this folder and in the examples."""

from pathlib import Path

from latchlog.adapters.scenarios import read_scenarios
from tests.checkout import CHECKOUT

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("*.yaml"), *(CHECKOUT / "examples").glob("*/scenario*.yaml")])
SCENARIOS = [scenario for file in FILES for scenario in read_scenarios(file)]
