"""The only way state changes."""

from collections.abc import Sequence

from latchlog.engine.model.entries import BaseEntry

# Importing a projection registers its folds.
from latchlog.projections import (  # noqa: F401
    agents,
    alerts,
    approvals,
    backfills,
    calendars,
    clock_changes,
    definitions,
    engine,
    event_claims,
    events,
    fan_out,
    file_dates,
    jobs,
    outlook,
    phases,
    priorities,
    restarts,
    runs,
    schedules,
    semaphores,
)
from latchlog.projections.folds import FOLDS
from latchlog.projections.state import State

__all__ = ["FOLDS", "evolve"]


def evolve(state: State, entries: Sequence[BaseEntry]) -> None:
    folds = FOLDS
    for entry in entries:
        folds[type(entry)](state, entry)
    if entries:
        state.position = entries[-1].position
