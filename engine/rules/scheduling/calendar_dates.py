"""Adding holidays to a calendar by command, and taking them away."""

from datetime import date
from typing import cast

from latchlog.engine.model.commands import AddHolidays, CalendarAction
from latchlog.engine.model.entries import CalendarChanged
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.queues import reconsider_waiting
from latchlog.engine.rules.lookup import given_date
from latchlog.engine.rules.scheduling.schedules import plan

MOST_CHANGED_DATES = 1_000


def change_holidays(d: Decision, command: CalendarAction) -> None:
    state = d.state
    name = command.calendar
    if name not in state.definitions.calendars:
        raise unknown("calendar", name, state.definitions.calendars)
    if not command.dates or not all(command.dates):
        raise Refused("invalid", "give one date or more, and leave none blank")
    days = tuple(sorted({cast(date, given_date(d, text)) for text in command.dates}))
    earlier = state.calendar_changes[name].dates if name in state.calendar_changes else {}
    if len({*earlier, *days}) > MOST_CHANGED_DATES:
        limit = f"commands can change at most {MOST_CHANGED_DATES:,} dates of a calendar"
        raise Refused("too_large", f"{limit}; list them in its definition")
    d.accept(command)
    if isinstance(command, AddHolidays):
        d.act(CalendarChanged, name, added=days)
    else:
        d.act(CalendarChanged, name, removed=days)
    for schedule, spec in state.definitions.schedules.items():
        upcoming = state.schedules[schedule].next
        # A time that is waiting to be caught up stays, as it does when an apply edits the calendar.
        if spec.calendar == name and (upcoming is None or upcoming > d.now):
            plan(d, schedule)
    reconsider_waiting(d)
