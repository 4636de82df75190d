"""A crontab line's five time fields, read as Vixie cron and its descendants read them."""

import re
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple
from zlib import crc32

from latchlog.adapters.definitions.scalars import DAY_NAMES, MONTH_NAMES, index_of_name
from latchlog.adapters.importers.draft import LeftOut
from latchlog.engine.rules.time.cron import SHORTHANDS
from latchlog.engine.rules.time.zones import day_clock, zone

_SUNDAY_FIRST = (DAY_NAMES[-1], *DAY_NAMES[:-1])
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_ITEM = re.compile(r"(?:\*|(?P<first>\w*)(?:(?P<sign>[-~])(?P<last>\w*))?)(?:/(?P<step>\d{1,9}))?", re.ASCII)


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of month", 1, 31),
    _Field("month", 1, 12, MONTH_NAMES),
    _Field("weekday", 0, 7, _SUNDAY_FIRST),
)


class CronTimes(NamedTuple):
    """`line` is a schedule's cron line with the same times. It is wild if its minute or hour starts with *."""

    line: str
    minutes: set[int]
    hours: set[int]
    is_wild: bool
    ever_fires: bool


def read_times(written: str, seed: str) -> CronTimes:
    """Reads five fields or an @ name. `seed` settles what a `~` leaves to chance."""
    written = written.lower()
    if written == "@reboot":
        raise LeftOut("@reboot is not a time; have a service that starts at boot run `latchlog submit`")
    if written.startswith("@") and written not in SHORTHANDS:
        raise LeftOut(f"cron has no time named {written}")
    texts = SHORTHANDS.get(written, written).split()
    chance = crc32(seed.encode(errors="replace"))
    read = [_read_field(field, text, chance) for field, text in zip(_FIELDS, texts, strict=True)]
    minutes, hours, days, months, _ = (values for values, _ in read)
    needs_both_days = texts[2].startswith("*") or texts[4].startswith("*")
    return CronTimes(
        line=" ".join(text for _, text in read),
        minutes=minutes,
        hours=hours,
        is_wild=texts[0].startswith("*") or texts[1].startswith("*"),
        ever_fires=not needs_both_days or any(min(days) <= _LONGEST_MONTHS[month - 1] for month in months),
    )


def _read_field(field: _Field, text: str, chance: int) -> tuple[set[int], str]:
    """The field's values, and a spelling of them that a schedule reads the same way."""
    values: set[int] = set()
    spellings = []
    for item in text.split(","):
        span = _read_item(field, item, chance)
        values.update(span)
        if item.startswith("*") and field.name in ("day of month", "weekday"):
            spellings.append(item)  # The star decides whether a day must meet both day fields.
        elif len(span) > 1 and "~" not in item:
            spellings.append(re.sub(r"([a-z]{3})[a-z]+", r"\1", item))
        else:
            spellings.append(item[:3] if item.isalpha() else ",".join(map(str, span)))
    return values, ",".join(spellings)


def _read_item(field: _Field, item: str, chance: int) -> range:
    found = _ITEM.fullmatch(item)
    wrong = LeftOut(f"{item[:40]!r} is not a {field.name} that cron reads")
    if found is None:
        raise wrong

    def number(text: str) -> int:
        if (index := index_of_name(text, field.names)) is not None:
            return field.low + index
        if text.isdigit() and len(text) < 10 and field.low <= int(text) <= field.high:
            return int(text)
        raise wrong

    step = int(found["step"] or 1)
    if item.startswith("*"):
        first, last = field.low, field.high
    elif found["sign"] == "~":
        first, last = number(found["first"] or str(field.low)), number(found["last"] or str(field.high))
    else:
        first, last = number(found["first"]), number(found["last"] if found["sign"] else found["first"])
    if first > last or (found["step"] and not found["sign"] and not item.startswith("*")):
        raise LeftOut(f"crons disagree on the {field.name} {item!r}; write a rising range or a list")
    if not step or (found["sign"] == "~" and found["step"]):
        raise wrong
    if found["sign"] == "~":
        first = last = first + chance % (last - first + 1)
    return range(first, last + 1, step)


@cache
def skipped_minutes(timezone: str) -> range | None:
    """The minutes of the day that the zone's clock skips within a year from now, if it does."""
    for days in range(367):
        clock = day_clock(zone(timezone), date.today() + timedelta(days))
        if clock.shift_s > 0:
            return range(clock.change_s // 60, (clock.change_s + clock.shift_s) // 60)
    return None
