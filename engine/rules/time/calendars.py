"""Which days a calendar works."""

import re
import warnings
from calendar import monthrange
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, get_args

from latchlog.engine.model.definitions import Calendar, Weekday
from latchlog.engine.model.errors import suggestion

if TYPE_CHECKING:
    from holidays import HolidayBase

WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
MONDAY_TO_FRIDAY = Calendar()
# A search for a working day gives up after this many days without one.
LONGEST_CLOSURE_DAYS = 366
_LAST_ORDINAL = date.max.toordinal()


def days_of_month(year: int, month: int) -> list[date]:
    return [date(year, month, number) for number in range(1, monthrange(year, month)[1] + 1)]


def add_days(day: date, count: int) -> date | None:
    """The day `count` days later, or None past the ends of the calendar."""
    ordinal = day.toordinal() + count
    return date.fromordinal(ordinal) if 1 <= ordinal <= _LAST_ORDINAL else None


def _country_and_region(code: str) -> tuple[str, str | None]:
    country, _, region = code.upper().partition("-")
    return country, region or None


@lru_cache(maxsize=512)
def _published(market: str | None, country: str | None, year: int) -> "HolidayBase | None":
    if not market and not country:
        return None
    import holidays

    # The library warns of years for which it has only part of a country's holidays.
    with warnings.catch_warnings(action="ignore"):
        if market:
            return holidays.financial_holidays(market.upper(), years=year)
        return holidays.country_holidays(*_country_and_region(country or ""), years=year)


@lru_cache(maxsize=8192)
def working_days(calendar: Calendar, year: int, month: int) -> tuple[date, ...]:
    published = _published(calendar.market, calendar.country, year)
    closed = set(calendar.holidays)
    days = [day for day in days_of_month(year, month) if day not in closed]
    if published is not None and calendar.weekend is None:
        return tuple(filter(published.is_working_day, days))
    weekend = ("sat", "sun") if calendar.weekend is None else calendar.weekend
    return tuple(day for day in days if WEEKDAYS[day.weekday()] not in weekend and day not in (published or ()))


def is_working(calendar: Calendar, day: date) -> bool:
    return day in working_days(calendar, day.year, day.month)


def next_working_day(calendar: Calendar, day: date, step: int) -> date | None:
    """The nearest working day after `day` if `step` is 1, or before it if -1."""
    for distance in range(1, LONGEST_CLOSURE_DAYS + 1):
        candidate = add_days(day, distance * step)
        if candidate is None or is_working(calendar, candidate):
            return candidate
    return None


@lru_cache(maxsize=256)
def calendar_problem(calendar: Calendar) -> str | None:
    if calendar.market is not None and calendar.country is not None:
        return "a calendar takes `market` or `country`, not both; list further days under `holidays`"
    if set(calendar.weekend or ()) >= set(WEEKDAYS):
        return "the weekend takes the whole week, so there is no working day; list only the days off"
    if calendar.market is not None:
        return _market_problem(calendar.market)
    return None if calendar.country is None else _country_problem(calendar.country)


def _market_problem(market: str) -> str | None:
    import holidays

    codes = [code for _, *codes in holidays.registry.FINANCIAL.values() for code in codes]
    if market.upper() in codes:
        return None
    hint = suggestion(market, codes) or "; use a market identifier code such as 'XLON' or 'XNYS'"
    return f"there are no holidays for a market named {market[:256]!r}{hint}"


def _country_problem(code: str) -> str | None:
    import holidays
    from holidays.registry import COUNTRIES

    country, region = _country_and_region(code)
    if not any(country in codes for _, *codes in COUNTRIES.values()):
        spelt = re.sub(r"\W", "", code).casefold()
        named = [f"; did you mean {codes[0]!r}?" for name, *codes in COUNTRIES.values() if name.casefold() == spelt]
        hint = named[0] if named else "; use an ISO 3166 code such as 'US' or 'GB-ENG'"
        return f"there are no holidays for a country named {code[:256]!r}{hint}"
    regions = holidays.country_holidays(country).subdivisions
    if region is None or region in regions:
        return None
    hint = f"use one of {', '.join(regions)}" if regions else f"write just {country!r}"
    return f"{country} has no region {region[:256]!r}; {hint}"
