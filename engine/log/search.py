"""Finding entries by their stored bytes, which is far quicker than decoding them all.

The log is compact JSON with an entry on each line, so a field with a given value is always spelt the same way. The
same bytes may also stand inside a user's data. A search therefore misses nothing but may find too much, and the
caller checks each entry that it is given.
"""

from collections.abc import AsyncIterator

import msgspec

from latchlog.engine.log.rebuild import pages
from latchlog.engine.model.commits import decode
from latchlog.engine.model.entries import Entry
from latchlog.engine.ports import LogReader


async def search(log: LogReader, after: int, until: int, /, **fields: str | int) -> AsyncIterator[list[Entry]]:
    """The entries in a range that may have any of those fields' values, a page of the log at a time."""
    if after >= until:
        return
    needles = [needle for name, value in fields.items() for needle in _spellings(name, value)]
    async for page in pages(log, after):
        lines = _lines_holding(b"".join([commit.data for commit in page]), needles)
        yield [entry for entry in decode(lines) if after < entry.position <= until]
        if page[-1].last >= until:
            return


def may_hold(data: bytes, field: str, value: str) -> bool:
    """False if none of the stored lines has that value in the field."""
    return any(needle in data for needle in _spellings(field, value))


def _spellings(field: str, value: str | int) -> list[bytes]:
    key = b'"%b":' % field.encode()
    if isinstance(value, int):
        # The byte that follows tells 12 from 123.
        return [b"%b%d," % (key, value), b"%b%d}" % (key, value)]
    return [key + msgspec.json.encode(value.encode(errors="replace").decode())]


def _lines_holding(data: bytes, needles: list[bytes]) -> bytes:
    lines: dict[int, bytes] = {}
    for needle in needles:
        end = 0
        while (found := data.find(needle, end)) >= 0:
            start = data.rfind(b"\n", 0, found) + 1
            end = data.index(b"\n", found) + 1
            lines[start] = data[start:end]
    return b"".join([lines[start] for start in sorted(lines)])
