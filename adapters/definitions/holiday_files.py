"""Holidays from a file that a calendar names. They become its listed dates, so the rules never read the file."""

from collections.abc import Callable
from datetime import date

from latchlog.adapters.definitions.holiday_table import dates_in_table
from latchlog.adapters.definitions.nodes import Node
from latchlog.adapters.definitions.scalars import find_name
from latchlog.engine.model.errors import InvalidDefinitions, Problem

MOST_HOLIDAY_BYTES = 1_000_000
_SUFFIXES = (".csv", ".tsv", ".txt", ".ics")


def names_a_holiday_file(item: Node) -> bool:
    return isinstance(item.value, str) and item.value.lower().endswith(_SUFFIXES)


def with_holiday_files(document: Node, read: Callable[[Node], list[date]]) -> Node:
    """The document, with each file's name in a calendar's `holidays` replaced by the dates that `read` gives."""

    def expand(holidays: Node) -> Node:
        if holidays.value is None:
            return holidays
        items = []
        for item in holidays.value if isinstance(holidays.value, list) else [holidays]:
            items += [Node(day.isoformat(), item.line) for day in read(item)] if names_a_holiday_file(item) else [item]
        return Node(items, holidays.line)

    def expand_each(calendars: Node) -> Node:
        if not isinstance(calendars.value, dict):
            return calendars
        expanded = {name: _rewritten(each, "holidays", expand) for name, each in calendars.value.items()}
        return Node(expanded, calendars.line)

    return _rewritten(document, "calendars", expand_each)


def read_holidays(source: bytes, file: str) -> list[date]:
    """The file's dates, in order. Raises `InvalidDefinitions` rather than guess at one or pass one over."""
    if len(source) > MOST_HOLIDAY_BYTES:
        raise InvalidDefinitions([Problem(f"is larger than the limit of {MOST_HOLIDAY_BYTES:,} bytes", file=file)])
    # Only the dates matter, so a holiday's name may be in any encoding that keeps ASCII.
    text = source.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InvalidDefinitions([Problem("is not UTF-8 text; save it as CSV UTF-8", file=file)])
    if file.lower().endswith(".ics"):
        from latchlog.adapters.definitions.holiday_events import dates_of_events

        days = dates_of_events(text, file)
    else:
        days = dates_in_table(text, file)
    if not days:
        raise InvalidDefinitions([Problem("holds no dates; write each like 2027-12-31", file=file)])
    return sorted(days)


def _rewritten(node: Node, name: str, rewrite: Callable[[Node], Node]) -> Node:
    if not isinstance(node.value, dict) or (key := find_name(name, node.value)) is None:
        return node
    return Node(node.value | {key: rewrite(node.value[key])}, node.line)
