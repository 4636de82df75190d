"""The holidays that commands have added to calendars, or taken from them.

`State.definitions` holds the calendars with these changes made, so the rules need not know of them. Whatever compares
definitions with files takes them `as_applied`.
"""

from collections.abc import Mapping
from datetime import date

from msgspec.structs import replace

from latchlog.engine.model.definitions import Calendar, Definitions
from latchlog.engine.model.entries import CalendarChanged
from latchlog.engine.model.views import CalendarView
from latchlog.projections.folds import fold
from latchlog.projections.state import CalendarChanges, State


def as_applied(state: State) -> Definitions:
    """The definitions in force, without what commands have changed in their calendars."""
    applied = {name: changes.applied for name, changes in state.calendar_changes.items()}
    return _with_calendars(state.definitions, applied)


def outliving(state: State, definitions: Definitions) -> dict[str, CalendarChanges]:
    """The changes that stay if these definitions are applied: those to dates that the apply doesn't edit."""
    kept = {}
    for name, changes in state.calendar_changes.items():
        if (new := definitions.calendars.get(name)) is not None and (dates := unedited_dates(changes, new)):
            kept[name] = CalendarChanges(new, dates)
    return kept


def unedited_dates(changes: CalendarChanges, new: Calendar) -> dict[date, bool]:
    old = changes.applied
    edited = ({*old.holidays} ^ {*new.holidays}) | ({*old.not_holidays} ^ {*new.not_holidays})
    return {day: is_off for day, is_off in changes.dates.items() if day not in edited}


def with_changes(definitions: Definitions, changes: Mapping[str, CalendarChanges]) -> Definitions:
    return _with_calendars(definitions, {name: _changed(each.applied, each.dates) for name, each in changes.items()})


def calendar_view(state: State, name: str) -> CalendarView:
    changes = state.calendar_changes.get(name) or CalendarChanges(state.definitions.calendars[name], {})
    return CalendarView(
        defined=changes.applied,
        added=sorted(day for day, is_off in changes.dates.items() if is_off),
        removed=sorted(day for day, is_off in changes.dates.items() if not is_off),
    )


@fold(CalendarChanged)
def _calendar_changed(state: State, entry: CalendarChanged) -> None:
    name = entry.calendar
    changes = state.calendar_changes.pop(name, None) or CalendarChanges(state.definitions.calendars[name], {})
    given = changes.dates | dict.fromkeys(entry.added, True) | dict.fromkeys(entry.removed, False)
    # A date that is back to what the definitions say follows them again.
    listed = set(changes.applied.holidays)
    unlisted_may_be_off = _has_published_holidays(changes.applied)
    dates = {
        day: is_off
        for day, is_off in given.items()
        if is_off != (day in listed) or (unlisted_may_be_off and not is_off and day not in changes.applied.not_holidays)
    }
    if dates:
        state.calendar_changes[name] = CalendarChanges(changes.applied, dates)
    state.definitions = _with_calendars(state.definitions, {name: _changed(changes.applied, dates)})


def _has_published_holidays(calendar: Calendar) -> bool:
    return calendar.market is not None or calendar.country is not None


def _changed(calendar: Calendar, dates: Mapping[date, bool]) -> Calendar:
    if not dates:
        return calendar
    added = {day for day, is_off in dates.items() if is_off}
    removed = dates.keys() - added
    return replace(
        calendar,
        holidays=tuple(sorted({*calendar.holidays} - removed | added)),
        not_holidays=tuple(sorted({*calendar.not_holidays} - added | removed)),
    )


def _with_calendars(definitions: Definitions, calendars: Mapping[str, Calendar]) -> Definitions:
    return replace(definitions, calendars={**definitions.calendars, **calendars}) if calendars else definitions
