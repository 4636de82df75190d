"""The life of each event of one definition, from the entries that name it."""

from itertools import islice

from msgspec.structs import replace

from latchlog.engine.model.entries import (
    BaseEntry,
    EventCleared,
    EventEntered,
    EventRaised,
    EventReturned,
    EventsWithdrawn,
    EventTaken,
    FileHeld,
    FileReleased,
)
from latchlog.engine.model.records import NO_KEY
from latchlog.engine.model.views import EventView
from latchlog.projections.events import index_of
from latchlog.projections.state import State


class EventHistory:
    """Follows the first `limit` events that enter under `key`, or under any key."""

    def __init__(self, limit: int, key: str | None = None) -> None:
        self.events: dict[int, EventView] = {}
        self._limit, self._key = limit, key

    @property
    def is_full(self) -> bool:
        return len(self.events) == self._limit

    def is_current(self, state: State) -> bool:
        """Whether each event has ended or still stands as it does here, so that the rest of the log adds nothing."""
        pending: dict[tuple[str, str], list[int]] = {}
        for event in self.events.values():
            if event.held != (event.event in state.events and event.id in state.events[event.event].held):
                return False
            if event.status == "Pending":
                pending.setdefault((event.event, event.key or NO_KEY), []).append(event.id)
            elif event.status == "Raised" and not _is_still_raised(event, state):
                return False
        return all(_are_still_pending(name, key, ids, state) for (name, key), ids in pending.items())

    def add(self, entry: BaseEntry) -> None:
        if isinstance(entry, EventEntered) and getattr(entry, "id", None) is None:
            self._enter(entry)
        elif isinstance(entry, EventsWithdrawn):
            for event in self.events.values():
                if event.status == "Pending" and event.key == entry.key and entry.id in (None, event.id):
                    self._end(event, entry, "Withdrawn", None)
        elif (named := self.events.get(getattr(entry, "id", None) or 0)) is not None:
            self._follow(named, entry)

    def _enter(self, entry: EventEntered) -> None:
        if len(self.events) < self._limit and self._key in (None, entry.key):
            id = entry.position
            event = EventView(id, entry.event, "Pending", entry.time, entry.actor, entry.key, entry.comment, entry.data)
            self.events[id] = event
            self._follow(event, entry)

    def _follow(self, event: EventView, entry: BaseEntry) -> None:
        if isinstance(entry, EventRaised):
            self.events[event.id] = replace(event, status="Raised", raised_at=entry.time)
        elif isinstance(entry, EventCleared):
            self._end(event, entry, "Expired" if entry.expired else "Cleared", entry.comment)
        elif isinstance(entry, EventTaken):
            takers = (id for id in event.taken_by if id != entry.donor)
            self.events[event.id] = replace(event, taken_by=(*takers, entry.waiter))
        elif isinstance(entry, EventReturned):
            self.events[event.id] = replace(event, taken_by=tuple(id for id in event.taken_by if id != entry.waiter))
        elif isinstance(entry, FileHeld | FileReleased):
            self.events[event.id] = replace(event, held=isinstance(entry, FileHeld))

    def _end(self, event: EventView, entry: BaseEntry, status: str, comment: str | None) -> None:
        self.events[event.id] = replace(
            event, status=status, cleared_at=entry.time, cleared_by=entry.actor, clear_comment=comment, held=False
        )


def _is_still_raised(event: EventView, state: State) -> bool:
    live = state.occurrences.get(event.id)
    return live is not None and not live.cleared and tuple(live.takers) == event.taken_by


def _are_still_pending(name: str, key: str, ids: list[int], state: State) -> bool:
    if name not in state.events or (pending := state.events[name].pending.get(key)) is None:
        return False
    start = index_of(pending, ids[0])
    return [event.id for event in islice(pending, start, start + len(ids))] == ids
