"""Backfills: making a schedule's job or run for past dates, oldest first and a few at a time.

The dates are worked out once, and logged. A date is *open* until its job has succeeded or its run has completed, or an
operator has skipped or cancelled it. So a failure stops the dates behind it, as does a restart or a mark that opens a
date again. The fold that closes a date sets the backfill's timer, and each firing begins one more date.
"""

from datetime import date, timedelta
from itertools import takewhile

from latchlog.engine.model.commands import BackfillSchedule, CancelBackfill
from latchlog.engine.model.entries import BackfillAdvanced, BackfillEnded, BackfillStarted, TimerSet
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.statuses import FINISHED, SUCCEEDED
from latchlog.engine.model.views import BackfillPreview
from latchlog.engine.rules.blocking.date_order import wake_behind_backfill
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.queues import dispatch_all
from latchlog.engine.rules.lookup import finished_jobs, given_date
from latchlog.engine.rules.scheduling.schedules import has_work, make_work
from latchlog.engine.rules.time.cron import dates_from
from latchlog.engine.rules.time.days import business_date, day_start
from latchlog.projections.backfills import does_work_of, has_completed

MOST_DAYS = 3_660
# History is searched back to the jobs that ended this long before the first date.
EARLIEST_SUCCESS = timedelta(days=31)


def plan_backfill(d: Decision, command: BackfillSchedule) -> BackfillPreview:
    """The dates that the command would run, and those it would leave out as they have succeeded."""
    definitions = d.state.definitions
    spec = definitions.schedules.get(command.schedule)
    if spec is None:
        raise unknown("schedule", command.schedule, definitions.schedules)
    first, last = given_date(d, command.first), given_date(d, command.last)
    if first is None or last is None or last < first:
        raise Refused("invalid", "a backfill needs a first date, and a last date that is not before it")
    if last > (today := business_date(definitions, d.now, spec.timezone)):
        raise Refused("invalid", f"{last} is still to come; a backfill ends on {today} at the latest")
    if (last - first).days >= MOST_DAYS:
        raise Refused("too_large", f"a backfill spans at most {MOST_DAYS:,} days")
    times = dates_from(definitions, spec, day_start(definitions, first, spec.timezone))
    # A date whose first time is still to come is left to the schedule.
    passed = takewhile(lambda pair: pair[0] <= last and pair[1] <= d.now, times)
    days = [day for day, _ in passed if has_work(definitions, spec, day)]
    succeeded = set() if command.force else _succeeded_dates(d, command.schedule, days, first)
    return BackfillPreview(
        dates=[day for day in days if day not in succeeded],
        succeeded=[day for day in days if day in succeeded],
    )


def start_backfill(d: Decision, command: BackfillSchedule) -> int:
    name = command.schedule
    if d.source is not None:
        raise Refused("denied", "a fired command cannot start a backfill")
    if (running := d.state.backfills.get(name)) is not None:
        raise Refused("conflict", f"a backfill of {name} ({running.id}) is still going; wait for it or cancel it")
    if not 1 <= command.max_open <= MOST_DAYS:
        raise Refused("invalid", f"max_open must be from 1 to {MOST_DAYS:,}")
    plan = plan_backfill(d, command)
    if not plan.dates and plan.succeeded:
        raise Refused("conflict", f"each of those dates of {name} has succeeded; use force to run them again")
    if not plan.dates:
        raise Refused("not_allowed", f"{name} has had nothing due from {command.first} to {command.last}")
    d.accept(command)
    id = d.act(BackfillStarted, name, dates=tuple(plan.dates), max_open=command.max_open, force=command.force).position
    if command.max_open > 1:  # That many of the schedule's jobs or runs may now overlap.
        dispatch_all(d)
    advance_backfill(d, name)
    return id


def advance_backfill(d: Decision, name: str) -> None:
    """Begins the next date if there is room for it, or ends the backfill if nothing is left."""
    state = d.state
    backfill = state.backfills[name]
    d.cause = backfill.id
    if backfill.begun == len(backfill.dates):
        if not backfill.open:
            d.emit(BackfillEnded, name, "Completed")
        return
    if len(backfill.open) >= backfill.max_open:
        return
    day = backfill.dates[backfill.begun]
    has_succeeded = day in backfill.succeeded_meanwhile and not backfill.force
    if (unfinished := _unfinished_for(d, name, day)) is not None:
        d.emit(BackfillAdvanced, name, day, waiter=unfinished)
    elif has_succeeded or not has_work(state.definitions, state.definitions.schedules[name], day):
        d.emit(BackfillAdvanced, name, day)
    else:
        # The job or run is the very next entry, and its id is that position.
        d.cause = d.emit(BackfillAdvanced, name, day, waiter=state.position + 2).position
        make_work(d, name, day, d.now, backfill)
    wake_behind_backfill(d, backfill.owner)
    if len(backfill.open) < backfill.max_open:
        d.emit(TimerSet, "backfill", name, due=d.now)


def cancel_backfill(d: Decision, command: CancelBackfill) -> None:
    """Drops the dates that have not begun. The jobs and runs already made go on."""
    if command.schedule not in d.state.schedules:
        raise unknown("schedule", command.schedule, d.state.schedules)
    if command.schedule not in d.state.backfills:
        raise Refused("not_found", f"no backfill of {command.schedule} is going")
    d.accept(command)
    owner = d.state.backfills[command.schedule].owner
    d.act(BackfillEnded, command.schedule, "Cancelled")
    wake_behind_backfill(d, owner)


def _succeeded_dates(d: Decision, schedule: str, days: list[date], first: date) -> set[date]:
    state = d.state
    spec = state.definitions.schedules[schedule]
    if spec.build is not None:
        return {day for day in days if has_completed(state, schedule, day)}
    horizon = day_start(state.definitions, first) - EARLIEST_SUCCESS
    jobs = finished_jobs(d, spec.submit or "", SUCCEEDED)
    recent = takewhile(lambda job: job.id in state.jobs or (job.ended_at or d.now) >= horizon, jobs)
    return {job.date for job in recent if does_work_of(state, job, schedule)}


def _unfinished_for(d: Decision, schedule: str, day: date) -> int | None:
    """A job or run that is already under way for the date. The backfill waits for that one, and makes no second."""
    state = d.state
    for waiter in map(state.record, state.owned.get(state.backfills[schedule].owner, ())):
        if waiter.date == day and waiter.status not in FINISHED and does_work_of(state, waiter, schedule):
            return waiter.id
    return None
