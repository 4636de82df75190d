"""Short ways to write definitions and times."""

from datetime import UTC, date, datetime

import msgspec

from latchlog.engine.model.definitions import Definitions

NEW_YORK = "America/New_York"
BANK = {"Bank": {"market": "XLON"}}
FIRST = datetime.min.replace(tzinfo=UTC)
LAST = datetime.max.replace(tzinfo=UTC)
# Changes of an hour, half an hour and two hours; at midnight; at odd offsets; and none.
ZONES = [
    NEW_YORK, "Europe/London", "Europe/Dublin", "Australia/Lord_Howe", "Antarctica/Troll", "America/Havana",
    "America/Santiago", "America/Nuuk", "Africa/Cairo", "Africa/Casablanca", "Pacific/Chatham", "America/St_Johns",
    "Asia/Kathmandu", "Pacific/Kiritimati", "UTC",
]  # fmt: skip


def define(**parts):
    return msgspec.convert(parts, Definitions)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def days_from(first, count):
    return [date.fromordinal(first.toordinal() + offset) for offset in range(count)]


def change_days(tz, year):
    """The local days that begin with another offset than the day before, and one ordinary day."""
    days = days_from(date(year, 1, 1), 365)
    offsets = [datetime(day.year, day.month, day.day, tzinfo=tz).utcoffset() for day in days]
    return [days[index] for index in range(1, 365) if offsets[index] != offsets[index - 1]] + [days[180]]
