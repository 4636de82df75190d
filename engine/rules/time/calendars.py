"""Which days a calendar works."""

import re
import warnings
from bisect import bisect_left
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
# In place of a region, this asks for just the holidays that the whole country shares.
NATIONAL = "NATIONAL"
# Whether regions have holidays of their own is judged by one year, so that a check gives the same answer every day.
_SAMPLE_YEAR = 2026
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


def _regions(country: str) -> dict[str, str]:
    """The library's spelling of each region, by its name in upper case. Some are words, such as Augsburg."""
    import holidays

    return {region.upper(): region for region in holidays.country_holidays(country).subdivisions}


def _load(market: str | None, code: str | None, year: int) -> "HolidayBase":
    import holidays

    if market:
        return holidays.financial_holidays(market.upper(), years=year)
    country, region = _country_and_region(code or "")
    return holidays.country_holidays(country, None if region in (None, NATIONAL) else _regions(country)[region], year)


@lru_cache(maxsize=512)
def _published(market: str | None, country: str | None, year: int) -> "HolidayBase | None":
    if not market and not country:
        return None
    # The library warns of years for which it has only part of the holidays. `last_known_year` tells of those.
    with warnings.catch_warnings(action="ignore"):
        return _load(market, country, year)


@lru_cache(maxsize=256)
def last_known_year(calendar: Calendar) -> int | None:
    """The last year of which the market's or country's holidays are all known, or are listed in the calendar itself."""
    published = _published(calendar.market, calendar.country, _SAMPLE_YEAR)
    if published is None:
        return None

    def is_incomplete(year: int) -> bool:
        with warnings.catch_warnings(record=True, action="always") as caught:
            _load(calendar.market, calendar.country, year)
        return any(warning.category is UserWarning for warning in caught)

    years = range(_SAMPLE_YEAR, published.end_year + 1)
    last = years.start + bisect_left(years, True, key=is_incomplete) - 1
    while any(day.year == last + 1 for day in calendar.holidays):
        last += 1
    return last


@lru_cache(maxsize=8192)
def working_days(calendar: Calendar, year: int, month: int) -> tuple[date, ...]:
    published = _published(calendar.market, calendar.country, year)
    closed = set(calendar.holidays)
    days = [day for day in days_of_month(year, month) if day not in closed]
    reopened = set(calendar.not_holidays)
    if published is not None and calendar.weekend is None:
        reopened = {day for day in reopened if day.weekday() not in published.weekend}
        return tuple(day for day in days if day in reopened or published.is_working_day(day))
    weekend = ("sat", "sun") if calendar.weekend is None else calendar.weekend
    off = {day for day in days if day in (published or ())} - reopened
    return tuple(day for day in days if WEEKDAYS[day.weekday()] not in weekend and day not in off)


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
    if both := sorted({*calendar.holidays} & {*calendar.not_holidays}):
        return f"{both[0]} is in both `holidays` and `not_holidays`; keep it in one"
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
    from holidays.registry import COUNTRIES

    country, region = _country_and_region(code)
    if not any(country in codes for _, *codes in COUNTRIES.values()):
        spelt = re.sub(r"\W", "", code).casefold()
        named = [f"; did you mean {codes[0]!r}?" for name, *codes in COUNTRIES.values() if name.casefold() == spelt]
        hint = named[0] if named else "; use an ISO 3166 code such as 'US' or 'GB-ENG'"
        return f"there are no holidays for a country named {code[:256]!r}{hint}"
    regions = _regions(country)
    choices = ", ".join(f"{country}-{name}" for name in regions.values())
    if region is None and regions and all(_has_own_holidays(country, name) for name in regions):
        return (
            f"every region of {country} has holidays of its own, on which jobs would run; use one of {choices}, "
            f"or {country}-{NATIONAL} for only those that they share"
        )
    if region is None or region == NATIONAL or region in regions:
        return None
    hint = f"use one of {choices}" if regions else f"write just {country!r}"
    return f"{country} has no region {region[:256]!r}; {hint}"


def _has_own_holidays(country: str, region: str) -> bool:
    shared = _published(None, country, _SAMPLE_YEAR) or ()
    return any(day not in shared for day in _published(None, f"{country}-{region}", _SAMPLE_YEAR) or ())
