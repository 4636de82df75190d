"""The days of the all-day events in an iCalendar file."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from io import StringIO
from itertools import islice, takewhile
from typing import Any

from dateutil.rrule import rrulestr  # type: ignore[import-untyped]
from icalendar import Calendar

from latchlog.engine.model.errors import InvalidDefinitions, Problem

# Counted from an event's start, so that a file gives the same dates whenever it is read.
REPEATED_FOR_YEARS = 50
REPEATED_TO_AT_LEAST = 2080
MOST_DAYS = 20_000


def dates_of_events(text: str, file: str) -> set[date]:
    # A blank at the end of a line belongs to its value, which for a date is then wrong.
    text = "\n".join(line.rstrip() for line in StringIO(text, newline=None))
    try:
        # As bytes, since the library takes text for a path if it names a file.
        calendars = Calendar.from_ical(text.encode(), multiple=True)
    except ValueError as error:
        raise InvalidDefinitions([Problem(f"is not an iCalendar file: {str(error)[:200]}", file=file)]) from None
    if not calendars:
        raise InvalidDefinitions([Problem("has no whole calendar, from BEGIN:VCALENDAR to END:VCALENDAR", file=file)])
    events: list[Any] = [event for calendar in calendars for event in calendar.walk("VEVENT")]
    moved: dict[str, list[Any]] = {}
    for event in events:
        if "RECURRENCE-ID" in event:
            moved.setdefault(str(event.get("UID")), []).append(event)
    days: set[date] = set()
    for event in events:
        try:
            if str(event.get("STATUS")).upper() != "CANCELLED":
                days.update(islice(_days(event, moved.get(str(event.get("UID")), [])), MOST_DAYS + 1))
            if len(days) > MOST_DAYS:
                raise ValueError(f"it takes the file past the limit of {MOST_DAYS:,} days")
        except (ValueError, TypeError, OverflowError) as error:
            message = f"the event {str(event.get('SUMMARY', ''))[:80]!r} can't be used: {str(error)[:200]}"
            raise InvalidDefinitions([Problem(message, file=file)]) from None
    return days


def _days(event: Any, moved: list[Any]) -> Iterator[date]:
    """`moved` are the events that each replace one of its repeats."""
    if broken := [name for name, _ in event.errors if name in ("DTSTART", "DTEND", "RRULE", "RDATE", "EXDATE")]:
        raise ValueError(f"its {broken[0]} is wrong")
    first = _day(event.start)
    length = max(1, (_day(event.end) - first).days)
    left_out = {_day(each) for each in event.exdates}
    if "RECURRENCE-ID" not in event:
        left_out |= {_day(each["RECURRENCE-ID"].dt) for each in moved}
    for start in first, *(_day(start) for start, _ in event.rdates), *_repeats(event, first):
        if start not in left_out:
            yield from (start + timedelta(days) for days in range(length))


def _repeats(event: Any, first: date) -> Iterator[date]:
    last_year = max(first.year + REPEATED_FOR_YEARS, REPEATED_TO_AT_LEAST)
    for rule in event.rrules:
        if str(rule["FREQ"][0] if "FREQ" in rule else "").upper() not in ("YEARLY", "MONTHLY", "WEEKLY"):
            raise ValueError("only yearly, monthly and weekly repeats are read")
        times = rrulestr(rule.to_ical().decode(), dtstart=datetime.combine(first, time()), ignoretz=True)
        within = takewhile(lambda moment: moment.year <= last_year, times)
        yield from (moment.date() for moment in islice(within, MOST_DAYS + 1))


def _day(moment: date) -> date:
    """Some programs write a whole day as local midnight to midnight."""
    if not isinstance(moment, datetime):
        return moment
    if moment.time() != time():
        raise ValueError(f"it has a time of day, {moment:%Y-%m-%d %H:%M}; make it an all-day event, or remove it")
    return moment.date()
