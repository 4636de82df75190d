"""Takes a scenario's steps on a simulation, up to the first that doesn't hold."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from latchlog.adapters.scenarios.expectations import Difference, Expectation, differences
from latchlog.adapters.scenarios.loading import Scenario, Step
from latchlog.engine.model.commands import Command, SetProperty
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.runtime import admission
from latchlog.engine.simulation.simulator import Simulation


class Failure(Struct, frozen=True):
    """The first step that did not hold. `step` counts from 1, and `time` is the virtual clock's."""

    step: int
    line: int
    time: datetime
    differences: list[Difference]


class Result(Struct, frozen=True):
    """How a scenario went. `simulation` is as the last step taken left it, with its whole `log`."""

    simulation: Simulation
    failure: Failure | None


def run_scenario(scenario: Scenario) -> Result:
    simulation = Simulation(scenario.start, scenario.outcomes)
    simulation.apply(scenario.definitions)
    for number, step in enumerate(scenario.steps, 1):
        if found := _run_step(step, simulation):
            return Result(simulation, Failure(step=number, line=step.line, time=simulation.now, differences=found))
    return Result(simulation, failure=None)


def _run_step(step: Step, simulation: Simulation) -> list[Difference]:
    if isinstance(step.value, Expectation):
        return differences(step.value, simulation)
    if isinstance(step.value, timedelta):
        pass_time = simulation.down if step.kind == "down" else simulation.advance
        pass_time(step.value)
        return []
    must_be_accepted = step.kind in ("do", "apply")
    try:
        _execute(step.value, simulation)
    except Refused as refusal:
        return [Difference(step.kind, "accepted", f"refused: {refusal}")] if must_be_accepted else []
    return [] if must_be_accepted else [Difference(step.kind, "refused", "accepted")]


def _execute(value: Command | Definitions | InvalidDefinitions, simulation: Simulation) -> None:
    if isinstance(value, InvalidDefinitions):
        raise value
    if isinstance(value, Definitions):
        simulation.apply(value)
        return
    command = admission.copy_of(value, Limits())
    if isinstance(command, SetProperty) and command.secret:
        # The rules see only a secret's version, and a pretended task never looks up its value.
        command = replace(command, value="pretended")
    simulation.do(command)
