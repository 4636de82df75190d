"""Entries about definitions, and what commands change over them."""

from datetime import date

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries.base import (
    BaseEntry,
)
from latchlog.engine.model.projects import DEFAULT_PROJECT


class DefinitionsApplied(BaseEntry, frozen=True, tag="definitions.applied"):
    """A project has new definitions. `fingerprint` stands for the files at the path `source`, and its `overlay`.

    If it is `partial`, `definitions` holds the settings and only what was added or changed. Then `removed` names what
    went, and `places` gives the index in its section of each name that is new or has moved.
    """

    definitions: Definitions
    source: str | None = None
    comment: str | None = None
    fingerprint: str | None = None
    project: str = DEFAULT_PROJECT
    overlay: str | None = None
    partial: bool = False
    removed: dict[str, tuple[str, ...]] = {}
    places: dict[str, dict[str, int]] = {}


class DefinitionsConfirmed(BaseEntry, frozen=True, tag="definitions.confirmed"):
    """A path needed no applying: it holds the definitions in force or, if `unchanged`, what it held before."""

    source: str
    fingerprint: str | None = None
    unchanged: bool = False
    project: str = DEFAULT_PROJECT
    overlay: str | None = None


class CalendarChanged(BaseEntry, frozen=True, tag="calendar.changed"):
    """Holidays that a command added to a calendar, or removed from it."""

    calendar: str
    added: tuple[date, ...] = ()
    removed: tuple[date, ...] = ()


class ResourceCapacityChanged(BaseEntry, frozen=True, tag="resource.capacity_changed"):
    """A command changed a resource's capacity."""

    resource: str
    capacity: int


class PropertySet(BaseEntry, frozen=True, tag="property.set"):
    """A command set a property. For a secret, `value` is its version."""

    name: str
    value: str
    secret: bool = False


class PropertyDeleted(BaseEntry, frozen=True, tag="property.deleted"):
    """A command deleted a property or a secret."""

    name: str
