"""Reads a `condition`, `box_success` or `box_failure`."""

import re
from typing import NamedTuple

from latchlog.adapters.importers.jil.syntax import Record

_KINDS = {word[0]: word for word in ("success", "failure", "done", "terminated", "notrunning", "exitcode", "value")}
_PIECE = re.compile(
    r"""\s*(?:
        (?P<kind>[a-z]+) \s*\(\s* (?P<subject>[^\s(),&|]+) \s*
        (?:,\s*(?P<hours>\d{1,4})(?:[.:](?P<minutes>\d\d?))?\s*)?\)
        (?:\s*(?P<operator>[<>!]=|[<>=])\s*(?:"(?P<quoted>[^"]*)"|(?P<bare>[^\s()&|]+)))?
        | (?P<sign>[()&|])
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_WORD = re.compile(r"\s*(and|or)(?=[\s(])", re.IGNORECASE)
_DEEPEST = 32
_FOR_EVER_HOURS = 9999


class Test(NamedTuple):
    """A test of a job's status or exit code, or of a global. `within_minutes` 0 means since the asker last ended."""

    kind: str
    subject: str
    within_minutes: int | None = None
    operator: str = ""
    value: str = ""


class Joined(NamedTuple):
    """Parts joined by `&` or by `|`."""

    sign: str
    parts: tuple["Test | Joined", ...]


Condition = Test | Joined


def read_condition(record: Record, key: str) -> Condition | None:
    """As in AutoSys, & binds no tighter than |: without brackets, a condition is worked out from left to right."""
    text = record.text(key).strip()
    pieces: list[Test | str] = []
    position = 0
    while position < len(text):
        if found := _WORD.match(text, position):
            pieces.append("&" if found[1].lower() == "and" else "|")
        elif (found := _PIECE.match(text, position)) and (piece := found["sign"] or _test(found)):
            pieces.append(piece)
        else:
            raise record.fault(key, f"can't be read from {text[position:].strip()[:40]!r}")
        position = found.end()
    if not pieces:
        return None
    pieces.reverse()
    condition = _read_chain(pieces, depth=0)
    if condition is None or pieces:
        raise record.fault(key, "has a bracket, & or | out of place, or is nested too deeply")
    return condition


def tests_of(condition: Condition | None) -> list[Test]:
    if isinstance(condition, Joined):
        return [test for part in condition.parts for test in tests_of(part)]
    return [] if condition is None else [condition]


def needs_all(condition: Condition | None) -> bool:
    """Whether it holds only if every one of its tests does."""
    return not isinstance(condition, Joined) or (condition.sign == "&" and all(map(needs_all, condition.parts)))


def _test(found: re.Match[str]) -> Test | None:
    written = found["kind"].lower()
    kind = _KINDS.get(written[0])
    value = found["bare"] or found["quoted"] or ""
    if kind is None or written not in (kind, kind[0]) or bool(found["operator"]) != (kind in ("exitcode", "value")):
        return None
    is_numeric = kind == "exitcode" or found["operator"] not in (None, "=", "!=")
    if (is_numeric and not re.fullmatch(r"-?[0-9]{1,15}", value)) or (kind == "value" and found["hours"]):
        return None
    within_minutes = None
    if found["hours"] and int(found["hours"]) != _FOR_EVER_HOURS:
        within_minutes = int(found["hours"]) * 60 + int(found["minutes"] or 0)
    return Test(kind, found["subject"], within_minutes, found["operator"] or "", value)


def _read_chain(pieces: list[Test | str], depth: int) -> Condition | None:
    """Takes pieces off the end of the list, up to a closing bracket. Gives None if they are out of order."""
    chain = _read_part(pieces, depth)
    while chain is not None and pieces and (sign := pieces[-1]) in ("&", "|"):
        pieces.pop()
        if (part := _read_part(pieces, depth)) is None:
            return None
        if isinstance(chain, Joined) and chain.sign == sign:
            chain = Joined(chain.sign, (*chain.parts, part))
        else:
            chain = Joined(str(sign), (chain, part))
            depth += 1
    return chain


def _read_part(pieces: list[Test | str], depth: int) -> Condition | None:
    piece = pieces.pop() if pieces and depth < _DEEPEST else None
    if piece == "(":
        inner = _read_chain(pieces, depth + 1)
        return inner if pieces and pieces.pop() == ")" else None
    return piece if isinstance(piece, Test) else None
