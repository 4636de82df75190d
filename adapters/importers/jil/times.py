"""Reads a job's date and time attributes."""

import re
from datetime import date, datetime
from typing import NamedTuple

from latchlog.adapters.definitions.scalars import DAY_NAMES
from latchlog.adapters.importers.draft import LeftOut, Plain
from latchlog.adapters.importers.jil.extended_calendars import read_extended
from latchlog.adapters.importers.jil.syntax import Catalog, Record
from latchlog.engine.rules.time.zones import zone_problem, zones_of_city

TIME_KEYS = ("start_times", "start_mins", "days_of_week", "run_calendar", "exclude_calendar", "run_window")
DAY_MINUTES = 24 * 60
_DAY_FIELDS = ("rule", "calendar", "timezone")
_CLOCK = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")


class Times(NamedTuple):
    """When a job is due. Times of day are minutes after midnight, and a `window` includes its last minute.

    With no `minutes` there is only the window, which limits when a condition or a box may start the job."""

    minutes: list[int]
    weekdays: list[str]
    dates: list[date]
    rule: Plain
    # The name and definition of the calendar whose days off are left out or moved.
    calendar: tuple[str, Plain] | None
    window: tuple[int, int] | None
    timezone: str | None

    def has_every_day_of(self, other: "Times | None") -> bool:
        if self.rule:
            return other is not None and all(getattr(self, key) == getattr(other, key) for key in _DAY_FIELDS)
        if other is not None and other.timezone == self.timezone and self.calendar in (None, other.calendar):
            return self.dates in ([], other.dates) and (
                not self.weekdays or (bool(other.weekdays) and set(other.weekdays) <= set(self.weekdays))
            )
        return not (self.weekdays or self.dates or self.calendar)

    def schedule(self, second: str = "") -> Plain:
        """The keys of a schedule with these times. With `second`, it fires that far into each minute."""
        hours_by_minute: dict[int, list[int]] = {}
        for minute in self.minutes:
            hours_by_minute.setdefault(minute % 60, []).append(minute // 60)
        minutes_by_hours: dict[str, list[int]] = {}
        for minute, hours in sorted(hours_by_minute.items()):
            minutes_by_hours.setdefault("*" if len(hours) == 24 else _listed(hours), []).append(minute)
        days = ",".join(self.weekdays) or "*"
        lines = [f"{second} {_listed(each)} {hours} * * {days}".strip() for hours, each in minutes_by_hours.items()]
        keys = {
            "cron": lines[0] if len(lines) == 1 else lines,
            "dates": self.dates,
            **self.rule,
            "calendar": self.calendar and self.calendar[0],
            "timezone": self.timezone,
        }
        return {key: value for key, value in keys.items() if value}


def read_times(record: Record, catalog: Catalog) -> Times | None:
    """Gives None unless `date_conditions` is on, without which AutoSys ignores the other attributes."""
    if not record.flag("date_conditions") or not any(map(record.text, TIME_KEYS)):
        return None
    for one, other in ("start_times", "start_mins"), ("days_of_week", "run_calendar"):
        if record.text(one) and record.text(other):
            raise record.fault(other, f"can't be given with {one}")
    window = _window(record)
    is_started_otherwise = record.text("condition") or record.text("box_name")
    if is_started_otherwise and list(filter(record.text, TIME_KEYS)) == ["run_window"]:
        if window is None:
            return None
        return Times(
            minutes=[], weekdays=[], dates=[], rule={}, calendar=None, window=window, timezone=_timezone(record)
        )
    extended = catalog.extended_calendars.get(record.text("run_calendar"))
    moments = [] if extended else _calendar(record, "run_calendar", catalog)
    minutes = _start_minutes(record, moments)
    if window is not None:
        first, last = window
        inside = [minute for minute in minutes if (minute - first) % DAY_MINUTES <= (last - first) % DAY_MINUTES]
        if not inside or (inside != minutes and not record.text("start_mins")):
            raise record.fault("run_window", "leaves out a start time, which AutoSys may put off or drop")
        minutes = inside
    rule, calendar = _day_rule(extended, catalog) if extended else ({}, None)
    if excluded := _dates(record, "exclude_calendar", catalog):
        if calendar is not None:
            raise record.fault("exclude_calendar", "can't be added to a run_calendar that counts working days")
        calendar = record.text("exclude_calendar"), {"weekend": [], "holidays": excluded}
    return Times(
        minutes=minutes,
        weekdays=_weekdays(record),
        dates=sorted({moment.date() for moment in moments}),
        rule=rule,
        calendar=calendar,
        window=window,
        timezone=_timezone(record),
    )


def clock_time(minute: int) -> str:
    return f"{minute // 60 % 24:02}:{minute % 60:02}"


def _listed(numbers: list[int]) -> str:
    return ",".join(map(str, numbers))


def _minute_of_day(record: Record, key: str, text: str) -> int:
    if (found := _CLOCK.fullmatch(text)) is None:
        raise record.fault(key, f"has {text[:40]!r}, which is not a time such as 06:30")
    return int(found[1]) * 60 + int(found[2])


def _start_minutes(record: Record, moments: list[datetime]) -> list[int]:
    if times := record.items("start_times"):
        return sorted({_minute_of_day(record, "start_times", text) for text in times})
    if past_the_hour := record.items("start_mins"):
        if not all(re.fullmatch(r"[0-5]?[0-9]", text) for text in past_the_hour):
            raise record.fault("start_mins", "must list minutes from 0 to 59")
        return sorted({hour * 60 + int(text) for hour in range(24) for text in past_the_hour})
    minutes = {moment.hour * 60 + moment.minute for moment in moments}
    if len(minutes) != 1:
        raise record.fault("date_conditions", "is on, but no start_times, start_mins or calendar gives one time of day")
    return list(minutes)


def _timezone(record: Record) -> str | None:
    """AutoSys knows cities too, such as NewYork."""
    name = record.text("timezone")
    if not name or (problem := zone_problem(name)) is None:
        return name or None
    if len(zones := zones_of_city(name)) != 1:
        raise record.fault("timezone", f"is not known: {problem}")
    return zones[0]


def _window(record: Record) -> tuple[int, int] | None:
    if not (text := record.text("run_window")):
        return None
    first, last = (_minute_of_day(record, "run_window", each.strip()) for each in text.partition("-")[::2])
    return None if (last + 1) % DAY_MINUTES == first else (first, last)


def _weekdays(record: Record) -> list[str]:
    """Three-letter names, or none for every day."""

    def number(text: str) -> int:
        for index, name in enumerate(DAY_NAMES):
            if len(text) >= 2 and name.startswith(text):
                return index
        raise record.fault("days_of_week", f"has {text[:40]!r}, which is not a day such as mo")

    chosen: set[int] = set()
    for item in record.items("days_of_week"):
        first, _, last = ("mo-su" if item.lower() == "all" else item.lower()).partition("-")
        start = number(first)
        chosen.update((start + ahead) % 7 for ahead in range((number(last or first) - start) % 7 + 1))
    return [] if len(chosen) == 7 else [DAY_NAMES[index][:3] for index in sorted(chosen)]


def _day_rule(record: Record, catalog: Catalog) -> tuple[Plain, tuple[str, Plain] | None]:
    extended = read_extended(record)
    if not extended.counts_working_days:
        return extended.rule, None
    holidays = _dates(record, "holcal", catalog)
    return extended.rule, (record.name, {"weekend": extended.weekend} | ({"holidays": holidays} if holidays else {}))


def _dates(record: Record, key: str, catalog: Catalog) -> list[date]:
    return sorted({moment.date() for moment in _calendar(record, key, catalog)})


def _calendar(record: Record, key: str, catalog: Catalog) -> list[datetime]:
    if not (name := record.text(key)):
        return []
    if name not in catalog.calendars or not catalog.calendars[name].loose:
        raise record.fault(
            key, f"needs the dates of {name}; add them as a standard calendar, from `autocal_asc -s {name} -E FILE`"
        )
    moments = []
    for place, line in catalog.calendars[name].loose:
        day, _, time = line.partition(" ")
        try:
            moments.append(datetime.strptime(f"{day} {time.strip()[:5] or '00:00'}", "%m/%d/%Y %H:%M"))
        except ValueError:
            raise LeftOut(f"the calendar {name} has {line[:40]!r}, which is not MM/DD/YYYY HH:MM", place) from None
    return moments
