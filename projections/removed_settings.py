"""What commands had set on the definitions that were since removed, so that a revert can bring it back.

The fold only remembers. `engine/rules/definitions/putting_back.py` sets each again with an entry of its own.
"""

from collections.abc import Iterator

from latchlog.engine.model.definitions import DEFAULT_QUEUE, Definitions
from latchlog.projections.state import RemovedSetting, State

# Limited by number and not by age, since a suspension has no end.
MOST_REMOVED_SETTINGS = 10_000


def is_defined(definitions: Definitions, place: str) -> bool:
    """`place` reads like `schedules.Nightly`."""
    section, _, name = place.partition(".")
    return name in getattr(definitions, section) or place == f"queues.{DEFAULT_QUEUE}"


def note_removed_settings(state: State, before: Definitions) -> None:
    """Follows new definitions, while the state still holds what was set on those `before`."""
    settings = state.removed_settings | dict(_settings(state, before))
    removed = [each for each in settings.items() if not is_defined(state.definitions, each[0])]
    state.removed_settings = dict(removed[-MOST_REMOVED_SETTINGS:])


def _settings(state: State, defined: Definitions) -> Iterator[tuple[str, RemovedSetting]]:
    for name, schedule in state.schedules.items():
        if schedule.held or schedule.suspended:
            setting = RemovedSetting(
                held=schedule.held, held_until=schedule.held_until, suspended=schedule.suspended, next=schedule.next
            )
            yield f"schedules.{name}", setting
    for name, queue in state.queues.items():
        if queue.held:
            yield f"queues.{name}", RemovedSetting(held=True, held_until=queue.held_until)
    for name, capacity in state.capacities.items():
        yield f"resources.{name}", RemovedSetting(capacity=capacity, defined=defined.resources[name].capacity)
    for name, changes in state.calendar_changes.items():
        yield f"calendars.{name}", RemovedSetting(calendar=changes)
    for name, value in defined.properties.items():
        if isinstance(state.properties.get(name), str):
            yield f"properties.{name}", RemovedSetting(defined=value)
