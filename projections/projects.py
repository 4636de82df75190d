"""Which project each definition belongs to, and how an apply that holds only the changes is read.

`State.definitions` holds the definitions of all projects together, so the rules need not know of projects.
"""

from typing import Any

from msgspec.structs import replace

from latchlog.engine.model import projects as model
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import DefinitionsApplied
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.projections.calendars import as_applied
from latchlog.projections.state import State


def project_of(state: State, section: str, name: str) -> str:
    return state.projects.get(section, {}).get(name, DEFAULT_PROJECT)


def project_names(state: State) -> list[str]:
    """The default project, and then the others that define anything."""
    return [DEFAULT_PROJECT, *sorted({project for owners in state.projects.values() for project in owners.values()})]


def has_others(state: State, project: str) -> bool:
    """Whether another project may have definitions in force."""
    return project != DEFAULT_PROJECT or bool(state.projects)


def definitions_of(state: State, project: str) -> Definitions:
    """One project's definitions, as it last applied them."""
    if not has_others(state, project):
        return as_applied(state)
    sections = {section: _by_project(state, section).get(project, {}) for section in model.SECTIONS}
    return replace(state.definitions if project == DEFAULT_PROJECT else Definitions(), **sections)


def with_project(state: State, project: str, definitions: Definitions) -> Definitions:
    """All that would be in force if the project had these definitions.

    The default project comes first and the others by name, so the order of applies changes nothing."""
    if not has_others(state, project):
        return definitions
    sections: dict[str, dict[str, Any]] = {}
    for section in model.SECTIONS:
        parts = _by_project(state, section) | {project: getattr(definitions, section)}
        order = sorted(parts, key=lambda each: (each != DEFAULT_PROJECT, each))
        sections[section] = {name: spec for each in order for name, spec in parts[each].items()} | parts[project]
    return replace(definitions if project == DEFAULT_PROJECT else state.definitions, **sections)


def applied_by(state: State, entry: DefinitionsApplied) -> Definitions:
    """All the definitions that the entry gives its project. `state` is the one before the entry."""
    if not entry.partial:
        return entry.definitions
    before = definitions_of(state, entry.project)
    sections = {}
    for section in model.SECTIONS:
        specs = getattr(before, section) | getattr(entry.definitions, section)
        places = entry.places.get(section, {})
        taken_out = {*places, *entry.removed.get(section, ())}
        staying = (name for name in specs if name not in taken_out)
        placed = {index: name for name, index in places.items()}
        count = len(specs) - len(entry.removed.get(section, ()))
        names = (placed[index] if index in placed else next(staying) for index in range(count))
        sections[section] = {name: specs[name] for name in names}
    return replace(entry.definitions, **sections)


def replace_project(state: State, project: str, definitions: Definitions) -> None:
    state.definitions = with_project(state, project, definitions)
    if project == DEFAULT_PROJECT:
        return
    for section in model.SECTIONS:
        others = {name: owner for name, owner in state.projects.pop(section, {}).items() if owner != project}
        if owners := others | dict.fromkeys(getattr(definitions, section), project):
            state.projects[section] = owners


def source_key(project: str, source: str) -> str:
    """What a path is remembered under. One project's applies say nothing of another's files."""
    return source if project == DEFAULT_PROJECT else f"{project},{source}"


def _by_project(state: State, section: str) -> dict[str, dict[str, Any]]:
    owners = state.projects.get(section, {})
    parts: dict[str, dict[str, Any]] = {}
    for name, spec in getattr(as_applied(state), section).items():
        parts.setdefault(owners.get(name, DEFAULT_PROJECT), {})[name] = spec
    return parts
