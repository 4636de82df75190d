"""What one project may define beside the others, and what the log keeps of its apply."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from latchlog.engine.model.definitions import DEFAULT_QUEUE, Definitions
from latchlog.engine.model.entries import DefinitionsApplied
from latchlog.engine.model.errors import InvalidDefinitions, Problem
from latchlog.engine.model.projects import DEFAULT_PROJECT, SECTIONS, SETTINGS, for_every_project
from latchlog.projections.projects import project_of
from latchlog.projections.state import State

_NOTHING = Definitions()


def refuse_what_others_own(state: State, project: str, definitions: Definitions) -> None:
    if problems := list(_owned_by_others(state, project, definitions)):
        raise InvalidDefinitions(problems)


def only_changes(report: DefinitionsApplied, before: Definitions, after: Definitions) -> DefinitionsApplied:
    """The entry that takes a project from `before` to `after`. A project's first is whole."""
    if before == _NOTHING:
        return replace(report, definitions=after, partial=False, removed={}, places={})
    changed, removed, places = {}, {}, {}
    for section in SECTIONS:
        old, new = getattr(before, section), getattr(after, section)
        changed[section] = {name: spec for name, spec in new.items() if name not in old or _differs(old[name], spec)}
        if gone := tuple(name for name in old if name not in new):
            removed[section] = gone
        if moved := _places(old, new):
            places[section] = moved
    return replace(report, definitions=replace(after, **changed), partial=True, removed=removed, places=places)


def _owned_by_others(state: State, project: str, definitions: Definitions) -> Iterator[Problem]:
    if project != DEFAULT_PROJECT:
        for name in SETTINGS:
            if getattr(definitions, name) != getattr(_NOTHING, name):
                yield for_every_project((name,))
        if DEFAULT_QUEUE in definitions.queues:
            yield for_every_project(("queues", DEFAULT_QUEUE))
    for section in SECTIONS:
        in_force = getattr(state.definitions, section)
        for name in getattr(definitions, section):
            if name in in_force and (owner := project_of(state, section, name)) != project:
                message = f"{section}.{name} is already defined by the project {owner!r}; rename it, or remove it there"
                yield Problem(message, (section, name))


def _differs(old: object, new: object) -> bool:
    # Equality would miss the order of tasks and the like, which matters.
    return msgspec.json.encode(old) != msgspec.json.encode(new)


def _places(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, int]:
    """The index of each name that is new or has moved. The longest run that kept its order counts as staying."""
    was_at = {name: index for index, name in enumerate(old)}
    # For each length, the name that ends a run of that length soonest.
    ends: list[str] = []
    previous: dict[str, str | None] = {}
    for name in new:
        if name in was_at:
            length = bisect_left(ends, was_at[name], key=was_at.__getitem__)
            previous[name] = ends[length - 1] if length else None
            ends[length : length + 1] = [name]
    places = {name: index for index, name in enumerate(new)}
    staying = ends[-1] if ends else None
    while staying is not None:
        del places[staying]
        staying = previous[staying]
    return places
