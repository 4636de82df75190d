"""Every change to a definition, from what the fold holds for its name before and after each apply."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from latchlog.engine.log.feed import Selection
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.durations import format_duration
from latchlog.engine.model.entries import DefinitionsApplied
from latchlog.engine.model.errors import unknown
from latchlog.engine.model.projects import SECTIONS
from latchlog.engine.model.reports import DefinitionChange, FieldChange
from latchlog.engine.reads.reports.period import selected
from latchlog.projections.definitions import names_in
from latchlog.projections.projects import applied_by, replace_project
from latchlog.projections.state import State


async def definition_history(source: ReadSource, name: str) -> list[DefinitionChange]:
    state = State()
    changes = []
    before = _named(state.definitions, name)
    async for entry in selected(source, Selection(types=["definitions.applied"])):
        assert isinstance(entry, DefinitionsApplied)
        replace_project(state, entry.project, applied_by(state, _about(entry, name)))
        after = _named(state.definitions, name)
        changes += [
            DefinitionChange(
                position=entry.position,
                time=entry.time,
                actor=entry.actor,
                definition=each,
                change="added" if each not in before else "changed" if each in after else "removed",
                comment=entry.comment,
                source=entry.source,
                differences=_differences(before.get(each), after.get(each)),
            )
            for each in before | after
            if before.get(each) != after.get(each)
        ]
        before = after
    if not changes and not before:
        raise unknown(
            "definition", name, await source.read(lambda now: {*names_in(now.definitions), *now.former_names})
        )
    return changes


def _about(entry: DefinitionsApplied, name: str) -> DefinitionsApplied:
    """The apply as if nothing else were defined, so that folding it takes no longer for all else that is."""
    sections, removed = {}, {}
    for section in SECTIONS:
        specs, keys = getattr(entry.definitions, section), _keys(section, name)
        sections[section] = {key: specs[key] for key in keys if key in specs}
        removed[section] = tuple(key for key in entry.removed.get(section, ()) if key in keys)
    return replace(entry, definitions=replace(entry.definitions, **sections), removed=removed, places={})


def _keys(section: str, name: str) -> tuple[str, str]:
    return name, name.removeprefix(f"{section}.")


def _named(definitions: Definitions, name: str) -> dict[str, Any]:
    """What the name stands for: a definition in any section, one like `jobs.Load`, or a setting like `timezone`."""
    found: dict[str, Any] = {}
    for section in Definitions.__struct_fields__:
        value = getattr(definitions, section)
        if isinstance(value, dict):
            found |= {f"{section}.{key}": value[key] for key in _keys(section, name) if key in value}
        elif section == name:
            found[section] = value
    return found


def _differences(before: object, after: object) -> list[FieldChange]:
    old, new = (dict(_leaves(msgspec.to_builtins(each, builtin_types=(timedelta,)), "")) for each in (before, after))
    return [FieldChange(path, old.get(path), new.get(path)) for path in old | new if old.get(path) != new.get(path)]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """The plain values with their paths. A list of plain values counts as one."""
    is_list = isinstance(value, list | tuple)
    if value and (isinstance(value, dict) or (is_list and any(isinstance(item, dict) for item in value))):
        for key, item in enumerate(value) if is_list else value.items():
            yield from _leaves(item, f"{path}.{key}" if path else str(key))
    elif path or value not in (None, {}):
        yield path, list(value) if is_list else format_duration(value) if isinstance(value, timedelta) else value
