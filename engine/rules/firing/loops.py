"""Loop protection: bounds on the automatic steps that one outside cause can set off."""

from datetime import date

from latchlog.engine.model.records import Origin
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.decision import Decision
from latchlog.projections.state import State

MOST_DEPTH = 1_000
MOST_STEPS = 100_000


def step_from(origin: Origin, day: date | None) -> Origin:
    return Origin(origin.root, origin.depth + 1, day, origin.requesters)


def is_runaway(state: State, origin: Origin) -> bool:
    return origin.depth > MOST_DEPTH or state.steps_by_root.get(origin.root, 0) > MOST_STEPS


def alert_runaway(d: Decision, origin: Origin, outcome: str) -> None:
    extent = f"a chain of over {MOST_DEPTH:,}" if origin.depth > MOST_DEPTH else f"over {MOST_STEPS:,}"
    text = f"entry {origin.root} set off {extent} automatic steps, which looks like a loop; {outcome}"
    alert(d, "loop", f"cause:{origin.root}", text)


def origin_on_release(d: Decision, origin: Origin) -> Origin | None:
    """A fresh origin for what loop protection held and an operator now releases. None for any other release."""
    if d.source is not None or not is_runaway(d.state, origin):
        return None
    resolve(d, f"cause:{origin.root}")
    return d.origin()
