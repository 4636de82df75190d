"""Definitions as a caller gives them: a path, an App, a mapping, an object or their stored form.

The YAML reader is imported on first use, since most callers never need it.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from latchlog.adapters.apps.app import App
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, Problem, Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.projects import DEFAULT_PROJECT, for_every_project
from latchlog.engine.model.views import Changes
from latchlog.engine.runtime import admission

DefinitionsLike = Definitions | App | Mapping[str, Any] | str | os.PathLike[str]
Overlay = str | os.PathLike[str] | None


class Given(Struct, frozen=True):
    """Definitions that were read, and the paths that they came from. They are checked beside the other projects'."""

    definitions: Definitions
    source: str | None = None
    overlay: str | None = None
    files: dict[str, str] = {}
    warnings: list[Problem] = []
    locate: Callable[[Problem], Problem] = lambda problem: problem

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Gives their files and lines to the faults that are found inside it."""
        try:
            yield
        except InvalidDefinitions as error:
            raise type(error)(self.located(error.problems)) from None

    def located(self, problems: Iterable[Problem]) -> list[Problem]:
        return sorted(map(self.locate, problems), key=lambda problem: (problem.file or "", problem.line or 0))

    def with_warnings(self, changes: Changes) -> Changes:
        return replace(changes, warnings=self.located([*self.warnings, *changes.warnings]))


def read_definitions(definitions: DefinitionsLike | Given, limits: Limits, project: str, overlay: Overlay) -> Given:
    """Loads what people write, or copies an object."""
    if isinstance(definitions, Given):
        return definitions
    if not isinstance(definitions, str | os.PathLike | App | Mapping):
        if overlay is not None:
            raise Refused("invalid", "an overlay is merged over definitions as written; give a path, App or mapping")
        return Given(_copy_of(definitions, limits))
    from latchlog.adapters.definitions import load, load_object, source_of

    patch = None if overlay is None else Path(overlay)
    if isinstance(definitions, App | Mapping):
        loaded, source = load_object(definitions, limits, overlay=patch, checks=False), None
    else:
        loaded, source = load(Path(definitions), limits, overlay=patch, checks=False), source_of(definitions)
    # The stored form can't tell `timezone: UTC` from no time zone, so the engine would pass it over in silence.
    if project != DEFAULT_PROJECT and loaded.settings:
        raise InvalidDefinitions([loaded.locate(for_every_project((name,))) for name in loaded.settings])
    return Given(
        loaded.definitions if source else _copy_of(loaded.definitions, limits),
        source=source,
        overlay=None if patch is None else source_of(patch),
        files=loaded.files,
        warnings=loaded.warnings,
        locate=loaded.locate,
    )


def _copy_of(definitions: Definitions, limits: Limits) -> Definitions:
    return parse_definitions(admission.as_json("the definitions", definitions), limits)


def parse_definitions(encoded: bytes, limits: Limits) -> Definitions:
    """Reads definitions in their stored form."""
    if len(encoded) > limits.definitions_bytes:
        raise Refused("too_large", f"the definitions are over the limit of {limits.definitions_bytes:,} bytes")
    try:
        return msgspec.json.decode(encoded, type=Definitions)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Refused("invalid", f"the definitions cannot be read: {error}") from None
