"""When a schedule fires. cronsim reads the line and picks its days; the day rule and clock changes are applied here."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from heapq import merge
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from latchlog.engine.model.definitions import Definitions, Schedule
from latchlog.engine.model.errors import Refused, suggestion
from latchlog.engine.rules.time.calendars import add_days
from latchlog.engine.rules.time.days import (
    Days,
    DayTest,
    business_date,
    day_rule_problem,
    day_start,
    days_of,
    is_usable,
)
from latchlog.engine.rules.time.zones import (
    LAST_S,
    DayClock,
    day_clock,
    local_time,
    to_moment,
    to_seconds,
    zone,
    zone_problem,
)

if TYPE_CHECKING:
    from cronsim import CronSim

MAX_LINE_CHARACTERS = 1024
MOST_LINES = 32

SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELDS = {
    "second": "0-59",
    "minute": "0-59",
    "hour": "0-23",
    "day-of-month": "1-31 (a day that its months have), L or LW",
    "month": "1-12 or jan-dec",
    "day-of-week": "0-7 or sun-sat, 5L or fri#2",
}


class _Times(NamedTuple):
    """The times of day of a line. `cyclic` ones run in both passes of a repeated hour, and `skippable` ones are left
    out of an hour that the clock skips."""

    hours: frozenset[int]
    minutes: frozenset[int]
    seconds: frozenset[int]
    cyclic: bool
    skippable: bool


def _fields(line: str) -> list[str]:
    """The six fields, seconds first."""
    if len(line) > MAX_LINE_CHARACTERS:
        raise Refused("too_large", f"it is longer than {MAX_LINE_CHARACTERS} characters; use ranges and steps")
    line = line.strip().lower()
    if line.startswith("@") and line not in SHORTHANDS:
        hint = suggestion(line, SHORTHANDS) or f"; use one of {', '.join(SHORTHANDS)}"
        raise Refused("invalid", f"there is no such shorthand{hint}")
    fields = SHORTHANDS.get(line, line).split()
    if len(fields) == 5:
        fields.insert(0, "0")
    elif len(fields) != 6:
        raise Refused(
            "invalid", "it needs five fields (minute, hour, day of month, month, weekday), as in '30 6 * * *'"
        )
    elif fields[3] == "?" and re.search(r"(?<![#/\d])\d", fields[5]):
        raise Refused("invalid", "in this form 1 means Sunday to some schedulers and Monday to others; write mon-sun")
    for index in 3, 5:
        if fields[index] == "?":
            fields[index] = "*"
    # Sunday is 0 at the start of a range and 7 at its end.
    fields[5] = re.sub(r"(?<!sun)-sun", "-7", fields[5])
    return fields


def _read(fields: Sequence[str]) -> "CronSim":
    from cronsim import CronSim, CronSimError

    try:
        return CronSim(" ".join(fields), datetime.min)
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        hint = f"it takes {_FIELDS.get(field, 'numbers')}, with *, lists, rising ranges and steps"
        raise Refused("invalid", f"its {field} field is wrong; {hint}") from None


@lru_cache(maxsize=4096)
def _day_test(*day_fields: str) -> DayTest:
    cron = _read(("0", "0", "0", *day_fields))

    def is_named(day: date) -> bool:
        return day.month in cron.months and cron.match_day(day)

    return is_named


@lru_cache(maxsize=4096)
def _times(*time_fields: str) -> _Times:
    cron = _read((*time_fields, "*", "*", "*"))
    for name, field in zip(_FIELDS, time_fields, strict=False):
        size = 24 if name == "hour" else 60
        if any(int(step) > size for step in re.findall(r"/(\d+)", field)):
            raise Refused("invalid", f"a step starts again after {size} {name}s, so it can't be longer; list the times")
    hourly = len(cron.hours) == 24
    cyclic = hourly or (time_fields[1].startswith("*") and len(cron.minutes) > 1)
    return _Times(frozenset(cron.hours), frozenset(cron.minutes), frozenset(cron.seconds), cyclic, skippable=hourly)


@lru_cache(maxsize=16_384)
def _parse(line: str) -> tuple[_Times, DayTest | None]:
    """Reads a cron line. Lines share their halves, so that what is worked out for one serves the others."""
    fields = _fields(line)
    return _times(*fields[:3]), None if fields[3:] == ["*"] * 3 else _day_test(*fields[3:])


@lru_cache(maxsize=4096)
def _elapsed_s(times: _Times, change_s: int, shift_s: int) -> Sequence[int]:
    """The seconds after midnight at which the times come, on a day with this clock change."""
    walls = [h * 3600 + m * 60 + s for h in times.hours for m in times.minutes for s in times.seconds]
    if not shift_s:
        return array("i", sorted(walls))
    if times.skippable:
        walls = [wall_s for wall_s in walls if not change_s <= wall_s < change_s + shift_s]
    elapsed = set(map(DayClock(0, change_s, shift_s).instant_s, walls))
    if times.cyclic:
        elapsed.update(wall_s - shift_s for wall_s in walls if change_s + shift_s <= wall_s < change_s)
    return array("i", sorted(elapsed))


def _lines(schedule: Schedule) -> tuple[str, ...]:
    return (schedule.cron,) if isinstance(schedule.cron, str) else schedule.cron


def _plan(definitions: Definitions, schedule: Schedule, line: str) -> tuple[_Times, Days, tzinfo]:
    times, is_named = _parse(line)
    if schedule.clock_changes is not None:
        follows = schedule.clock_changes == "follow"
        times = times._replace(cyclic=follows, skippable=follows)
    return times, days_of(definitions, schedule, is_named), zone(schedule.timezone or definitions.timezone)


def times_after(definitions: Definitions, schedule: Schedule, moment: datetime) -> Iterator[datetime]:
    """In order. A time that several of its lines give comes once."""
    if isinstance(schedule.cron, str):
        return _times_after(definitions, schedule, schedule.cron, moment)
    times = merge(*(_times_after(definitions, schedule, line, moment) for line in schedule.cron))
    return (time for time, _ in groupby(times))


def _times_after(definitions: Definitions, schedule: Schedule, line: str, moment: datetime) -> Iterator[datetime]:
    times, days, tz = _plan(definitions, schedule, line)
    last_s = to_seconds(moment)
    for day in days.walk(local_time(moment, tz).date()):
        midnight_s, change_s, shift_s = day_clock(tz, day)
        elapsed = _elapsed_s(times, change_s, shift_s)
        for index in range(bisect_right(elapsed, last_s - midnight_s), len(elapsed)):
            last_s = midnight_s + elapsed[index]
            if last_s > LAST_S:
                return
            yield to_moment(last_s)


def dates_from(definitions: Definitions, schedule: Schedule, moment: datetime) -> Iterator[tuple[date, datetime]]:
    """Each business date on which the schedule fires, from a moment on, with the first of its times."""
    while (time := next(times_after(definitions, schedule, moment - timedelta(seconds=1)), None)) is not None:
        day = business_date(definitions, time, schedule.timezone)
        yield day, time
        if (next_day := add_days(day, 1)) is None:
            return
        moment = day_start(definitions, next_day, schedule.timezone)


def latest_time(definitions: Definitions, schedule: Schedule, since: datetime, until: datetime) -> datetime | None:
    """The last time from `since` to `until`, both included."""
    times = (_last_time(definitions, schedule, line, until) for line in _lines(schedule))
    return max((time for time in times if time is not None and since <= time <= until), default=None)


def _last_time(definitions: Definitions, schedule: Schedule, line: str, until: datetime) -> datetime | None:
    times, days, tz = _plan(definitions, schedule, line)
    for day in days.walk(local_time(until, tz).date(), -1):
        midnight_s, change_s, shift_s = day_clock(tz, day)
        elapsed = _elapsed_s(times, change_s, shift_s)
        if passed := bisect_right(elapsed, to_seconds(until) - midnight_s):
            return to_moment(midnight_s + elapsed[passed - 1])
    return None


def schedule_problem(definitions: Definitions, schedule: Schedule) -> str | None:
    """Says what is wrong with a schedule's times. Its calendar and the default zone are checked elsewhere."""
    lines = _lines(schedule)
    if not 1 <= len(lines) <= MOST_LINES:
        return f"a schedule has 1 to {MOST_LINES} cron lines"
    return next(filter(None, (_line_problem(definitions, schedule, line) for line in lines)), None)


def _line_problem(definitions: Definitions, schedule: Schedule, line: str) -> str | None:
    try:
        _, is_named = _parse(line)
    except Refused as error:
        return f"the cron line {line[:80]!r} can't be used: {error}"
    if schedule.timezone is not None and (problem := zone_problem(schedule.timezone)):
        return problem
    if problem := day_rule_problem(definitions, schedule):
        return problem
    if is_usable(definitions, schedule) and days_of(definitions, schedule, is_named).is_empty():
        what = "the schedule" if len(_lines(schedule)) == 1 else "a line"
        return f"{what} can never fire: no day meets both {line[:80]!r} and its day rule; widen one"
    return None
