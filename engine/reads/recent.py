"""The newest entries that pass a filter, found by reading ever longer stretches backwards."""

from contextlib import aclosing

from latchlog.engine.explain.sentences import sentence
from latchlog.engine.log.feed import Selection
from latchlog.engine.log.following import follow_log
from latchlog.engine.log.source import Source
from latchlog.engine.model.commits import decode
from latchlog.engine.model.summaries import Recent, WordedEntry

MOST_SEARCHED = 250_000
MOST_BYTES = 2**21
LONGEST_STRETCH = 2**15


async def recent(source: Source, selection: Selection, after: int, before: int, limit: int) -> Recent:
    last = min(before - 1, await source.read(lambda state: state.position))
    # A job's entries are indexed, so they need no search.
    indexed = selection.job is not None
    floor = after if indexed else max(after, last - MOST_SEARCHED)
    high = last
    stretch = last if indexed else limit
    lines: list[tuple[int, bytes]] = []
    while high > floor and len(lines) < limit and sum(len(line) for _, line in lines) < MOST_BYTES:
        low = max(floor, high - stretch)
        lines = await _lines_in(source, selection, low, high, limit - len(lines)) + lines
        high = low
        stretch = min(4 * stretch, LONGEST_STRETCH)
    kept: list[tuple[int, bytes]] = []
    size = 0
    while lines and size < MOST_BYTES:
        kept.append(lines.pop())
        size += len(kept[-1][1])
    first = kept[-1][0] if len(kept) == limit or size >= MOST_BYTES else high + 1
    entries = decode(b"".join(line for _, line in reversed(kept)))
    return Recent([WordedEntry(sentence(entry), entry) for entry in entries], first, last)


async def _lines_in(source: Source, selection: Selection, low: int, high: int, most: int) -> list[tuple[int, bytes]]:
    lines: list[tuple[int, bytes]] = []
    async with aclosing(follow_log(source, selection, low)) as pages:
        async for page in pages:
            for part in page.parts:
                numbered = zip(part.positions, part.data.splitlines(keepends=True), strict=True)
                lines += [pair for pair in numbered if pair[0] <= high]
            del lines[:-most]
            if page.position >= high:
                break
    return lines
