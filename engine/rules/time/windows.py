"""Time windows: whether one is open at a moment, and when that next changes.

A window is a set of daily ranges in local time, less the window that it excepts, which may except another in turn.
That chain is its *layers*. For one year in UTC, the layers are flattened into *edges*: the sorted instants at which
the window opens and closes in turn. A moment is inside if an odd number of edges lie at or before it.

Edges are cached by the layers' values, so a question costs a binary search and an edited window is never stale.
"""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import unknown
from latchlog.engine.rules.time.calendars import add_days
from latchlog.engine.rules.time.days import CHECKED_FROM, HORIZON_YEARS, Days, day_rule_problem, days_of, is_usable
from latchlog.engine.rules.time.zones import (
    LAST_S,
    day_clock,
    seconds_of_day,
    to_moment,
    to_seconds,
    zone,
    zone_problem,
)

MAX_EXCEPT_DEPTH = 16


class _Range(NamedTuple):
    days: Days
    from_s: int
    until_s: int
    tz: tzinfo


# A window's ranges, then those of its `except`, and so on.
_Layers = tuple[tuple[_Range, ...], ...]


def _chain(definitions: Definitions, name: str) -> list[str]:
    """The window and those it excepts in turn, up to one that is missing or met before."""
    names: list[str] = []
    link: str | None = name
    while link is not None and link in definitions.windows and link not in names and len(names) <= MAX_EXCEPT_DEPTH:
        names.append(link)
        link = definitions.windows[link].excluded
    return names


def _layers(definitions: Definitions, name: str, timezone: str | None) -> _Layers:
    layers = []
    for link in _chain(definitions, name):
        window = definitions.windows[link]
        tz = zone(timezone or window.timezone or definitions.timezone)
        layers.append(
            tuple(
                _Range(days_of(definitions, opening), seconds_of_day(opening.start), seconds_of_day(opening.until), tz)
                for opening in window.open
            )
        )
    return tuple(layers)


def _year_start_s(year: int) -> int:
    return to_seconds(datetime(year, 1, 1, tzinfo=UTC)) if year <= date.max.year else LAST_S + 1


def _own_edges(ranges: tuple[_Range, ...], year: int) -> list[int]:
    # Local days of the neighbouring years reach into this one.
    months = [(index // 12, index % 12 + 1) for index in range(year * 12 - 1, year * 12 + 13)]
    spans = []
    for days, from_s, until_s, tz in ranges:
        for day in (day for month in months if 1 <= month[0] <= date.max.year for day in days.in_month(*month)):
            last_day = day if until_s > from_s else add_days(day, 1)
            end_s = day_clock(tz, last_day).instant_s(until_s) if last_day else LAST_S + 1
            spans.append((day_clock(tz, day).instant_s(from_s), end_s))
    edges: list[int] = []
    for start_s, end_s in sorted(spans):
        if edges and start_s <= edges[-1]:
            edges[-1] = max(edges[-1], end_s)
        elif start_s < end_s:
            edges += start_s, end_s
    return edges


def _is_inside(edges: Sequence[int], instant_s: int) -> bool:
    return bisect_right(edges, instant_s) % 2 == 1


@lru_cache(maxsize=4096)
def _edges(layers: _Layers, year: int) -> Sequence[int]:
    """The edges within one year in UTC. The first is the year's start if it begins open."""
    edges = array("q")
    if layers:
        own, excepted = _own_edges(layers[0], year), _edges(layers[1:], year)
        start_s, end_s = _year_start_s(year), _year_start_s(year + 1)
        for instant_s in sorted({start_s, *own, *excepted}):
            inside = _is_inside(own, instant_s) and not _is_inside(excepted, instant_s)
            if start_s <= instant_s < end_s and inside != len(edges) % 2:
                edges.append(instant_s)
    return edges


def _years_near_dates(layers: _Layers) -> set[int]:
    listed = {day.year for ranges in layers for span in ranges for day in span.days.listed or ()}
    return {year + distance for year in listed for distance in (-1, 0, 1) if 1 <= year + distance <= date.max.year}


def is_open(definitions: Definitions, name: str, moment: datetime, timezone: str | None = None) -> bool:
    """Whether the window is open at the moment. One that is no longer defined is closed."""
    return _is_inside(_edges(_layers(definitions, name, timezone), moment.year), to_seconds(moment))


def next_change(definitions: Definitions, name: str, moment: datetime, timezone: str | None = None) -> datetime | None:
    layers = _layers(definitions, name, timezone)
    moment_s = to_seconds(moment)
    edges = _edges(layers, moment.year)
    passed = bisect_right(edges, moment_s)
    if passed < len(edges):
        return to_moment(edges[passed])
    horizon = range(moment.year, min(moment.year + HORIZON_YEARS, date.max.year) + 1)
    for year in sorted(year for year in {*horizon, *_years_near_dates(layers)} if year > moment.year):
        edges = _edges(layers, year)
        start_s = _year_start_s(year)
        opened = bisect_right(edges, start_s)
        if opened != passed % 2:
            return to_moment(start_s)
        if opened < len(edges):
            return to_moment(edges[opened])
    return None


def window_problem(definitions: Definitions, name: str) -> str | None:
    """Says what is wrong with a window. Windows it excepts, calendars and the default zone are checked elsewhere."""
    if name not in definitions.windows:
        return str(unknown("window", name, definitions.windows))
    window = definitions.windows[name]
    if not window.open:
        return "the window never opens; give `open` at least one range"
    if window.timezone is not None and (problem := zone_problem(window.timezone)):
        return problem
    for opening in window.open:
        if problem := day_rule_problem(definitions, opening):
            return problem
    if window.excluded is None:
        return None
    if window.excluded not in definitions.windows:
        return str(unknown("window", window.excluded, definitions.windows))
    chain = _chain(definitions, name)
    windows = [definitions.windows[link] for link in chain]
    if windows[-1].excluded == name:
        return f"`except` goes in a circle ({' -> '.join([*chain, name])}); remove one of them"
    if len(chain) > MAX_EXCEPT_DEPTH:
        return f"`except` leads through more than {MAX_EXCEPT_DEPTH} windows; merge some of them"
    if windows[-1].excluded is not None or not all(
        not zone_problem(link.timezone or definitions.timezone)
        and all(is_usable(definitions, opening) for opening in link.open)
        for link in windows
    ):
        return None
    layers = _layers(definitions, name, None)
    years = [*range(CHECKED_FROM.year, CHECKED_FROM.year + HORIZON_YEARS), *_years_near_dates(layers)]
    if any(_edges(layers, year) for year in years):
        return None
    return f"the window never opens, because {window.excluded!r} covers all of it; narrow that window or widen this"
