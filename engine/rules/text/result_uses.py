"""Where definitions read results, for the checks and for the forecast."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from latchlog.engine.rules.text.tokens import results_in

_EXPRESSION_KEYS = ("when", "expression")
_LITERAL_CALL = re.compile(r"""Result\.(?:get|has)\s*\(\s*(['"])(.*?)\1\s*(?:,\s*(?:(['"])(.*?)\3)?|\))""")


class ResultUse(NamedTuple):
    """`path` leads to the text that reads the value `name` from the result of `job`."""

    path: tuple[str | int, ...]
    job: str
    name: str | None


def result_uses(definition: object) -> list[ResultUse]:
    """Every use in some part of the definitions."""
    if b"result" not in msgspec.json.encode(definition).lower():
        return []
    return list(_uses(msgspec.to_builtins(definition), ()))


def _uses(value: Any, path: tuple[str | int, ...]) -> Iterator[ResultUse]:
    if isinstance(value, dict | list | tuple):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _uses(item, (*path, step))
    elif isinstance(value, str) and path[-1] in _EXPRESSION_KEYS:
        yield from (ResultUse(path, call[2], call[4]) for call in _LITERAL_CALL.finditer(value))
    elif isinstance(value, str):
        yield from (ResultUse(path, job, name) for job, name in results_in(value))
