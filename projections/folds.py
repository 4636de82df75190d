"""The table of folds, to which each projection adds its own."""

from collections.abc import Callable
from typing import Any, TypeVar

from latchlog.engine.model.entries import BaseEntry
from latchlog.projections.state import State

E = TypeVar("E", bound=BaseEntry)

FOLDS: dict[type[BaseEntry], Callable[[State, Any], None]] = {}


def fold(*kinds: type[BaseEntry]) -> Callable[[Callable[[State, E], None]], Callable[[State, E], None]]:
    def register(function: Callable[[State, E], None]) -> Callable[[State, E], None]:
        FOLDS.update(dict.fromkeys(kinds, function))
        return function

    return register
