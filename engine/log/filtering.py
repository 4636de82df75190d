"""Which stored lines a selection lets through, and where in the log they can be."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from io import BytesIO

import msgspec
from msgspec import Struct

from latchlog.engine.log.feed import Selection, matcher
from latchlog.engine.log.index import Range, joined
from latchlog.engine.log.reading import lines_at, rising_ranges
from latchlog.engine.log.search import line_start, spelt
from latchlog.engine.model.commits import decode_with
from latchlog.engine.model.entries import ENTRY_TYPES
from latchlog.engine.model.errors import Refused, suggestion
from latchlog.engine.model.naming import is_id
from latchlog.engine.model.owners import definition_of
from latchlog.engine.ports import LogReader
from latchlog.engine.rules.input_order import LEAST_JUMP_S

MOST_NAMES_KEPT = 10_000
# A range this short is cheaper to read than to halve.
SHORT_RANGE = 256
_CREATING_TYPES = frozenset({"job.submitted", "run.built", "event.queued", "event.raised"})
_JOB_OR_RUN_STARTS = (line_start("job.submitted"), line_start("run.built"))
_WITHDRAWAL = spelt("type", "event.withdraw")


class CommandOutline(Struct, gc=False):
    """What a command names."""

    type: str
    event: str | None = None
    job: int | str | None = None
    workflow: str | None = None
    queue: str | None = None
    schedule: str | None = None
    resource: str | None = None
    calendar: str | None = None
    name: str | None = None
    id: int | None = None

    @property
    def withdrawn(self) -> int | None:
        return self.id if self.type == "event.withdraw" else None

    @property
    def subject(self) -> str | int | None:
        job = self.job
        if isinstance(job, str) and is_id(job):
            job = int(job)
        named = self.event or self.workflow or self.queue or self.schedule or self.resource or self.calendar
        return job or named or self.name or self.withdrawn


class Outline(Struct, gc=False):
    """The fields of an entry that filters look at. The rest is never decoded."""

    type: str
    position: int
    time: datetime
    actor: str
    event: str | None = None
    definition: str | None = None
    workflow: str | None = None
    queue: str | None = None
    schedule: str | None = None
    resource: str | None = None
    calendar: str | None = None
    name: str | None = None
    owner: str | None = None
    job: int | None = None
    run: int | None = None
    waiter: int | None = None
    command: CommandOutline | None = None

    @property
    def given(self) -> CommandOutline | None:
        """The command that a `command.accepted` or `command.refused` records."""
        return self.command if self.type.startswith("command.") else None

    @property
    def subject(self) -> str | int | None:
        """The name of the one thing that the entry is about, or the id of that job or run."""
        if self.type == "command.accepted" and self.command is not None:
            return self.command.subject
        if self.type == "condition.evaluated":
            return self.waiter or definition_of(self.owner or "")
        if self.type in ("job.recalled", "run.reopened", "build.postponed"):  # Their records name other things.
            return None
        named = self.event or self.definition or self.workflow or self.queue or self.schedule or self.name
        return named or self.resource or self.calendar or self.run or self.job or self.waiter


_outlines = msgspec.json.Decoder(Outline)


class LineFilter:
    """Picks the stored lines that pass a selection. It ignores `job`, which is settled by what ranges are read."""

    def __init__(self, selection: Selection, log: LogReader) -> None:
        self._selection = selection
        self._log = log
        self.types = _types_matching(selection.types)
        self.since = zoned_or_refused("since", selection.since)
        self.until = zoned_or_refused("until", selection.until)
        self._starts = tuple(map(line_start, self.types))
        fields = {"event": selection.event, "actor": selection.actor}
        self._needles = [spelt(field, value) for field, value in fields.items() if value is not None]
        self._names: dict[int, str] = {}
        self._needs_outlines = bool(self._needles or self.since or self.until or selection.scope)
        self.passes_all = not (self.types or self._needs_outlines)

    async def passing(self, first: int, data: bytes) -> dict[int, bytes]:
        """The lines that pass, by position. `data` holds every entry from `first` on.

        Decoding takes most of the time, so whatever a line's bytes rule out is never decoded."""
        if not self._may_pass(data):
            return {}
        every = BytesIO(data).readlines()  # It takes half the time of `split`.
        starts = self._starts or b""
        lines = {position: line for position, line in enumerate(every, first) if line.startswith(starts)}
        if self._needles:
            lines = {position: line for position, line in lines.items() if self._may_pass(line)}
        if not (lines and self._needs_outlines):
            return lines
        outlines = decode_with(_outlines, b"".join(lines.values()))
        kept = [
            each
            for each in outlines
            if self._selection.actor in (None, each.actor)
            and (self.since is None or each.time >= self.since)
            and (self.until is None or each.time < self.until)
        ]
        if self._selection.event is not None:
            kept = await self._about_event(kept)
        if self._selection.scope:
            kept = await self._in_scope(kept, every)
        positions = {each.position for each in kept}
        return {position: line for position, line in lines.items() if position in positions}

    def _may_pass(self, data: bytes) -> bool:
        # A withdrawal by id doesn't name its event.
        return all(map(data.__contains__, self._needles)) or _WITHDRAWAL in data

    async def _about_event(self, outlines: list[Outline]) -> list[Outline]:
        names = await names_of(self._log, {each.given.withdrawn or 0 for each in outlines if each.given})

        def event_of(outline: Outline) -> str | None:
            command = outline.given
            return outline.event if command is None else command.event or names.get(command.withdrawn or 0)

        return [each for each in outlines if event_of(each) == self._selection.event]

    async def _in_scope(self, kept: list[Outline], nearby: list[bytes]) -> list[Outline]:
        if len(self._names) > MOST_NAMES_KEPT:
            self._names.clear()
        names = self._names
        subjects = [each.subject for each in kept]
        creating = b"".join([line for line in nearby if line.startswith(_JOB_OR_RUN_STARTS)])
        names |= _names_by_id(each for each in decode_with(_outlines, creating) if each.event is None)
        names |= await names_of(self._log, {id for id in subjects if isinstance(id, int) and id not in names})
        named = (names.get(subject) if isinstance(subject, int) else subject for subject in subjects)
        allows = matcher(self._selection.scope)
        return [each for each, name in zip(kept, named, strict=True) if name and allows(name)]


async def names_of(log: LogReader, ids: Iterable[int]) -> dict[int, str]:
    """The definition's name for each id that is a job's, a run's or an event's."""
    return _names_by_id(await creations_of(log, ids))


async def creations_of(log: LogReader, ids: Iterable[int]) -> list[Outline]:
    """The entry that made each of the ids that is a job's, a run's or an event's."""
    outlines = decode_with(_outlines, await lines_at(log, ids))
    return [each for each in outlines if each.type in _CREATING_TYPES]


async def ranges_in_time(
    log: LogReader, whole: Range, since: datetime | None, until: datetime | None, set_back_at: Sequence[int]
) -> list[Range]:
    """The parts of a range that can hold those times."""
    drift = timedelta(seconds=LEAST_JUMP_S)
    ranges = []
    for low, high in rising_ranges(*whole, set_back_at):
        start = low if since is None else (await _bisect(log, (low, high), since, drift))[0]
        stop = high if until is None else (await _bisect(log, (low, high), until, -drift))[1]
        ranges.append((start, stop))
    return ranges


def overlap(these: Sequence[Range], those: Sequence[Range]) -> list[Range]:
    """Where two ordered lists of ranges meet, with neighbours joined."""
    ranges = []
    this = that = 0
    while this < len(these) and that < len(those):
        ranges.append((max(these[this][0], those[that][0]), min(these[this][1], those[that][1])))
        if these[this][1] < those[that][1]:
            this += 1
        else:
            that += 1
    return joined(ranges)


async def _bisect(log: LogReader, whole: Range, time: datetime, lead: timedelta) -> Range:
    low, high = whole
    while high - low > SHORT_RANGE:
        middle = (low + high) // 2
        (outline,) = decode_with(_outlines, await lines_at(log, [middle]))
        low, high = (middle, high) if outline.time + lead < time else (low, middle)
    return low, high


def _names_by_id(outlines: Iterable[Outline]) -> dict[int, str]:
    return {each.position: str(each.subject) for each in outlines}


def _types_matching(globs: Sequence[str]) -> set[str]:
    types: set[str] = set()
    for glob in [globs] if isinstance(globs, str) else globs:
        if not (matched := set(filter(matcher((glob[:256].lower(),)), ENTRY_TYPES))):
            raise Refused("invalid", f"no entry type matches {glob[:256]!r}{suggestion(glob, ENTRY_TYPES)}")
        types |= matched
    return types


def zoned_or_refused(field: str, time: datetime | None) -> datetime | None:
    if time is not None and time.tzinfo is None:
        raise Refused("invalid", f"{field} needs a time zone, as in {time.replace(tzinfo=UTC).isoformat()}")
    return time
