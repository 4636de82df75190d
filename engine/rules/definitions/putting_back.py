"""Giving a definition that was removed and is back what commands had set on it: a revert must not start work.

As with any apply, a value that was edited in the definitions meanwhile is newer than the one set by command.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import CalendarChanged, PropertySet, QueueHoldChanged, ResourceCapacityChanged
from latchlog.engine.model.naming import first_few
from latchlog.engine.rules.decision import Decision
from latchlog.projections.calendars import unedited_dates
from latchlog.projections.removed_settings import is_defined
from latchlog.projections.state import RemovedSetting, State


def settings_put_back(state: State, definitions: Definitions) -> dict[str, RemovedSetting]:
    """The settings that come back with these definitions, by place. Ask before they are applied."""
    back = {}
    for place, setting in state.removed_settings.items():
        if not is_defined(definitions, place):
            continue
        section, _, name = place.partition(".")
        if section == "resources" and definitions.resources[name].capacity != setting.defined:
            continue
        if section == "properties":
            # Its value stayed in force while it was not defined, and commands could change it.
            value = state.properties.get(name)
            if not isinstance(value, str) or definitions.properties[name] != setting.defined:
                continue
            setting = replace(setting, value=value)
        if setting.calendar is not None:
            if not (dates := unedited_dates(setting.calendar, definitions.calendars[name])):
                continue
            setting = replace(setting, calendar=replace(setting.calendar, dates=dates))
        back[place] = setting
    return back


def notes_on(settings: dict[str, RemovedSetting]) -> Iterator[str]:
    for place, setting in settings.items():
        if setting.suspended:
            how = "suspended"
        elif setting.held:
            how = "held" + (f" until {setting.held_until:%Y-%m-%d %H:%M %Z}" if setting.held_until else "")
        elif setting.capacity is not None:
            how = f"with a capacity of {setting.capacity:,}"
        elif setting.calendar is not None:
            how = f"with changes to {first_few(sorted(map(str, setting.calendar.dates)))}"
        else:
            how = "with the value that a command set"
        yield f"{place.partition('.')[2]} comes back as it was left: {how}"


def put_back(d: Decision, settings: dict[str, RemovedSetting]) -> None:
    """Sets them again, but for those of schedules. These follow when their times are planned, by the calendars."""
    for place, setting in settings.items():
        section, _, name = place.partition(".")
        if section == "queues" and setting.is_held_at(d.now):
            d.emit(QueueHoldChanged, name, held=True, until=setting.held_until)
        elif setting.capacity is not None:
            d.emit(ResourceCapacityChanged, name, setting.capacity)
        elif setting.value is not None:
            d.emit(PropertySet, name, value=setting.value)
        elif setting.calendar is not None:
            dates = setting.calendar.dates
            added = tuple(day for day, is_off in dates.items() if is_off)
            removed = tuple(day for day, is_off in dates.items() if not is_off)
            d.emit(CalendarChanged, name, added=added, removed=removed)
