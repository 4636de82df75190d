"""Definitions as a caller gives them: a path, an App, a mapping, an object or their stored form.

The YAML reader and the checks are imported on first use, since most callers never need them.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from latchlog.adapters.apps.app import App
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions, Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.runtime import admission

DefinitionsLike = Definitions | App | Mapping[str, Any] | str | os.PathLike[str]


def checked_definitions(definitions: DefinitionsLike, limits: Limits) -> tuple[Definitions, str | None]:
    """Loads and checks a path, or checks a copy of an object. Gives them with the path they came from."""
    if isinstance(definitions, str | os.PathLike):
        from latchlog.adapters.definitions import load, source_of

        return load(Path(definitions), limits).definitions, source_of(definitions)
    if isinstance(definitions, App | Mapping):
        from latchlog.adapters.definitions import load_object

        definitions = load_object(definitions, limits).definitions
    return parse_definitions(admission.as_json("the definitions", definitions), limits), None


def parse_definitions(encoded: bytes, limits: Limits) -> Definitions:
    """Reads and checks definitions in their stored form."""
    from latchlog.engine.rules.checks import check

    if len(encoded) > limits.definitions_bytes:
        raise Refused("too_large", f"the definitions are over the limit of {limits.definitions_bytes:,} bytes")
    try:
        definitions = msgspec.json.decode(encoded, type=Definitions)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Refused("invalid", f"the definitions cannot be read: {error}") from None
    if errors := [problem for problem in check(definitions, limits) if not problem.warning]:
        raise InvalidDefinitions(errors)
    return definitions
