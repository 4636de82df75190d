"""Finding entries by their stored bytes, which is far quicker than decoding them all.

The log is compact JSON with an entry on each line, so a field with a given value is always spelt the same way. The
same bytes may also stand inside a user's data. A search therefore misses nothing but may find too much, and the
caller checks each entry that it is given.
"""

from collections.abc import AsyncIterator

import msgspec

from latchlog.engine.log.reading import bytes_for
from latchlog.engine.model.commits import PAGE_BYTES, Commit, decode
from latchlog.engine.model.entries import Entry
from latchlog.engine.ports import LogReader

# Where matches are common, looking at every line is quicker than seeking each match.
MOST_SOUGHT_SINGLY = 50


async def search(
    log: LogReader, after: int, until: int, /, **fields: str | int | tuple[str | int, ...]
) -> AsyncIterator[list[Entry]]:
    """The entries in a range that may have any of those fields' values, a page of the log at a time."""
    needles = [needle for name, value in fields.items() for needle in _spellings(name, value)]
    while after < until and (page := await log.read(after, bytes_for(after, until, PAGE_BYTES))):
        found = {entry.position: entry for needle in needles for entry in _entries_holding(page, needle)}
        yield [found[position] for position in sorted(found) if after < position <= until]
        after = page[-1].last


def spelt(field: str, value: str) -> bytes:
    """The bytes that a stored line holds if it has that value in the field."""
    return b'"%b":%b' % (field.encode(), msgspec.json.encode(value.encode(errors="replace").decode()))


def line_start(type: str) -> bytes:
    """The bytes with which the stored lines of that type begin, and no others do."""
    return b"{%b," % spelt("type", type)


def _spellings(field: str, value: str | int | tuple[str | int, ...]) -> list[bytes]:
    if isinstance(value, tuple):
        return [needle for each in value for needle in _spellings(field, each)]
    if isinstance(value, int):
        key = b'"%b":' % field.encode()
        # The byte that follows tells 12 from 123.
        return [b"%b%d," % (key, value), b"%b%d}" % (key, value)]
    return [spelt(field, value)]


def _entries_holding(page: list[Commit], needle: bytes) -> list[Entry]:
    lines = [line for commit in page if needle in commit.data for line in _lines_holding(commit.data, needle)]
    return decode(b"\n".join(lines))


def _lines_holding(data: bytes, needle: bytes) -> list[bytes]:
    lines: list[bytes] = []
    end = 0
    while (found := data.find(needle, end)) >= 0:
        if len(lines) == MOST_SOUGHT_SINGLY:
            return [line for line in data.split(b"\n") if needle in line]
        start = data.rfind(b"\n", 0, found) + 1
        end = data.index(b"\n", found)
        lines.append(data[start:end])
    return lines
