"""The newest entries that pass a filter, found by reading ever longer stretches backwards."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import timedelta

import msgspec

from latchlog.engine.explain.sentences import sentence
from latchlog.engine.log.feed import Selection
from latchlog.engine.log.filtering import LineFilter, Outline, names_of
from latchlog.engine.log.following import follow_log
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.commits import decode, decode_with
from latchlog.engine.model.summaries import Recent, WordedEntry
from latchlog.engine.ports import LogReader
from latchlog.engine.reads.labelled import section_of
from latchlog.engine.reads.past import position_at
from latchlog.engine.reads.scope import TokenScope
from latchlog.engine.rules.input_order import LEAST_JUMP_S
from latchlog.projections.summary import Labelled, is_labelled

MOST_SEARCHED = 250_000
MOST_BYTES = 2**21
LONGEST_STRETCH = 2**15

# An entry's position, and its stored bytes.
Line = tuple[int, bytes]


class _Outline(Outline):
    about: str | None = None


_outlines = msgspec.json.Decoder(_Outline)


class NameParts:
    """Picks the entries whose job definition, event and actor contain the given texts, in any case, and that name a
    definition among the `labelled`."""

    def __init__(
        self, log: LogReader, scope: TokenScope, *, job: str, event: str, actor: str, labelled: Labelled
    ) -> None:
        self._log = log
        self._scope = scope
        self._job = job.casefold()
        self._event = event.casefold()
        self._actor = actor.casefold()
        self._labelled = labelled
        self._labelled_by_section = defaultdict[str, set[str]](set)
        for full_name in labelled or ():
            section, _, name = full_name.partition(".")
            self._labelled_by_section[section].add(name)
        self.picks_all = not (job or event or actor) and labelled is None

    async def pick(self, lines: list[Line]) -> list[Line]:
        if self.picks_all:
            return lines
        outlines = decode_with(_outlines, b"".join([data for _, data in lines]))
        picked = list(zip(lines, outlines, strict=True))
        if self._event:
            picked = [pair for pair in picked if self._event in (pair[1].event or "").casefold()]
        if self._actor:
            picked = [pair for pair in picked if self._actor in pair[1].actor.casefold()]
        names = await self._names_in([each for _, each in picked])
        if self._job:
            picked = [pair for pair in picked if self._job in _job_name(pair[1], names).casefold()]
        return [line for line, each in picked if self._labelled is None or self._names_one_labelled(each, names)]

    async def _names_in(self, outlines: list[_Outline]) -> dict[int | None, str]:
        """The names of the jobs and runs that the entries give by id, as far as the filters need them."""
        ids: set[int | str | None] = set()
        if self._job or self._labelled is not None:
            ids |= {each.job or each.waiter for each in outlines if not each.definition}
        if self._labelled is not None:
            ids |= {each.run or each.waiter for each in outlines if not each.workflow}
            ids |= {each.command.subject for each in outlines if each.command is not None}
        names = await names_of(self._log, {id for id in ids if isinstance(id, int)})
        # A job outside the scope may take an event within it, and a match would give its name away.
        return {id: name for id, name in names.items() if self._scope.allows(name)}

    def _names_one_labelled(self, outline: _Outline, names: dict[int | None, str]) -> bool:
        if outline.command is not None and (command := outline.given) is not None:
            subject = command.subject
            name = names.get(subject) if isinstance(subject, int) else subject
            return is_labelled(self._labelled, section_of(command.type), name)
        labelled = self._labelled_by_section
        return (
            _job_name(outline, names) in labelled["jobs"]
            or (outline.workflow or names.get(outline.run or outline.waiter)) in labelled["workflows"]
            or outline.event in labelled["events"]
            or outline.schedule in labelled["schedules"]
            or outline.about in (self._labelled or ())
        )


def _job_name(outline: _Outline, names: dict[int | None, str]) -> str:
    return outline.definition or names.get(outline.job or outline.waiter, "")


async def count_entries(source: ReadSource, selection: Selection, parts: NameParts, after: int, before: int) -> int:
    last = min(before - 1, await source.read(lambda state: state.position))
    if parts.picks_all and LineFilter(selection, source.log).passes_all and selection.job is None:
        return max(0, last - after)
    return sum([len(lines) async for lines in _matches(source, selection, parts, after, last)])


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
    async for found in _matches(source, selection, parts, low, high):
        lines += found
        del lines[:-most]
    return lines


async def _matches(
    source: ReadSource, selection: Selection, parts: NameParts, low: int, high: int
) -> AsyncIterator[list[Line]]:
    """The lines beyond `low` and up to `high` that pass the filters, a page at a time."""
    async with aclosing(follow_log(source, selection, low)) as pages:
        async for page in pages:
            found: list[Line] = []
            for part in page.parts:
                numbered = zip(part.positions, part.data.splitlines(keepends=True), strict=True)
                found += [pair for pair in numbered if pair[0] <= high]
            yield await parts.pick(found)
            if page.position >= high:
                break
