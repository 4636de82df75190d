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
DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = re.compile(
    r"(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:\.(?P<fraction>[0-9]{1,6}))?)?)?"
    r"\s*(?P<half>[ap]m)?"
)


@lru_cache(maxsize=1024)
def normalized(word: str) -> str:
    """Makes `only_one`, `Only-One` and `OnlyOne` the same."""
    return re.sub(r"[ _-]", "", word.casefold())


def excerpt(text: str) -> str:
    """Quotes the start of a user's text, for an error message."""
    return repr(text if len(text) <= 80 else text[:80] + "...")


def find_name(word: str, names: Iterable[str]) -> str | None:
    """The first of the names that `word` is a spelling of."""
    return next((name for name in names if normalized(name) == normalized(word)), None)


def read_choice(text: str, choices: Iterable[str]) -> str:
    if choice := find_name(text, choices):
        return choice
    raise ValueError(f"{excerpt(text)} is not one of {', '.join(choices)}{suggestion(text, choices)}")


def read_boolean(text: str) -> bool:
    value = _BOOLEANS.get(text.strip().lower())
    if value is None:
        raise ValueError(f"{excerpt(text)} is neither true nor false")
    return value


def read_integer(text: str) -> int:
    if not _INTEGER.fullmatch(text.strip()):
        raise ValueError(f"{excerpt(text)} is not a whole number; write digits only")
    if len(text) > 40:
        raise ValueError(f"{excerpt(text)} is too large")
    return int(text.partition(".")[0])


def read_number(text: str) -> float:
    if not JSON_NUMBER.fullmatch(text.strip()) or not math.isfinite(float(text)):
        raise ValueError(f"{excerpt(text)} is not a number")
    return float(text)


def index_of_name(word: str, names: tuple[str, ...]) -> int | None:
    """Finds a weekday or month by its name, in full or cut to three letters or more."""
    start = word.strip().lower()
    return next((index for index, name in enumerate(names) if len(start) >= 3 and name.startswith(start)), None)


def date_of(year: str, month: str, day: str) -> date | None:
    """The date with these parts, if there is one. The month is a number or a name."""
    index = index_of_name(month, MONTH_NAMES)
    try:
        return date(int(year), int(month) if index is None else index + 1, int(day))
    except ValueError:
        return None


def read_date(text: str) -> date:
    written = text.strip().lower()
    readings: list[Sequence[str]] = []
    if match := _YEAR_FIRST.fullmatch(written):
        readings = [match.groups()]
    elif match := _YEAR_LAST.fullmatch(written):
        readings = [match.group(3, 2, 1), match.group(3, 1, 2)]
    days = {day for reading in readings if (day := date_of(*reading))}
    if len(days) != 1:
        fault = "could have the day or the month first" if days else "is not a date"
        raise ValueError(f"{excerpt(text)} {fault}; write it like 2027-12-31")
    return days.pop()


def read_time(text: str) -> time:
    match = _TIME.fullmatch(text.strip().lower())
    if match and (match["minute"] or match["half"]):
        hour, minute, second = (int(part or 0) for part in match.group("hour", "minute", "second"))
        if not match["half"] or 1 <= hour <= 12:
            if match["half"]:
                hour = hour % 12 + (12 if match["half"] == "pm" else 0)
            with suppress(ValueError):
                return time(hour, minute, second, int((match["fraction"] or "").ljust(6, "0")))
    raise ValueError(f"{excerpt(text)} is not a time of day; write it like 06:00 or 17:30")


def read_moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f"{excerpt(text)} is not a date and time; write it like 2027-03-01T09:00:00Z") from None
    if moment.tzinfo is None:
        raise ValueError(f"{excerpt(text)} is ambiguous without a zone; end it with Z or an offset such as +01:00")
    return moment


def read_untyped(text: str) -> Any:
    """Reads an unquoted scalar in free-form data. What JSON wouldn't take for a number, such as `010`, stays text."""
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return read_boolean(text)
    return json.loads(text) if JSON_NUMBER.fullmatch(text) and math.isfinite(float(text)) else text
