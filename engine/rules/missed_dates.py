"""The alert for business dates that an outage left without their job or run."""

from collections.abc import Iterable
from datetime import date

from latchlog.engine.rules.counted_alerts import add_cause, end_cause
from latchlog.engine.rules.decision import Decision

DATES_MISSED = "dates_missed"


def alert_missed_dates(d: Decision, schedule: str, days: Iterable[date], *, may_have_run: bool) -> None:
    spec = d.state.definitions.schedules[schedule]
    about = f"jobs.{spec.submit}" if spec.build is None else f"workflows.{spec.build}"
    for day in days:
        remedy = f"latchlog backfill {schedule} --from {day} --to {day} makes it up"
        if may_have_run:
            text = f"the restored log can't tell whether the schedule {schedule} ran for {day}; if not, {remedy}"
        else:
            text = f"the schedule {schedule} missed {day} while the engine was down or paused; {remedy}"
        add_cause(d, DATES_MISSED, about, f"date:{day}", text)


def date_made_up(d: Decision, about: str, day: date) -> None:
    """Stops counting a date as missed, now that the definition `about` has a job or run for it."""
    if about in d.state.alerted:
        end_cause(d, DATES_MISSED, about, f"date:{day}")
