"""How far each backfill has come."""

from datetime import date, datetime

from latchlog.engine.model.entries import BackfillAdvanced, BackfillEnded, BackfillStarted
from latchlog.engine.model.owners import work_owner
from latchlog.engine.model.records import Job, Run
from latchlog.projections.folds import fold
from latchlog.projections.state import Backfill, State


def does_work_of(state: State, waiter: Job | Run, schedule: str) -> bool:
    """Whether a job or run of the definition that a schedule makes stands for that schedule's own, on its date.

    Another schedule's does not. Nor does a job that was submitted with other values than the schedule gives.
    """
    schedules = state.definitions.schedules
    if waiter.schedule in schedules:
        return waiter.schedule == schedule
    if isinstance(waiter, Run):
        return True
    spec = schedules[schedule]
    # What a token came to depends on the day, so only plain values can be compared.
    plain = {name: value for name, value in spec.parameters.items() if "[[" not in value}
    return plain.items() <= waiter.parameters.items() and spec.profile in (None, waiter.profile)


def has_completed(state: State, schedule: str, day: date) -> bool:
    """Whether a run that does the work of a schedule has completed for the date."""
    workflow = state.definitions.schedules[schedule].build or ""
    by_schedule = state.completed_by_schedule.get(workflow, {})
    makers = [name for name, days in by_schedule.items() if day in days and name in state.definitions.schedules]
    return day in state.completed.get(workflow, ()) and (not makers or schedule in makers)


def forget_completion(state: State, run: Run) -> None:
    """Takes back the date of a completed run that is reopened. Other schedules' runs of that date still count."""
    by_schedule = state.completed_by_schedule.get(run.definition, {})
    if run.schedule in by_schedule:
        by_schedule[run.schedule].discard(run.date)
    if not any(run.date in days for days in by_schedule.values()):
        state.completed[run.definition].discard(run.date)


def forget_end(state: State, waiter: Job | Run, *, had_succeeded: bool) -> None:
    """Tells the backfills that a job's or run's outcome no longer stands. One that went by it waits again."""
    for name, backfill in state.backfills.items():
        if (day := backfill.closed.pop(waiter.id, None)) is not None:
            backfill.open[waiter.id] = day
            backfill.given_up.pop(day, None)
        elif had_succeeded and waiter.owner == backfill.owner and does_work_of(state, waiter, name):
            backfill.succeeded_meanwhile.pop(waiter.date, None)


def note_end(state: State, waiter: Job | Run, time: datetime, *, succeeded: bool) -> None:
    """Tells the backfills of a job or run that needs no more attention. One that waited for it goes on at once."""
    for name, backfill in state.backfills.items():
        if (day := backfill.open.pop(waiter.id, None)) is not None:
            backfill.closed[waiter.id] = day
            if not succeeded:
                backfill.given_up[day] = "Skipped" if waiter.status == "Skipped" else "Cancelled"
            state.timers.set("backfill", name, time)
            continue
        is_in_range = waiter.owner == backfill.owner and backfill.dates[0] <= waiter.date <= backfill.dates[-1]
        if succeeded and is_in_range and does_work_of(state, waiter, name):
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
    backfill.closed = {}
    state.timers.cancel("backfill", entry.schedule)
    state.schedules[entry.schedule].ended_backfill = backfill
