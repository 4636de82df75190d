"""What holds for every name, text, number and duration, wherever it stands."""

import re
from datetime import time, timedelta
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, fields

from latchlog.engine.model.durations import LONGEST_DURATION
from latchlog.engine.rules.checks.checker import Checker
from latchlog.engine.rules.text.walking import KeyPath

_LARGEST_INTEGER = 2**53
_UNUSABLE = re.compile(r"[\x00\ud800-\udfff]")


def check_values(checker: Checker) -> None:
    definitions = checker.definitions
    for section in definitions.__struct_fields__:
        named = getattr(definitions, section)
        for name in named if isinstance(named, dict) else ():
            checker.name((section, name), name)
    checker.literals(("properties",), definitions.properties)
    for name in definitions.properties:
        if name.startswith("$"):
            checker.error(("properties", name), "names that start with $ belong to built-in tokens; choose another")
    _check_value(checker, (), definitions)


@cache
def _keys_and_defaults(struct: type[Struct]) -> tuple[tuple[str, object], ...]:
    return tuple((field.encode_name, field.default) for field in fields(struct))


def _check_value(checker: Checker, path: KeyPath, value: Any) -> None:
    if isinstance(value, str):
        if _UNUSABLE.search(value):
            checker.error(path, "holds a NUL or a byte that is not UTF-8; remove it")
    elif len(path) > checker.limits.nesting:
        checker.error(path, f"nesting is deeper than the limit of {checker.limits.nesting} levels")
    elif isinstance(value, Struct):
        for (key, default), item in zip(_keys_and_defaults(type(value)), astuple(value), strict=True):
            if item and item is not default:
                _check_value(checker, (*path, key), item)
    elif isinstance(value, dict | tuple | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_value(checker, (*path, step), item)
    elif isinstance(value, timedelta) and not timedelta(0) <= value <= LONGEST_DURATION:
        checker.error(path, "must be a duration from zero to 100 years")
    elif isinstance(value, time) and value.tzinfo is not None:
        checker.error(path, "a time of day takes no offset; set timezone instead")
    elif isinstance(value, int) and abs(value) > _LARGEST_INTEGER and "data" not in path:
        checker.error(path, "is too large")
