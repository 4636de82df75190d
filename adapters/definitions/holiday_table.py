"""The dates in a table of holidays, as people and spreadsheets save one."""

import csv
import re
from datetime import date
from io import StringIO
from typing import Literal

from latchlog.adapters.definitions.scalars import date_of, excerpt
from latchlog.engine.model.errors import InvalidDefinitions, Problem

Order = Literal["day", "month"]
# A row's line, and its cells.
Row = tuple[int, list[str]]

MOST_PROBLEMS = 10
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_MIDNIGHT = re.compile(r"[ t](0?0:00(:00(\.0+)?)?|12:00(:00)? ?am)(z|[+-]\d\d:?\d\d)?$")
_COMPACT = re.compile(r"^([0-9]{4})([0-9]{2})([0-9]{2})$")
_PARTS = re.compile(r"(\d{1,4}|[a-z]+)[-/.\s]+(\d{1,2}|[a-z]+)[-/.,\s]+(\d{1,4})", re.ASCII)
# A row that begins the dates, even with one that is mistyped or has no year.
_LIKE_A_DATE = re.compile(
    r"\W*(\d[\d\W]{4,}|\d{1,2}\W*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\d\W]*)", re.I
)


def dates_in_table(text: str, file: str) -> set[date]:
    try:
        # The separator is the one that leaves the most cells that are dates.
        tables = [_rows(text, separator) for separator in ",;\t|"]
    except csv.Error as error:
        raise InvalidDefinitions([Problem(f"is not a table: {error}", file=file)]) from None
    rows = max(tables, key=lambda rows: sum(any(map(_readings, cells)) for _, cells in rows))
    first = _first_row_of_dates(rows)
    if first is None:
        return set()
    column = _date_column(rows[first:], header=rows[first - 1][1] if first else [], file=file)
    return _dates([(line, "".join(cells[column : column + 1])) for line, cells in rows[first:]], file)


def _rows(text: str, separator: str) -> list[Row]:
    reader = csv.reader(StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    for line, cells in rows:
        if any(_PARTS.search(cell.lower().partition("\n")[2]) for cell in cells):
            raise csv.Error(f"a quote that is open up to line {line} hides dates; close it")
    return [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("#")]


def _first_row_of_dates(rows: list[Row]) -> int | None:
    """Passes over titles and the header. Above a header, a date is part of a title."""
    header = next((index for index, (_, cells) in enumerate(rows) if _named_date(cells)), -1)
    dated = [
        index
        for index, (_, cells) in enumerate(rows)
        if any(_readings(cell) or _LIKE_A_DATE.fullmatch(cell) for cell in cells)
    ]
    if header >= 0 and sum(index < header for index in dated) <= 1 and not any(map(_readings, rows[0][1][:1])):
        return header + 1 if header + 1 < len(rows) else None
    return dated[0] if dated else None


def _named_date(cells: list[str]) -> list[int]:
    return [column for column, name in enumerate(cells) if name.lower() == "date"]


def _date_column(rows: list[Row], header: list[str], file: str) -> int:
    columns = sorted({column for _, cells in rows for column, cell in enumerate(cells) if _readings(cell)})
    if len(named := _named_date(header)) == 1 and (len(columns) != 1 or named == columns):
        return named[0]
    if len(columns) > 1:
        numbers = " and ".join(str(column + 1) for column in columns[:2])
        message = f"columns {numbers} both hold dates; give the one with the holidays the heading date"
        raise InvalidDefinitions([Problem(message, file=file, line=rows[0][0])])
    like = (column for column, cell in enumerate(rows[0][1]) if _LIKE_A_DATE.fullmatch(cell))
    return columns[0] if columns else next(like, 0)


def _dates(cells: list[tuple[int, str]], file: str) -> set[date]:
    """Reads `03/05/2027` only if the cells that can be read just one way agree on what comes first."""
    orders = {order for _, cell in cells if len(found := _readings(cell)) == 1 for order in found} - {None}
    days = set()
    problems = []
    for line, cell in cells:
        readings = _readings(cell)
        if len(readings) > 1 and len(orders) == 1:
            readings = {order: readings[order] for order in orders}
        if len(found_days := set(readings.values())) == 1:
            days |= found_days
            continue
        fault = "could have the day or the month first" if readings else "is not a date with a four-digit year"
        what = f"{excerpt(cell)} {fault}" if cell else "this row has no date"
        problems.append(Problem(f"{what}; write it like 2027-12-31", file=file, line=line))
    if problems:
        raise InvalidDefinitions(problems[:MOST_PROBLEMS])
    return days


def _readings(cell: str) -> dict[Order | None, date]:
    """What the cell could mean, by what comes first. That is None where the year does, or the month has its name."""
    text = _MIDNIGHT.sub("", _WEEKDAY.sub("", " ".join(cell[:80].lower().split())))
    text = _COMPACT.sub(r"\1-\2-\3", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    parts = _PARTS.fullmatch(text)
    if parts is None:
        return {}
    first, second, third = parts.groups()
    candidates: dict[Order | None, tuple[str, str, str]]
    if first.isdigit() and len(first) == 4:
        candidates = {None: (first, second, third)}
    elif first.isdigit() and second.isdigit():
        candidates = {"day": (third, second, first), "month": (third, first, second)}
    else:
        candidates = {None: (third, second, first) if first.isdigit() else (third, first, second)}
    readings = {}
    for order, (year, month, day) in candidates.items():
        if len(year) == 4 and (found := date_of(year, month, day)):
            readings[order] = found
    return readings
