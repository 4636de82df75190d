"""Where definitions read results, for the checks and for the forecast."""

import re
from typing import NamedTuple

import msgspec

from latchlog.engine.rules.text.tokens import results_in
from latchlog.engine.rules.text.walking import texts_of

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
    uses: list[ResultUse] = []
    for path, text in texts_of(msgspec.to_builtins(definition)):
        if path[-1] in _EXPRESSION_KEYS:
            uses += (ResultUse(path, call[2], call[4]) for call in _LITERAL_CALL.finditer(text))
        else:
            uses += (ResultUse(path, job, name) for job, name in results_in(text))
    return uses
