"""Day rules, which windows, frequencies and schedules share, and the business date."""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from functools import cache, lru_cache

from latchlog.engine.model.definitions import Calendar, DayRule, Definitions, JobDefinition
from latchlog.engine.model.errors import unknown
from latchlog.engine.rules.time.calendars import (
    LONGEST_CLOSURE_DAYS,
    MONDAY_TO_FRIDAY,
    WEEKDAYS,
    add_days,
    calendar_problem,
    days_of_month,
    is_working,
    next_working_day,
    working_days,
)
from latchlog.engine.rules.time.zones import day_clock, local_time, seconds_of_day, to_moment, zone

# The longest wait for any date to fall on a given weekday again. What doesn't happen in that time never does.
HORIZON_YEARS = 40
# Checks search from a fixed day, so that their verdict depends on no clock.
CHECKED_FROM = date(2026, 1, 1)
# The years that a business date may lie in. Adding a deadline to a remoter one might overflow.
YEARS = range(1970, 9000)
MOST_WEEKS = 520

DayTest = Callable[[date], bool]


class Days:
    """The days of one rule, worked out a month at a time. `also` is a further part that a day must meet."""

    def __init__(self, rule: DayRule, calendar: Calendar, also: DayTest | None) -> None:
        self._rule = rule
        self._calendar = calendar
        self._also = also
        self._dates = frozenset(rule.dates)
        self._step = {"before": -1, "after": 1}.get(rule.non_working or "", 0)
        self._working_only = rule.calendar is not None or rule.non_working is not None
        self._months: dict[tuple[int, int], tuple[date, ...]] = {}
        # Every day there is, if the rule lists dates.
        self.listed = self._placed(sorted(self._dates)) if rule.dates else None

    def in_month(self, year: int, month: int) -> tuple[date, ...]:
        days = self._months.get((year, month))
        if days is None:
            if len(self._months) > 24 * HORIZON_YEARS:
                self._months.clear()
            found = self._placed(self._sources(year, month)) if self.listed is None else self.listed
            days = self._months[year, month] = tuple(day for day in found if (day.year, day.month) == (year, month))
        return days

    def walk(self, start: date, step: int = 1) -> Iterator[date]:
        """The days from `start` on, or backwards if `step` is -1."""
        if self.listed is not None:
            yield from (day for day in self.listed[::step] if (day - start).days * step >= 0)
            return
        index = last_found = start.year * 12 + start.month - 1
        while 1 <= index // 12 <= date.max.year and abs(index - last_found) <= 12 * HORIZON_YEARS:
            days = self.in_month(index // 12, index % 12 + 1)
            ahead = days[bisect_left(days, start) :] if step > 0 else days[: bisect_right(days, start)][::-1]
            if ahead:
                last_found = index
                yield from ahead
            index += step

    def is_empty(self) -> bool:
        return not self.listed if self.listed is not None else next(self.walk(CHECKED_FROM), None) is None

    def _sources(self, year: int, month: int) -> list[date]:
        """The month's days, and the days off next to it that shift into it."""
        days = days_of_month(year, month)
        if self._step:
            edge = days[0] if self._step > 0 else days[-1]
            for distance in range(1, LONGEST_CLOSURE_DAYS + 1):
                day = add_days(edge, -self._step * distance)
                if day is None or is_working(self._calendar, day):
                    break
                days.append(day)
        return days

    def _placed(self, candidates: list[date]) -> tuple[date, ...]:
        placed = set()
        for day in filter(self._is_named, candidates):
            if not self._working_only or is_working(self._calendar, day):
                placed.add(day)
            elif self._step and (shifted := next_working_day(self._calendar, day, self._step)):
                placed.add(shifted)
        return tuple(sorted(placed))

    def _is_named(self, day: date) -> bool:
        rule = self._rule
        if (rule.months and day.month not in rule.months) or (rule.days and WEEKDAYS[day.weekday()] not in rule.days):
            return False
        if rule.month_days and day.day not in rule.month_days:
            from_end = day.day - monthrange(day.year, day.month)[1] - 1
            if from_end not in rule.month_days:
                return False
        if rule.starting is not None and not self._is_in_its_weeks(day, rule.starting):
            return False
        if rule.workday:
            working = working_days(self._calendar, day.year, day.month)
            if abs(rule.workday) > len(working) or day != working[rule.workday - (rule.workday > 0)]:
                return False
        return self._also is None or self._also(day)

    def _is_in_its_weeks(self, day: date, starting: date) -> bool:
        """Where no other part picks days, "every two weeks" means on the weekday that it starts on."""
        rule = self._rule
        weeks, weekday = divmod((day - starting).days, 7)
        if weeks < 0 or rule.every_weeks is None:
            return weeks >= 0
        picks_days = rule.days or rule.month_days or rule.dates or rule.workday or self._also
        return weeks % rule.every_weeks == 0 and (weekday == 0 or bool(picks_days))


_days = lru_cache(maxsize=16_384)(Days)


def days_of(definitions: Definitions, rule: DayRule, also: DayTest | None = None) -> Days:
    # A job keeps its frequencies when the definitions change, so their calendar may be gone.
    calendar = definitions.calendars.get(rule.calendar or "", MONDAY_TO_FRIDAY)
    bare = DayRule(
        days=rule.days,
        month_days=rule.month_days,
        months=rule.months,
        dates=rule.dates,
        calendar=rule.calendar,
        workday=rule.workday,
        non_working=rule.non_working,
        every_weeks=rule.every_weeks,
        starting=rule.starting,
    )
    return _days(bare, calendar, also)


def matches(definitions: Definitions, rule: DayRule, day: date) -> bool:
    return day in days_of(definitions, rule).in_month(day.year, day.month)


def matching_frequency(definitions: Definitions, spec: JobDefinition, day: date) -> str | None:
    return next((frequency.name for frequency in spec.frequencies if matches(definitions, frequency, day)), None)


def is_built(definitions: Definitions, job: str, day: date) -> bool:
    spec = definitions.jobs[job]
    return not spec.frequencies or matching_frequency(definitions, spec, day) is not None


def is_usable(definitions: Definitions, rule: DayRule) -> bool:
    """Whether its calendar, if it names one, is there and sound."""
    if rule.calendar is None:
        return True
    return rule.calendar in definitions.calendars and not calendar_problem(definitions.calendars[rule.calendar])


def day_rule_problem(definitions: Definitions, rule: DayRule) -> str | None:
    if rule.calendar is not None and rule.calendar not in definitions.calendars:
        return str(unknown("calendar", rule.calendar, definitions.calendars))
    if rule.every_weeks is not None and rule.starting is None:
        return "`every_weeks` needs `starting`, the first day of its first week"
    if rule.every_weeks is not None and not 1 <= rule.every_weeks <= MOST_WEEKS:
        return f"`every_weeks` can't be {rule.every_weeks}; use 1 to {MOST_WEEKS}"
    for month in rule.months:
        if not 1 <= month <= 12:
            return f"there is no month {month}; `months` go from 1 to 12"
    for field, numbers in ("month_days", rule.month_days), ("workday", (rule.workday,)):
        for number in numbers:
            if number is not None and not 1 <= abs(number) <= 31:
                return f"`{field}` can't be {number}; use 1 to 31, or -1 to -31 to count from the month's end"
    if is_usable(definitions, rule) and days_of(definitions, rule).is_empty():
        parts = ", ".join(f"`{field}`" for field in DayRule.__struct_fields__ if getattr(rule, field))
        return f"no day can ever match: a day must meet every part given ({parts}), so remove or widen one"
    return None


def business_date(definitions: Definitions, moment: datetime, timezone: str | None = None) -> date:
    """The business date at a moment, in a schedule's own zone if it has one."""
    local = local_time(moment, zone(timezone or definitions.timezone))
    day = local.date()
    # In a repeated hour the clock can show a time before the start of a day that has begun.
    if local.time() >= definitions.day_starts or (local.fold and day_start(definitions, day, timezone) <= moment):
        return day
    return add_days(day, -1) or day


def _moment_on(definitions: Definitions, day: date, at: time, timezone: str | None = None) -> datetime:
    return to_moment(day_clock(zone(timezone or definitions.timezone), day).instant_s(seconds_of_day(at)))


def day_start(definitions: Definitions, day: date, timezone: str | None = None) -> datetime:
    return _moment_on(definitions, day, definitions.day_starts, timezone)


def next_time_of_day(definitions: Definitions, moment: datetime, at: time) -> datetime:
    """When the clock next shows the time, at or after `moment`; `moment` itself if the calendar ends first."""
    today = local_time(moment, zone(definitions.timezone)).date()
    for distance in range(-1, 3):
        day = add_days(today, distance)
        if day and (found := _moment_on(definitions, day, at)) >= moment:
            return found
    return moment


@cache
def _versions() -> tuple[str, str]:
    from importlib.metadata import version

    import tzdata  # type: ignore[import-untyped]

    return tzdata.IANA_VERSION, version("holidays")


def data_versions() -> dict[str, str]:
    return dict(zip(("tzdata", "holidays"), _versions(), strict=True))
