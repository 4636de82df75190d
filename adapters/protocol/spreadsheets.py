"""CSV in which no cell is a formula, as the command line prints it and the server sends it."""

from collections.abc import Iterable

import msgspec

from latchlog.adapters.protocol.plain_text import plain
from latchlog.engine.model.views import View

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# So that one search finds any of the starts in ASCII, or a space that may stand before one.
_STARTS_AS_EQUALS = bytes.maketrans(b"+-@ ", b"====")
_UNESCAPED = bytes.maketrans(b"\\\0", b'"\\')
_encode_lines = msgspec.json.Encoder().encode_lines


def csv_lines(rows: Iterable[Iterable[object]], *, is_harmless: bool = False) -> str:
    """Cells are texts, numbers or None. Rows may be called harmless if they are tuples from JSON that `is_harmless`."""
    if is_harmless:
        return _as_csv(_encode_lines(list(rows)))
    json = _encode_lines([list(map(inert, row)) for row in rows])
    return _as_csv(json.replace(b"\\\\", b"\0"))


def report_heading(kind: type[View]) -> str:
    return csv_lines([kind.__struct_fields__])


def report_lines(rows: Iterable[View]) -> str:
    """A column for each field. One that has parts is written as JSON."""
    return csv_lines(map(_report_cell, msgspec.to_builtins(row).values()) for row in rows)


def _report_cell(value: object) -> object:
    if isinstance(value, dict | list | tuple):
        return msgspec.json.encode(value).decode() if value else None
    return value


def _as_csv(json: bytes) -> str:
    """Without control characters, a line with a JSON array is a CSV row but for its brackets and two escapes.

    A NUL must stand in for each backslash of the text. Any other escapes a quote, and so becomes that quote's double.
    Going through JSON is several times quicker than the `csv` module, which would hold back `latchlog log`.
    """
    if not json:
        return ""
    return json.translate(_UNESCAPED)[1:-2].replace(b"]\n[", b"\r\n").decode() + "\r\n"


def inert(value: object) -> object:
    if not isinstance(value, str):
        return "" if value is None else value
    text = plain(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def is_harmless(json: bytes) -> bool:
    """Whether no field of these JSON objects needs `inert` or has a backslash. One look at many is far quicker."""
    is_plain = json.isascii() and b"\\" not in json and b"\x7f" not in json
    return is_plain and b':"=' not in json.translate(_STARTS_AS_EQUALS)
