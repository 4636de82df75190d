"""Reads a scalar's text as the type its place calls for. Each reader raises ValueError, saying how to write it."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

from latchlog.engine.model.errors import suggestion

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?(?:[0-9]+|[0-9]{1,3}(?:_[0-9]{3})+)(?:\.0)?")
JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,18})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_YEAR_FIRST = re.compile(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})")
_YEAR_LAST = re.compile(r"([0-9]{1,2}|[a-z]+)[-/.\s]+([0-9]{1,2}|[a-z]+)[-/.,\s]+([0-9]{4})")
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME = re.compile(r"([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})(?:\.([0-9]{1,6}))?)?)?\s*([ap]m)?")


@lru_cache(maxsize=1024)
def folded(word: str) -> str:
    """Makes `only_one`, `Only-One` and `OnlyOne` the same."""
    return re.sub(r"[ _-]", "", word.casefold())


def shown(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:80] + "...")


def read_choice(text: str, choices: Iterable[str]) -> str:
    for choice in choices:
        if folded(choice) == folded(text):
            return choice
    raise ValueError(f"{shown(text)} is not one of {', '.join(choices)}{suggestion(text, choices)}")


def read_boolean(text: str) -> bool:
    value = _BOOLEANS.get(text.strip().lower())
    if value is None:
        raise ValueError(f"{shown(text)} is neither true nor false")
    return value


def read_integer(text: str) -> int:
    if not _INTEGER.fullmatch(text.strip()):
        raise ValueError(f"{shown(text)} is not a whole number; write digits only")
    if len(text) > 40:
        raise ValueError(f"{shown(text)} is too large")
    return int(text.partition(".")[0])


def read_number(text: str) -> float:
    if not JSON_NUMBER.fullmatch(text.strip()) or not math.isfinite(float(text)):
        raise ValueError(f"{shown(text)} is not a number")
    return float(text)


def place_of(word: str, names: tuple[str, ...]) -> int | None:
    """Finds a weekday or month by its name, in full or cut to three letters or more."""
    start = word.strip().lower()
    return next((index for index, name in enumerate(names) if len(start) >= 3 and name.startswith(start)), None)


def read_date(text: str) -> date:
    written = text.strip().lower()
    readings: list[Sequence[str]] = []
    if match := _YEAR_FIRST.fullmatch(written):
        readings = [match.groups()]
    elif match := _YEAR_LAST.fullmatch(written):
        readings = [match.group(3, 2, 1), match.group(3, 1, 2)]
    days = set()
    for year, month, day in readings:
        place = place_of(month, MONTH_NAMES)
        with suppress(ValueError):
            days.add(date(int(year), int(month) if place is None else place + 1, int(day)))
    if len(days) != 1:
        fault = "could have the day or the month first" if days else "is not a date"
        raise ValueError(f"{shown(text)} {fault}; write it like 2027-12-31")
    return days.pop()


def read_time(text: str) -> time:
    match = _TIME.fullmatch(text.strip().lower())
    if match and (match[2] or match[5]):
        hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3))
        if (1 <= hour <= 12 if match[5] else hour < 24) and minute < 60 and second < 60:
            hour = hour % 12 + (12 if match[5] == "pm" else 0) if match[5] else hour
            return time(hour, minute, second, int((match[4] or "").ljust(6, "0")))
    raise ValueError(f"{shown(text)} is not a time of day; write it like 06:00 or 17:30")


def read_moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f"{shown(text)} is not a date and time; write it like 2027-03-01T09:00:00Z") from None
    if moment.tzinfo is None:
        raise ValueError(f"{shown(text)} is ambiguous without a zone; end it with Z or an offset such as +01:00")
    return moment


def read_untyped(text: str) -> Any:
    """Reads an unquoted scalar in free-form data. What JSON wouldn't take for a number, such as `010`, stays text."""
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return read_boolean(text)
    return json.loads(text) if JSON_NUMBER.fullmatch(text) and math.isfinite(float(text)) else text
