"""The one follower of the log. It hands out stored bytes, a bounded page at a time, each with its cursor.

A follower keeps only a position, so a slow reader costs the engine nothing. Each pass notes where the log ends, works
out which ranges up to there can hold what is selected, and reads just those. It then waits for the log to grow and
makes another pass. Catching up and following are thus the same code, with no seam at which to lose an entry.
"""

import re
from bisect import bisect_right
from collections.abc import AsyncGenerator, Collection, Sequence

import anyio
from msgspec import Struct

from latchlog.engine.log.commands import commands_among, gives_id
from latchlog.engine.log.feed import Batch, Selection
from latchlog.engine.log.filtering import SHORT_RANGE, LineFilter, overlap, ranges_in_time
from latchlog.engine.log.index import ANY, Period, Range, joined, term
from latchlog.engine.log.reading import bytes_for
from latchlog.engine.log.revealing import reveal_lines
from latchlog.engine.log.search import search
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.commits import Commit, CorruptLog, Head, decode
from latchlog.engine.model.errors import Refused, Unavailable, unknown
from latchlog.engine.ports import LogReader

# All that a stalled reader keeps in memory, give or take one entry.
STREAM_PAGE_BYTES = 2**18
KEEP_ALIVE_S = 10.0

# The incarnation, the start of the hash of the commit that holds the position, and the position. The hash stands for
# all history so far, so a cursor outlives a restore exactly when what it had read does.
_CURSOR = re.compile(r"([^.]{0,64})\.([0-9a-f]{12})\.([0-9]{1,18})")


class Part(Struct, frozen=True, gc=False):
    """Stored lines of one commit. An entry's cursor is `stem` followed by its position."""

    stem: str
    positions: Sequence[int]
    data: bytes


class Page(Struct, frozen=True):
    """The log was looked through up to `position`. `caught_up` says that its end has been reached, now or before."""

    parts: list[Part]
    position: int
    cursor: str
    caught_up: bool = False

    @property
    def data(self) -> bytes:
        return b"".join([part.data for part in self.parts])

    @property
    def positions(self) -> list[int]:
        return [position for part in self.parts for position in part.positions]

    def decoded(self) -> Batch:
        cursors = [f"{part.stem}{position}" for part in self.parts for position in part.positions]
        return Batch(decode(self.data), cursors, self.cursor, self.caught_up)


async def follow_log(
    source: ReadSource,
    selection: Selection,
    start: int | str = 0,
    *,
    follow: bool = False,
    last: int = 2**63,
    terms: Collection[str] = (),
    decrypt: bool = True,
    page_bytes: int | None = None,
) -> AsyncGenerator[Page, None]:
    """Pages beyond a position or a cursor. While following, an empty one comes at least every `KEEP_ALIVE_S`.

    Nothing beyond the position `last` is read. A caller that wants only entries with one of the index's `terms` is
    spared the stretches that have none, but still gets the other entries of those that do. One that shows no
    data or comment need not `decrypt` those of private events. One that never stalls is quicker with more
    `page_bytes` than a stream has."""
    follower = _Follower(
        source, selection, last=last, terms=terms, decrypt=decrypt, page_bytes=page_bytes or STREAM_PAGE_BYTES
    )
    await follower.seek(start, follow)
    while True:
        try:
            async for page in follower.catch_up():
                yield page
        except Unavailable:
            if not follow:
                raise
        if not follow:
            return
        with anyio.move_on_after(KEEP_ALIVE_S):
            await source.wait_beyond(follower.end)


async def position_of(log: LogReader, cursor: str) -> int:
    """The position that a cursor stands for. One whose history this log does not have is refused."""
    if (match := _CURSOR.fullmatch(cursor)) is None:
        raise Refused("invalid", f"{cursor[:100]!r} is not a cursor; to begin at a position, give it as `after`")
    incarnation, hash, position = match[1], match[2], int(match[3])
    if not (await hash_at(log, position)).startswith(hash):
        raise Refused(
            "conflict",
            f"the cursor does not match this log: position {position} of incarnation {incarnation} is not in its "
            "history. An older backup was restored, or this is another log. Discard what you copied from the last "
            "log.restored entry's position onwards, and resume by position from just before it",
        )
    return position


class _Follower:
    def __init__(
        self,
        source: ReadSource,
        selection: Selection,
        *,
        last: int,
        terms: Collection[str],
        decrypt: bool,
        page_bytes: int,
    ) -> None:
        self._decrypt = decrypt
        self._page_bytes = page_bytes
        self._last = last
        self._terms = terms
        self._source = source
        self._selection = selection
        self._log = source.log
        self._filter = LineFilter(selection, source.log)
        self._position = self.end = 0
        self._cursor = self._incarnation = ""
        self._caught_up = False

    async def seek(self, start: int | str, follow: bool) -> None:
        if (event := self._selection.event) is not None:
            names = await self._source.read(lambda state: {*state.events, *state.removed_events})
            if event not in names:
                raise unknown("event", event, names)
        if isinstance(start, str):
            self._position = await position_of(self._log, start)
            self._cursor = start
        elif start < 0:
            raise Refused("invalid", "`after` cannot be negative")
        elif follow and start > (end := (await self._log.head()).position):
            raise Refused("conflict", f"the log ends at position {end}, before {start}")
        else:
            self._position = start

    async def catch_up(self) -> AsyncGenerator[Page, None]:
        self.end, self._incarnation, set_back_at = await self._source.read(
            lambda state: (min(state.position, self._last), state.incarnation, tuple(state.clock_set_back_at))
        )
        for after, until in await self._ranges(set_back_at):
            while (after := max(after, self._position)) < until:
                yield await self._page(after, until)
                if self._position == self.end:
                    return
        if self._position != self.end or not self._cursor:
            self._move_to(self.end, self._stem(await hash_at(self._log, self.end)))
        self._caught_up = True
        yield Page([], self._position, self._cursor, caught_up=True)

    async def _ranges(self, set_back_at: Sequence[int]) -> list[Range]:
        selection = self._selection
        whole = (self._position, self.end)
        ranges = [whole]
        if selection.since or selection.until:
            ranges = await ranges_in_time(self._log, whole, selection.since, selection.until, set_back_at)
        if selection.job is not None:
            positions = await self._positions_about(selection.job)
            return overlap([(position - 1, position) for position in sorted(positions)], ranges)
        index = self._source.index
        if selection.event is not None and self.end - self._position > SHORT_RANGE:
            spans = await self._source.ranges_naming(selection.event, whole)
            if self._wants_refusals:  # They change no event, so no span covers them.
                spans += await index.ranges([term("event", selection.event)], whole)
            ranges = overlap(joined(spans), ranges)
        types = self._terms or [term("type", each) for each in self._filter.types]
        actors = [] if selection.actor is None else [term("actor", selection.actor)]
        period = Period(selection.since, selection.until)
        for terms in (types or [ANY] * any(period), actors):
            if terms and ranges:
                ranges = overlap(await index.ranges(terms, (ranges[0][0], ranges[-1][1]), period), ranges)
        return ranges

    @property
    def _wants_refusals(self) -> bool:
        return not self._filter.types or "command.refused" in self._filter.types

    async def _positions_about(self, job: int) -> set[int]:
        """The job's own entries, the commands that acted on it, and those that gave its id to no effect."""
        positions = await self._source.job(job, lambda job: {each for each in job.positions if each > self._position})
        if self._wants_refusals or "command.accepted" in self._filter.types:
            positions |= await commands_among(self._log, positions)
            since_made = (max(job, self._position), self.end)
            for after, until in await self._source.index.ranges([term("job", job)], since_made):
                async for entries in search(self._log, after, until, job=(job, str(job))):
                    positions |= {each.position for each in entries if gives_id(each, job)}
        return positions

    async def _page(self, after: int, until: int) -> Page:
        commits = await self._log.read(after, bytes_for(after, until, self._page_bytes))
        if not commits or commits[0].first > after + 1:
            raise CorruptLog(f"the log lacks position {after + 1}; run `latchlog verify`")
        parts = []
        room = self._page_bytes
        for commit in commits:
            if commit.first <= until:
                parts.append(part := self._part(commit, after, until, room))
                room -= len(part.data)
                if part.positions[-1] < commit.last:
                    break
        self._move_to(parts[-1].positions[-1], parts[-1].stem)
        if not self._filter.passes_all:
            parts = _only(parts, await self._filter.passing(after + 1, b"".join([part.data for part in parts])))
        if self._decrypt and (keys := self._source.keys) is not None and keys.in_use:
            texts = await reveal_lines(keys, [part.data for part in parts])
            parts = [Part(part.stem, part.positions, text) for part, text in zip(parts, texts, strict=True)]
        if self._selection.scope and parts:
            redactor = await self._source.redactor(self._selection.scope)
            parts = [Part(part.stem, part.positions, redactor.lines(part.data)) for part in parts]
            if (actor := self._selection.actor) and redactor.text(actor) != actor:  # A match would confirm the name.
                parts = []
        self._caught_up |= self._position == self.end
        return Page(parts, self._position, self._cursor, self._caught_up)

    def _part(self, commit: Commit, after: int, until: int, room: int) -> Part:
        """The commit's lines within a range, cut short at the first that goes past `room` bytes."""
        first = max(commit.first, after + 1)
        last = commit.last
        data = commit.data.split(b"\n", first - commit.first)[-1]
        if len(data) > room:
            data = data[: data.index(b"\n", max(room, 0)) + 1]
            last = first + data.count(b"\n") - 1
        if last > until:
            data = data.rsplit(b"\n", last - until + 1)[0] + b"\n"
            last = until
        return Part(self._stem(commit.hash), range(first, last + 1), data)

    def _move_to(self, position: int, stem: str) -> None:
        self._position = position
        self._cursor = f"{stem}{position}"

    def _stem(self, hash: str) -> str:
        return f"{self._incarnation}.{hash[:12]}."


async def hash_at(log: LogReader, position: int) -> str:
    """The hash of the commit that holds the position, or nothing if the log ends before it."""
    if position == 0:
        return Head().hash
    return "".join(commit.hash for commit in (await log.read(position - 1, 0))[:1])


def _only(parts: list[Part], lines: dict[int, bytes]) -> list[Part]:
    """The parts that have any of the `lines`, with those alone."""
    kept = []
    positions = list(lines)
    lines_in_order = list(lines.values())
    index = 0
    for part in parts:
        if (end := bisect_right(positions, part.positions[-1], index)) > index:
            kept.append(Part(part.stem, positions[index:end], b"".join(lines_in_order[index:end])))
            index = end
    return kept
