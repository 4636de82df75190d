"""Turns what a task gave as its result into a JSON value that the log can hold: masked, bounded and never cut."""

import json
import re
from collections.abc import Sequence
from math import isfinite
from typing import Any, NamedTuple

import msgspec

from latchlog.adapters.tasks.masking.masker import Masker
from latchlog.adapters.tasks.task_channels import JSON_MARK, RESULT_NOT_STORED
from latchlog.engine.model.errors import LatchlogError

RESULT_BYTES = 64 * 1024
MOST_NESTING = 32

_LINE_END = re.compile(r"\r\n?|\n")
_ASSIGNMENT = re.compile(r"""(?:export\s+)?(?P<name>\w[\w.-]*(?: [\w.-]+)*)\s*=\s*(?:"([^"]*)"|'([^']*)'|(.*))""")
_TOO_LARGE = f"it is over the limit of {RESULT_BYTES:,} bytes; put the data in a file, and give its path"
_TOO_DEEP = f"it is nested over {MOST_NESTING} deep"


class TaskResult(NamedTuple):
    """A `value`, or the `error` that fails the task. Both are None if the task gave no result."""

    value: Any = None
    error: str | None = None


NO_RESULT = TaskResult()


def unusable(cause: object) -> TaskResult:
    return TaskResult(error=f"its result can't be used: {cause}")


def not_stored(description: str | None) -> TaskResult | None:
    """The error of a task whose description says that it could not write its result."""
    return TaskResult(error=description) if description and description.startswith(RESULT_NOT_STORED) else None


def read_result(raw: bytes | None, secrets: Sequence[bytes]) -> TaskResult:
    """Reads JSON, or `NAME=value` lines. No error quotes what was read, which may be part of a secret."""
    if raw is None:
        return unusable("what is at its path is not a plain file that can be read")
    if not raw:
        return NO_RESULT
    if len(raw) > RESULT_BYTES:
        return unusable(_TOO_LARGE)
    if raw.startswith(JSON_MARK):
        return _marked_result(raw, secrets)
    try:
        text = raw.decode(json.detect_encoding(raw))
        if text.lstrip().startswith(("{", "[")):
            value = json.loads(text, object_pairs_hook=_object)
        else:
            # Masked before it is split, since a secret may span lines.
            value = _assignments(_masked(text, secrets))
    except UnicodeError:
        return unusable("it is not UTF-8 text")
    except RecursionError:
        return unusable(_TOO_DEEP)
    except ValueError as error:
        return unusable(f"it begins as JSON, but is not ({error})")
    except LatchlogError as error:
        return unusable(error)
    return checked_result(value, secrets)


def _marked_result(raw: bytes, secrets: Sequence[bytes]) -> TaskResult:
    try:
        return checked_result(msgspec.json.decode(raw[len(JSON_MARK) :]), secrets)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return unusable("it is not JSON, or holds NaN or an infinity")


def checked_result(value: Any, secrets: Sequence[bytes]) -> TaskResult:
    try:
        value = _cleaned(value, secrets, depth=0)
        return TaskResult(value) if len(msgspec.json.encode(value)) <= RESULT_BYTES else unusable(_TOO_LARGE)
    except UnicodeError:
        return unusable("it holds half of a surrogate pair")
    except LatchlogError as error:
        return unusable(error)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise LatchlogError("a JSON object has the same name twice; put the values in a list")
    return values


def _assignments(text: str) -> dict[str, Any] | None:
    values: dict[str, list[str]] = {}
    for number, line in enumerate(map(str.strip, _LINE_END.split(text)), 1):
        if not line or line.startswith("#"):
            continue
        if (found := _ASSIGNMENT.fullmatch(line)) is None:
            raise LatchlogError(f"line {number} is not NAME=value; write such lines, or a JSON object")
        values.setdefault(found["name"], []).append(found[found.lastindex or 0])
    return {name: each if len(each) > 1 else each[0] for name, each in values.items()} or None


def _cleaned(value: Any, secrets: Sequence[bytes], depth: int) -> Any:
    if depth > MOST_NESTING:
        raise LatchlogError(_TOO_DEEP)
    if isinstance(value, dict):
        return {_masked(str(name), secrets): _cleaned(each, secrets, depth + 1) for name, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each, secrets, depth + 1) for each in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        if not (isfinite(value) if isinstance(value, float) else -(2**63) <= value < 2**63):
            raise LatchlogError("a number is too large, or is NaN; write it as text")
        text = _masked(str(value), secrets)
        return value if text == str(value) else text
    return _masked(str(value), secrets)


def _masked(text: str, secrets: Sequence[bytes]) -> str:
    return Masker(secrets).feed(text.encode(), last=True).decode(errors="replace") if secrets else text
