"""Definitions as a caller gives them: a path, an App, a mapping, an object or their stored form.

The YAML reader is imported on first use, since most callers never need it.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from latchlog.adapters.apps.app import App
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.loaded import Loaded
from latchlog.engine.model.projects import DEFAULT_PROJECT, for_every_project
from latchlog.engine.model.quoting import quoted
from latchlog.engine.runtime import admission

DefinitionsLike = Definitions | App | Mapping[str, Any] | str | os.PathLike[str]
Overlay = str | os.PathLike[str] | None


def read_definitions(definitions: DefinitionsLike | Loaded, limits: Limits, project: str, overlay: Overlay) -> Loaded:
    """Loads what people write, or copies an object."""
    if isinstance(definitions, Loaded):
        return definitions
    if not isinstance(definitions, str | os.PathLike | App | Mapping):
        if overlay is not None:
            raise Refused("invalid", "an overlay is merged over definitions as written; give a path, App or mapping")
        return Loaded(_copy_of(definitions, limits))
    from latchlog.adapters.definitions import load, load_object, source_of

    patch = None if overlay is None else Path(overlay)
    if isinstance(definitions, App | Mapping):
        loaded, source = load_object(definitions, limits, overlay=patch, checks=False), None
    else:
        loaded, source = load(Path(definitions), limits, overlay=patch, checks=False), source_of(definitions)
    # The stored form can't tell `timezone: UTC` from no time zone, so the engine would pass it over in silence.
    if project != DEFAULT_PROJECT and loaded.settings:
        raise InvalidDefinitions([loaded.locate(for_every_project((name,))) for name in loaded.settings])
    return replace(
        loaded,
        definitions=loaded.definitions if source else _copy_of(loaded.definitions, limits),
        source=source,
        overlay=None if patch is None else source_of(patch),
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
        raise Refused("invalid", f"the definitions cannot be read: {quoted(str(error))}") from None
