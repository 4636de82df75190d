"""Conditions on waits, raises and triggers: an expression first, and then a time window."""

from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from latchlog.engine.model.definitions import Definitions, WindowCondition
from latchlog.engine.model.entries import ConditionEvaluated
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.text.expressions import evaluate
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.time.windows import is_open


def window_allows(definitions: Definitions, window: WindowCondition, moment: datetime) -> bool:
    return is_open(definitions, window.name, moment, window.timezone) is (window.state == "open")


def check(
    d: Decision,
    purpose: Literal["wait", "submit", "raise", "trigger"],
    scope: Scope,
    expression: str | None,
    window: WindowCondition | None = None,
    *,
    event: str | None = None,
    owner: str | None = None,
) -> ConditionEvaluated:
    """Evaluates a condition and records what the result rested on."""
    result: bool | None = True
    values: dict[str, object] = {}
    error = None
    if expression is not None:
        evaluation = evaluate(expression, replace(scope, finished=d.finished))
        result = evaluation.result
        values = evaluation.values
        error = evaluation.error
    if result and window is not None:
        if window.name in d.state.definitions.windows:
            result = window_allows(d.state.definitions, window, d.now)
            values[f"window {window.name}"] = "open" if result is (window.state == "open") else "closed"
        else:
            result, error = None, f"the window {window.name!r} is no longer defined"
    waiter = scope.job or scope.run
    waiter_id = None if waiter is None else waiter.id
    event_id = scope.event.id if scope.event and waiter is None else None
    wanted = None if window is None else f"{window.name} is {window.state}"
    return d.emit(
        ConditionEvaluated, purpose, result, event, event_id, owner, waiter_id, expression, wanted, values, error
    )
