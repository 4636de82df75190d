"""Following entries back to the person, file or schedule behind them.

Every entry names its `cause`, but that is only what set off the decision. A job also ran because of the events it
took, the conditions that held and the predecessors that finished, and those are found among the job's own entries.
`_causes_of` gives those links for each type of entry, and `tree` follows them as far as its bounds allow.
"""

from collections import deque
from collections.abc import Iterable
from contextlib import aclosing

from msgspec import Struct

from latchlog.engine.explain.event_lifecycle import lifecycle_of, owner_of
from latchlog.engine.explain.explanations import Reason
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.log.reading import CachingReader, entries_at
from latchlog.engine.log.source import Source
from latchlog.engine.model import entries as e
from latchlog.engine.model.owners import definition_of
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import FINISHED

MOST_DEPTH = 24
MOST_REASONS = 200
# Of a job with very many attempts, the first and last of this many entries are read.
MOST_OWN_ENTRIES = 200


class Record(Struct, frozen=True):
    """As much of a job or run as its causes need."""

    name: str
    positions: list[int]
    has_submit_condition: bool


class Causes:
    """Builds trees breadth first, so that one deep chain doesn't crowd out the causes beside it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._log = CachingReader(source.log)
        self._records: dict[int, Record | None] = {}
        self._expanded: set[int] = set()
        self._runs_shown: set[int] = set()
        self._count = 0
        self.is_cut = False

    async def tree(self, root: e.Entry) -> Reason:
        top = await self.reason(root)
        waiting = deque([(top, root, 0)])
        while waiting:
            reason, entry, depth = waiting.popleft()
            causes = await self._causes_of(entry)
            if causes and entry.position in self._expanded:
                reason.repeated = True
                continue
            self._expanded.add(entry.position)
            room = 0 if depth == MOST_DEPTH else max(0, MOST_REASONS - self._count)
            reason.more = len(causes) > room
            self.is_cut |= reason.more
            for cause in await entries_at(self._log, causes[:room]):
                self._count += 1
                reason.because.append(child := await self.reason(cause, reason.names))
                waiting.append((child, cause, depth + 1))
        return top

    async def outcomes(self, entries: Iterable[e.Entry]) -> list[Reason]:
        """Puts entries into words, each with the command behind it if someone asked for it."""
        reasons = []
        for entry in entries:
            reason = await self.reason(entry)
            if not (isinstance(entry, e.EventCleared) and entry.waiter) and (at := await self._action_behind(entry)):
                reason.because = [await self.reason(each, reason.names) for each in await entries_at(self._log, [at])]
            reasons.append(reason)
        return reasons

    async def reason(self, entry: e.Entry, inherited: tuple[str, ...] = ()) -> Reason:
        """Puts an entry into words. A command or timer that names nothing takes the `inherited` names of its effect."""
        id = _subject(entry)
        record = None if id is None else await self._record(id)
        if isinstance(entry, e.EventEntered | e.EventCleared):
            record = None
            id = getattr(entry, "id", None) or entry.position

        def label(other: int) -> str:
            known = self._records.get(other)
            return f"job {other}" if known is None or other != _subject(entry) else f"{known.name} ({other})"

        names = tuple(dict.fromkeys([*([record.name] if record else []), *_names_in(entry)]))
        if not names and isinstance(entry, e.CommandAccepted | e.TimerFired):
            names = inherited
        return Reason(entry.position, entry.time, entry.type, entry.actor, sentence(entry, label), names, id)

    async def own_entries(self, id: int) -> list[e.Entry]:
        record = await self._record(id)
        positions = [] if record is None else record.positions[1:]
        return await entries_at(self._log, positions[:MOST_OWN_ENTRIES] + positions[-MOST_OWN_ENTRIES:])

    async def _record(self, id: int) -> Record | None:
        if id not in self._records:
            self._records[id] = await self._source.record(id, _record_of)
        return self._records[id]

    async def _causes_of(self, entry: e.Entry) -> list[int]:
        """The positions of the entries that led to this one, the nearest first."""
        causes: list[int | None] = [entry.cause]
        if isinstance(entry, e.JobSubmitted | e.RunBuilt):
            return await self._causes_of_start(entry)
        if isinstance(entry, e.EventTaken) or (isinstance(entry, e.EventRaised) and entry.id is not None):
            causes = [entry.id]
        elif isinstance(entry, e.ConditionEvaluated) or (isinstance(entry, e.ScheduleFired) and entry.scheduled):
            causes = []
        elif isinstance(entry, e.TriggerFired):
            (before,) = await entries_at(self._log, [entry.position - 1])
            if isinstance(before, e.ConditionEvaluated) and before.result and before.purpose == entry.kind:
                causes.append(before.position)
            causes.append(await self._firer(entry))
        elif isinstance(entry, e.EventCleared):
            causes = [entry.waiter or entry.cause, entry.id]
        elif isinstance(entry, e.JobEntry | e.RunEntry):
            causes = [await self._action_behind(entry), _subject(entry)]
        return [cause for cause in dict.fromkeys(causes) if cause is not None and cause < entry.position]

    async def _firer(self, entry: e.TriggerFired) -> int | None:
        """The job or run that fired, unless the entry's cause leads there anyway."""
        causes = await entries_at(self._log, [entry.cause or 0])
        leads_there = causes and isinstance(causes[0], e.JobEntry | e.RunEntry) and _subject(causes[0]) == entry.waiter
        return None if leads_there else entry.waiter

    async def _action_behind(self, entry: e.Entry) -> int | None:
        """The command behind an action, past the action's own earlier entries."""
        cause = None if entry.actor == e.ENGINE else entry
        for _ in range(MOST_DEPTH):
            if cause is None or isinstance(cause, e.CommandAccepted | e.TriggerFired):
                break
            cause = next(iter(await entries_at(self._log, [cause.cause or 0])), None)
        return None if cause is None else cause.position

    async def _causes_of_start(self, entry: e.JobSubmitted | e.RunBuilt) -> list[int]:
        """What made it, and what it then waited for."""
        causes = [getattr(entry, "parent", None) or entry.cause]
        if (run := getattr(entry, "run", None)) is not None and causes == [run]:
            # One build made all the run's jobs, and only the first of them in the tree says so.
            causes = [] if run in self._runs_shown else causes
            self._runs_shown.add(run)
        record = await self._record(entry.position)
        if record is not None and record.has_submit_condition:
            causes += await self._submit_conditions(entry)
        for own in await self.own_entries(entry.position):
            took = isinstance(own, e.EventTaken) and own.waiter == entry.position and own.id != entry.cause
            if took or (isinstance(own, e.ConditionEvaluated) and own.purpose == "wait"):
                causes.append(own.position)
        for dependency in getattr(entry, "after", ())[:MOST_REASONS]:
            statuses = [own for own in await self.own_entries(dependency.job) if isinstance(own, e.JobStatusChanged)]
            causes += [own.position for own in statuses[-1:] if own.status in FINISHED]
        return [cause for cause in causes if cause is not None]

    async def _submit_conditions(self, entry: e.JobSubmitted | e.RunBuilt) -> list[int]:
        """The condition under which an event submitted it, evaluated as the event became Raised."""
        for event in await entries_at(self._log, [entry.cause or 0]):
            if isinstance(event, e.EventEntered):
                async with aclosing(lifecycle_of(self._log, self._source.history, event, entry.position)) as life:
                    async for each in life:
                        if isinstance(each, e.ConditionEvaluated | e.EventOwed) and each.owner == owner_of(entry):
                            return [each.position] if isinstance(each, e.ConditionEvaluated) else []
        return []


def _record_of(waiter: Job | Run) -> Record:
    has_submit_condition = any(wait.when and wait.auto_submit != "never" for wait in waiter.spec.wait)
    return Record(waiter.definition, list(waiter.positions), has_submit_condition)


def _subject(entry: e.Entry) -> int | None:
    """The job or run that an entry is about."""
    if isinstance(entry, e.JobSubmitted | e.RunBuilt):
        return entry.position
    if isinstance(entry, e.RunEntry):
        return entry.run
    return entry.job if isinstance(entry, e.JobEntry) else getattr(entry, "waiter", None)


def _names_in(entry: e.Entry) -> list[str]:
    holders = (entry, getattr(entry, "command", None))
    names = [getattr(holder, field, None) for holder in holders for field in ("event", "job", "workflow", "schedule")]
    names.append(definition_of(getattr(entry, "owner", None) or ""))
    return [name for name in names if name and isinstance(name, str) and not name.isdigit()]
