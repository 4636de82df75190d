"""How far each backfill has come."""

from datetime import datetime

from latchlog.engine.model.entries import BackfillAdvanced, BackfillEnded, BackfillStarted
from latchlog.engine.model.owners import work_owner
from latchlog.engine.model.records import Job, Run
from latchlog.projections.folds import fold
from latchlog.projections.state import Backfill, State


def note_end(state: State, waiter: Job | Run, time: datetime, *, succeeded: bool) -> None:
    """Tells the backfills of a job or run that needs no more attention. One that waited for it goes on at once."""
    for name, backfill in state.backfills.items():
        if backfill.open.pop(waiter.id, None) is not None:
            state.timers.set("backfill", name, time)
        elif succeeded and waiter.owner == backfill.owner and backfill.dates[0] <= waiter.date <= backfill.dates[-1]:
            backfill.succeeded_meanwhile[waiter.date] = None


@fold(BackfillStarted)
def _started(state: State, entry: BackfillStarted) -> None:
    state.backfills[entry.schedule] = Backfill(
        id=entry.position,
        owner=work_owner(state.definitions.schedules[entry.schedule]),
        actor=entry.actor,
        dates=entry.dates,
        max_open=entry.max_open,
        force=entry.force,
    )


@fold(BackfillAdvanced)
def _advanced(state: State, entry: BackfillAdvanced) -> None:
    backfill = state.backfills[entry.schedule]
    backfill.begun += 1
    if entry.waiter is not None:
        backfill.open[entry.waiter] = entry.date


@fold(BackfillEnded)
def _ended(state: State, entry: BackfillEnded) -> None:
    backfill = state.backfills.pop(entry.schedule)
    backfill.status = entry.status
    backfill.succeeded_meanwhile = {}
    state.timers.cancel("backfill", entry.schedule)
    state.schedules[entry.schedule].ended_backfill = backfill
