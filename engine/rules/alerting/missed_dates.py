"""The alert for business dates that an outage left without their job or run."""

from collections.abc import Iterable
from datetime import date

from latchlog.engine.model.owners import work_owner
from latchlog.engine.model.records import Job, Run
from latchlog.engine.rules.alerting.counted_alerts import add_cause, end_cause
from latchlog.engine.rules.decision import Decision
from latchlog.projections.backfills import does_work_of

DATES_MISSED = "dates_missed"


def alert_missed_dates(d: Decision, schedule: str, days: Iterable[date], *, may_have_run: bool) -> None:
    spec = d.state.definitions.schedules[schedule]
    about = f"jobs.{spec.submit}" if spec.build is None else f"workflows.{spec.build}"
    for day in days:
        remedy = f"latchlog backfill {schedule} --from {day} --to {day} makes it up"
        if may_have_run:
            text = f"the restored log can't tell whether the schedule {schedule} ran for {day}; if not, {remedy}"
        else:
            text = f"the schedule {schedule} missed {day} while it was removed, or the engine down or paused; {remedy}"
        add_cause(d, DATES_MISSED, about, _cause(schedule, day), text)


def date_made_up(d: Decision, about: str, waiter: Job | Run) -> None:
    """Stops counting a date as missed by each schedule whose work a new job or run of the definition `about` does."""
    if DATES_MISSED not in d.state.alerted.get(about, ()):
        return
    for name, spec in d.state.definitions.schedules.items():
        if work_owner(spec) == waiter.owner and does_work_of(d.state, waiter, name):
            end_cause(d, DATES_MISSED, about, _cause(name, waiter.date))


def _cause(schedule: str, day: date) -> str:
    return f"date:{day} of {schedule}"
