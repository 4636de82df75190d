"""CSV in which no cell is a formula."""

import csv
import sys
from collections.abc import Iterable, Sequence

from latchlog.adapters.cli.terminal import plain

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# In ASCII JSON, a text that `inert` would change holds an escape or a delete, or starts with one of these.
_SIGNS_OF_DANGER = (b"\\", b"\x7f", b':"=', b':"+', b':"-', b':"@', b':" ')


class Sheet:
    """Prints its headings at once, and then rows as they come."""

    def __init__(self, headings: Sequence[str]) -> None:
        self._writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
        self._writer.writerow(headings)

    def add(self, rows: Iterable[Iterable[object]], *, is_harmless: bool = False) -> None:
        self._writer.writerows(rows if is_harmless else (map(inert, row) for row in rows))


def inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = plain(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def is_harmless(json: bytes) -> bool:
    """Whether no field of these JSON objects needs `inert`. Looking at many at once is far quicker than at each."""
    return json.isascii() and not any(sign in json for sign in _SIGNS_OF_DANGER)
