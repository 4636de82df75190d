"""CSV in which no cell is a formula, as the command line prints it and the server sends it."""

from collections.abc import Iterable
from typing import Any

import msgspec

from latchlog.adapters.protocol.plain_text import plain
from latchlog.engine.model.views import View

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# So that one search finds any of the starts in ASCII, or a space that may stand before one.
_STARTS_AS_EQUALS = bytes.maketrans(b"+-@ ", b"====")
_encode_lines = msgspec.json.Encoder().encode_lines


def csv_lines(rows: Iterable[Iterable[object]], *, is_harmless: bool = False) -> str:
    """Cells are texts, numbers or None. Rows that are `is_harmless` must be lists that `inert` would not change."""
    return _as_csv(list(rows) if is_harmless else [list(map(inert, row)) for row in rows])


def report_heading(kind: type[View]) -> str:
    return csv_lines([kind.__struct_fields__])


def report_lines(rows: Iterable[View]) -> str:
    """A column for each field. One that has parts is written as JSON."""
    return csv_lines(map(_report_cell, msgspec.to_builtins(row).values()) for row in rows)


def _report_cell(value: object) -> object:
    if isinstance(value, dict | list | tuple):
        return msgspec.json.encode(value).decode() if value else None
    return value


def _as_csv(rows: list[Any]) -> str:
    """Without control characters, a JSON array is a CSV row but for its brackets and two escapes.

    Going through JSON is several times quicker than the `csv` module, which would hold back `latchlog log`.
    """
    if not rows:
        return ""
    json = _encode_lines(rows).decode()
    # A NUL stands in for each backslash of the text, so that it isn't taken for the start of an escape.
    unescaped = json.replace("\\\\", "\0").replace('\\"', '""').replace("\0", "\\")
    return unescaped[1:-2].replace("]\n[", "\r\n") + "\r\n"


def inert(value: object) -> object:
    if not isinstance(value, str):
        return "" if value is None else value
    text = plain(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def is_harmless(json: bytes) -> bool:
    """Whether no field of these JSON objects needs `inert`. Looking at many at once is far quicker than at each."""
    is_plain = json.isascii() and b"\\" not in json and b"\x7f" not in json
    return is_plain and b':"=' not in json.translate(_STARTS_AS_EQUALS)
