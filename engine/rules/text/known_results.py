"""Remembers the results of expressions, since the evaluator takes many times longer than the reads that it makes.

An expression depends on nothing but what it reads. So its text and the values read so far settle what it reads next,
or else its result. Every value is still read afresh, and only the evaluator is spared.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from latchlog.engine.model.errors import Refused
from latchlog.engine.rules.text.scope import Scope

MOST_PATHS = 20_000
MOST_READS = 32
LONGEST_VALUE = 256


class Read(NamedTuple):
    """A call that an expression makes on its scope. Its value is recorded under `label`."""

    function: Callable[..., object]
    arguments: tuple[str, ...]
    label: str


# What comes next, by an expression's text followed by the values that it has read.
_next_by_path: dict[tuple[object, ...], Read | bool] = {}


def recall(source: str, scope: Scope) -> tuple[bool, dict[str, Any]] | None:
    """The result and the values read, if the expression has read these values before."""
    path: tuple[object, ...] = (source,)
    values = {}
    step = _next_by_path.get(path)
    while isinstance(step, Read):
        function, arguments, label = step
        try:
            values[label] = value = function(scope, *arguments)
        except Refused:
            return None
        path += (value,)
        step = _next_by_path.get(path)
    return None if step is None else (step, values)


def remember(source: str, reads: Sequence[tuple[Read, object]], *, result: bool) -> None:
    """Notes an evaluation that made these reads and no others. Each must always give one plain type, or None."""
    if len(reads) > MOST_READS or any(isinstance(value, str) and len(value) > LONGEST_VALUE for _, value in reads):
        return
    if len(_next_by_path) >= MOST_PATHS:
        _next_by_path.clear()
    path: tuple[object, ...] = (source,)
    for read, value in reads:
        _next_by_path[path] = read
        path += (value,)
    _next_by_path[path] = result
