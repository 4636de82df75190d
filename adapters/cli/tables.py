"""Tables for people. A row is printed as it comes, so a list of any length takes no memory."""

import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from rich.cells import cell_len, set_cell_size

from latchlog.adapters.cli.terminal import plain

Row = Sequence[object]
_GAP = "  "
# One long name doesn't push every other row's columns away.
_WIDEST_COLUMN = 32
_NARROWEST_LAST_COLUMN = 16
# What stands in double quotes is a user's own text, and is left as it was written.
_QUOTED_OR_TIME = r'"(?:[^"\\]|\\.)*"|(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC'


def cell(value: object) -> str:
    """Times are local, to the second."""
    if value is None or value == "":
        return "-"
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    if isinstance(value, bool):
        return "yes" if value else "no"
    return plain(str(value))


def with_local_times(sentence: str) -> str:
    """One of the engine's sentences, whose times are in UTC, with them as `cell` shows times."""

    def local(found: re.Match[str]) -> str:
        if found[1]:
            with suppress(ValueError, OverflowError):
                return cell(datetime.fromisoformat(f"{found[1]}Z"))
        return found[0]

    return re.sub(_QUOTED_OR_TIME, local, sentence)


class Table:
    """Nothing is ever cut. The last column is for free text, which on a terminal wraps; in a pipe a row is one line."""

    def __init__(self, *headings: str) -> None:
        self.rows = 0
        self._headings = [heading.upper() for heading in headings]
        self._widths = [len(heading) for heading in headings[:-1]]
        self._screen_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None

    def add(self, rows: Iterable[Row]) -> None:
        """Prints the rows, under the headings if they are the first."""
        page = [[cell(value) for value in row] for row in rows]
        if not page:
            return
        for index, width in enumerate(self._widths):
            lengths = (cell_len(row[index]) for row in page)
            self._widths[index] = max(width, *(min(length, _WIDEST_COLUMN) for length in lengths))
        print("\n".join(map(self._line, page if self.rows else [self._headings, *page])))
        self.rows += len(page)

    def _line(self, row: list[str]) -> str:
        start = "".join(
            set_cell_size(text, max(width, cell_len(text))) + _GAP
            for text, width in zip(row, self._widths, strict=False)
        )
        if self._screen_width is None or cell_len(start + row[-1]) <= self._screen_width:
            return start + row[-1]
        from textwrap import wrap

        room = self._screen_width - cell_len(start)
        if room >= min(cell_len(row[-1]), 2 * _NARROWEST_LAST_COLUMN):
            return start + ("\n" + " " * cell_len(start)).join(wrap(row[-1], room, break_on_hyphens=False))
        below = wrap(row[-1], max(self._screen_width - 4, _NARROWEST_LAST_COLUMN), break_on_hyphens=False)
        return "\n    ".join([start.rstrip(), *below])


def print_table(headings: Sequence[str], rows: Iterable[Row]) -> None:
    Table(*headings).add(rows)
