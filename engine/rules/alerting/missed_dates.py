"""The alert for business dates that an outage, a hold or a jump of the clock left without their job or run."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

from latchlog.engine.model.owners import work_owner
from latchlog.engine.model.records import Job, Run
from latchlog.engine.rules.alerting.counted_alerts import add_causes, end_cause
from latchlog.engine.rules.decision import Decision
from latchlog.projections.alerts import DATES_MISSED
from latchlog.projections.backfills import does_work_of

Reason = Literal["outage", "hold", "hold_and_outage", "jump", "removal", "restore"]

_WHILE = {
    "outage": "the engine was down or paused",
    "hold": "it was held",
    "hold_and_outage": "it was held, or the engine was down or paused",
    "jump": "the clock jumped ahead",
    "removal": "it was removed",
}


def alert_missed_dates(d: Decision, schedule: str, days: Sequence[date], reason: Reason) -> None:
    """All the dates share one text with one backfill, so that following it makes them all up, in order."""
    if not days:
        return
    spec = d.state.definitions.schedules[schedule]
    about = f"jobs.{spec.submit}" if spec.build is None else f"workflows.{spec.build}"
    first, last = days[0], days[-1]
    dates, them = (f"{first}", "it") if first == last else (f"{len(days)} dates from {first} to {last}", "them")
    remedy = f"latchlog backfill {schedule} --from {first} --to {last} makes {them} up"
    if reason == "restore":
        text = f"the restored log can't tell whether the schedule {schedule} ran for {dates}; if not, {remedy}"
    else:
        text = f"the schedule {schedule} missed {dates} while {_WHILE[reason]}; {remedy}"
    add_causes(d, DATES_MISSED, about, [_cause(schedule, day) for day in days], text)


def date_made_up(d: Decision, about: str, waiter: Job | Run) -> None:
    """Stops counting a date as missed by each schedule whose work a new job or run of the definition `about` does."""
    if DATES_MISSED not in d.state.alerted.get(about, ()):
        return
    for name, spec in d.state.definitions.schedules.items():
        if work_owner(spec) == waiter.owner and does_work_of(d.state, waiter, name):
            end_cause(d, DATES_MISSED, about, _cause(name, waiter.date))


def _cause(schedule: str, day: date) -> str:
    return f"date:{day} of {schedule}"
