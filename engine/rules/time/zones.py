"""Time zones, and how a day's wall clock maps to real time. Instants here are whole seconds since 1970, in UTC."""

from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple

from latchlog.engine.model.errors import suggestion

DAY_S = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_LAST_SECOND = time(23, 59, 59, fold=1)


def to_seconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _SECOND


FIRST_S = to_seconds(datetime.min.replace(tzinfo=UTC))
LAST_S = to_seconds(datetime.max.replace(tzinfo=UTC))


def to_moment(instant_s: int) -> datetime:
    """Turns seconds since the epoch into a time in UTC, stopping at the ends of the calendar."""
    return _EPOCH + timedelta(0, min(max(instant_s, FIRST_S), LAST_S))


def seconds_of_day(at: time) -> int:
    return at.hour * 3600 + at.minute * 60 + at.second


@cache
def _zone_names() -> dict[str, str]:
    from importlib.resources import files

    return {name.casefold(): name for name in files("tzdata").joinpath("zones").read_text("utf-8").split()}


@lru_cache(maxsize=1024)
def zone(name: str) -> tzinfo:
    """Loads a zone from tzdata, never the system's files, so that every node agrees and the version is known."""
    if name.casefold() == "utc":
        return UTC
    from importlib.resources import files
    from zoneinfo import ZoneInfo

    key = _zone_names()[name.casefold()]
    with files("tzdata").joinpath(f"zoneinfo/{key}").open("rb") as data:
        return ZoneInfo.from_file(data, key)


def zones_of_city(city: str) -> list[str]:
    """The zones that are named after a city, whether or not its words are kept apart."""
    ending = "/" + city.casefold().replace(" ", "").replace("_", "")
    return [name for folded, name in _zone_names().items() if folded.replace("_", "").endswith(ending)]


def zone_problem(name: str) -> str | None:
    folded = name.casefold()
    if folded == "utc" or folded in _zone_names():
        return None
    hint = next((f"; did you mean {known!r}?" for known in zones_of_city(name)), "")
    hint = hint or suggestion(name, _zone_names().values()) or "; use an IANA name such as 'Europe/London'"
    return f"there is no time zone named {name[:256]!r}{hint}"


def local_time(moment: datetime, tz: tzinfo) -> datetime:
    try:
        return moment.astimezone(tz)
    except OverflowError:  # within hours of the calendar's ends
        return moment


class DayClock(NamedTuple):
    """One local day. `change_s` seconds after `midnight_s`, its clock moves forward by `shift_s`, or back."""

    midnight_s: int
    change_s: int = DAY_S
    shift_s: int = 0

    def instant_s(self, wall_s: int) -> int:
        """When the clock first shows this time of day or, if it skips it, a later one."""
        if wall_s < self.change_s:
            return self.midnight_s + wall_s
        return self.midnight_s + max(wall_s - self.shift_s, self.change_s)


@lru_cache(maxsize=4096)
def day_clock(tz: tzinfo, day: date) -> DayClock:
    before = datetime.combine(day, time(0), tz).utcoffset() or timedelta(0)
    after = datetime.combine(day, _LAST_SECOND, tz).utcoffset() or timedelta(0)
    midnight_s = to_seconds(datetime.combine(day, time(0), UTC)) - before // _SECOND
    if before == after:
        return DayClock(midnight_s)
    around = range(-DAY_S, 2 * DAY_S)
    index = bisect_left(around, True, key=lambda s: local_time(to_moment(midnight_s + s), tz).utcoffset() == after)
    return DayClock(midnight_s, around.start + index, (after - before) // _SECOND)
