"""Durations as people write them: `500ms`, `90s`, `1h30m`, `10 min`, or ISO 8601's `PT90S`."""

import re
from datetime import timedelta
from decimal import Decimal

import msgspec

LONGEST_DURATION = timedelta(days=36_525)

_MICROSECOND = timedelta(microseconds=1)
_SPELLINGS = {
    "w wk wks week weeks": timedelta(weeks=1),
    "d day days": timedelta(days=1),
    "h hr hrs hour hours": timedelta(hours=1),
    "m min mins minute minutes": timedelta(minutes=1),
    "s sec secs second seconds": timedelta(seconds=1),
    "ms msec msecs millisecond milliseconds": timedelta(milliseconds=1),
    "us microsecond microseconds": _MICROSECOND,
}
_UNITS_US = {name: unit // _MICROSECOND for names, unit in _SPELLINGS.items() for name in names.split()}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_WHOLE = re.compile(rf"(?:{_PART.pattern})+")
_LONGEST_TEXT = 100


def parse_duration(text: str) -> timedelta:
    """Raises ValueError for anything unclear, negative or longer than 100 years."""
    written = text.strip().lower()
    shown = repr(text[:_LONGEST_TEXT])
    unreadable = ValueError(f"{shown} is not a duration; write it like 500ms, 90s, 10m, 1h30m or 2d")
    if len(written) > _LONGEST_TEXT:
        raise unreadable
    if written.startswith("-"):
        raise ValueError(f"{shown} is negative, which a duration can't be")
    if re.fullmatch(_NUMBER, written):
        if Decimal(written):
            raise ValueError(f"{shown} is ambiguous without a unit; write {written}s, {written}m or {written}h")
        return timedelta(0)
    if written.startswith("p"):
        try:
            total_us = msgspec.convert(written, timedelta) // _MICROSECOND
        except msgspec.ValidationError:
            raise unreadable from None
    else:
        parts = _PART.findall(written) if _WHOLE.fullmatch(written) else []
        if not parts or any(unit not in _UNITS_US for _, unit in parts):
            raise unreadable
        total_us = round(sum(Decimal(number) * _UNITS_US[unit] for number, unit in parts))
    if total_us > LONGEST_DURATION // _MICROSECOND:
        raise ValueError(f"{shown} is longer than the limit of 100 years")
    return timedelta(microseconds=total_us)


def format_duration(duration: timedelta) -> str:
    """Writes it exactly, largest unit first: `1h30m`."""
    left_us = abs(duration) // _MICROSECOND
    text = "-" if duration < timedelta(0) else ""
    for unit in ("d", "h", "m", "s", "ms", "us"):
        count, left_us = divmod(left_us, _UNITS_US[unit])
        if count:
            text += f"{count}{unit}"
    return text or "0s"
