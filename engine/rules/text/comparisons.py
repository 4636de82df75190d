"""Comparing a job's exit description with a trigger's bounds."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from unicodedata import normalize

from latchlog.engine.model.definitions import Comparison

# The separators U+001C to U+001F are white space to a pattern, but they make a description text.
_NUMBER = re.compile(r"[^\S\x1c-\x1f]*[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)[^\S\x1c-\x1f]*")

_OPERATORS: dict[str, Callable[[Any, Any, Any], bool]] = {
    "EqualTo": lambda found, value, end: found == value,
    "NotEqualTo": lambda found, value, end: found != value,
    "GreaterThan": lambda found, value, end: found > value,
    "GreaterThanOrEqualTo": lambda found, value, end: found >= value,
    "LessThan": lambda found, value, end: found < value,
    "LessThanOrEqualTo": lambda found, value, end: found <= value,
    "Contains": lambda found, value, end: value in found,
    "Range": lambda found, value, end: value <= found <= end,
}


def compare(description: str, comparison: Comparison) -> bool:
    texts = (description, comparison.value, comparison.value if comparison.end is None else comparison.end)
    if comparison.operator != "Contains" and all(_NUMBER.fullmatch(text) for text in texts):
        return _OPERATORS[comparison.operator](*map(Decimal, texts))
    return _OPERATORS[comparison.operator](*(normalize("NFC", text.rstrip(" ").casefold()) for text in texts))
