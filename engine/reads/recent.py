"""The newest entries that pass a filter, found by reading ever longer stretches backwards."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import timedelta

from latchlog.engine.explain.sentences import sentence
from latchlog.engine.log.feed import Selection
from latchlog.engine.log.filtering import LineFilter
from latchlog.engine.log.following import Page, follow_log
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.commits import PAGE_BYTES, decode
from latchlog.engine.model.summaries import Recent, WordedEntry
from latchlog.engine.reads.name_parts import NameParts
from latchlog.engine.reads.past import position_at
from latchlog.engine.rules.input_order import LEAST_JUMP_S

MOST_SEARCHED = 250_000
MOST_BYTES = 2**21
LONGEST_STRETCH = 2**15

# An entry's position, and its stored bytes.
Line = tuple[int, bytes]


async def count_entries(source: ReadSource, selection: Selection, parts: NameParts, after: int, last: int) -> int:
    if parts.picks_all and LineFilter(selection, source.log).passes_all and selection.job is None:
        return max(0, last - after)
    pages = _matches(source, selection, parts, after, last, decrypt=False)
    return sum([len(positions) async for _, positions in pages])


async def recent(
    source: ReadSource, selection: Selection, parts: NameParts, after: int, before: int, limit: int
) -> Recent:
    last = min(before - 1, await source.read(lambda state: state.position))
    # A job's entries are indexed, so they need no search.
    indexed = selection.job is not None
    high = last
    if selection.until is not None and selection.until.tzinfo and selection.until < source.now():
        # The search is not spent on what came later. Times may be a little out of order.
        high = min(last, max(after, await position_at(source, selection.until + timedelta(seconds=LEAST_JUMP_S))))
    floor = after if indexed else max(after, high - MOST_SEARCHED)
    stretch = last if indexed else limit
    lines: list[Line] = []
    while high > floor and len(lines) < limit and sum(len(line) for _, line in lines) < MOST_BYTES:
        low = max(floor, high - stretch)
        lines = await _lines_in(source, selection, parts, low, high, limit - len(lines)) + lines
        high = low
        stretch = min(4 * stretch, LONGEST_STRETCH)
    kept: list[Line] = []
    size = 0
    while lines and size < MOST_BYTES:
        kept.append(lines.pop())
        size += len(kept[-1][1])
    first = kept[-1][0] if len(kept) == limit or size >= MOST_BYTES else high + 1
    entries = decode(b"".join(line for _, line in reversed(kept)))
    return Recent([WordedEntry(sentence(entry), entry) for entry in entries], first, last)


async def _lines_in(
    source: ReadSource, selection: Selection, parts: NameParts, low: int, high: int, most: int
) -> list[Line]:
    lines: list[Line] = []
    async for page, positions in _matches(source, selection, parts, low, high, decrypt=True):
        if positions:
            numbered = zip(page.positions, page.data.splitlines(keepends=True), strict=True)
            lines += [pair for pair in numbered if pair[0] in positions]
            del lines[:-most]
    return lines


async def _matches(
    source: ReadSource, selection: Selection, parts: NameParts, low: int, high: int, *, decrypt: bool
) -> AsyncIterator[tuple[Page, set[int]]]:
    """The pages beyond `low` and up to `high`, each with the positions in it that pass the filters."""
    async with aclosing(follow_log(source, selection, low, last=high, decrypt=decrypt, page_bytes=PAGE_BYTES)) as pages:
        async for page in pages:
            yield page, set(page.positions) if parts.picks_all else await parts.positions_in(page.data)
