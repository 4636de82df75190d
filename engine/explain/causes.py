"""Following entries back to the person, file or schedule behind them.

Every entry names its `cause`, but that is only what set off the decision. A job also ran because of the events it
took, the conditions that held and the predecessors that finished, and those are found among the job's own entries.
`_causes_of` gives those links for each type of entry, and `tree` follows them as far as its bounds allow.

An entry's causes are worked out from earlier entries alone, so they precede it and never change. The first of them
leads to the origin that the log records for it.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from contextlib import aclosing

from msgspec import Struct

from latchlog.engine.explain.attempts import Attempt, Made
from latchlog.engine.explain.event_lifecycle import lifecycle_of, owner_of
from latchlog.engine.explain.explanations import Reason
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.log.commands import command_behind
from latchlog.engine.log.reading import CachingReader, entries_at
from latchlog.engine.log.redaction import Redactor
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model import entries as e
from latchlog.engine.model.owners import definition_of
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import FINISHED

MOST_DEPTH = 24
MOST_REASONS = 200
# Of a job with very many attempts, the first and last of this many entries are read.
MOST_OWN_ENTRIES = 200
# The story of an attempt goes back further, past its retries.
MOST_ATTEMPT_ENTRIES = 5_000


class Record(Struct, frozen=True):
    """As much of a job or run as its causes need."""

    name: str
    positions: list[int]
    has_submit_condition: bool


class Causes:
    """Builds trees: first the line to the origin, then breadth first, so that no deep chain crowds out the rest."""

    def __init__(self, source: ReadSource, redactor: Redactor | None) -> None:
        self._source = source
        self._redactor = redactor
        self._log = CachingReader(source.log)
        self._records: dict[int, Record | None] = {}
        self._entries: dict[int, e.Entry] = {}
        self._expanded: set[int] = set()
        self._runs_shown: set[int] = set()
        self._count = 0
        self.is_cut = False

    async def tree(self, root: e.Entry) -> Reason:
        top = await self.reason(root)
        waiting = deque([(top, root, 0, True)])
        while waiting:
            reason, entry, depth, leads_to_origin = waiting.popleft()
            causes = await self._causes_of(entry)
            if causes and entry.position in self._expanded:
                reason.repeated = True
                continue
            self._expanded.add(entry.position)
            kept_for_origin = MOST_DEPTH - depth - 1 if leads_to_origin else 0
            room = 0 if depth == MOST_DEPTH else max(0, MOST_REASONS - kept_for_origin - self._count)
            reason.more = len(causes) > room
            self.is_cut |= reason.more
            for cause in await self._at(causes[:room]):
                self._count += 1
                reason.because.append(child := await self.reason(cause, reason.names))
                if leads_to_origin and len(reason.because) == 1:
                    waiting.appendleft((child, cause, depth + 1, True))
                else:
                    waiting.append((child, cause, depth + 1, False))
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
        text = sentence(entry if self._redactor is None else self._redactor.value(entry), label)
        return Reason(entry.position, entry.time, entry.type, entry.actor, text, names, id)

    async def own_entries(self, id: int) -> list[e.Entry]:
        return await self._at(_ends(await self._own_positions(id), MOST_OWN_ENTRIES))

    async def attempt(self, id: int, until: int | None = None) -> Attempt:
        """How a job or run stood at a position, or stands now."""
        positions = _ends(await self._own_positions(id, until), MOST_ATTEMPT_ENTRIES)
        made, *own = await self._at([id, *positions])
        assert isinstance(made, Made)
        if (run := getattr(made, "run", None)) is not None:
            # Releasing a run that loop protection held gives its jobs a new origin too.
            of_run = await self._at(_ends(await self._own_positions(run, until), MOST_OWN_ENTRIES))
            own += [
                each for each in of_run if isinstance(each, e.RunHoldChanged) and each.origin and each.position > id
            ]
        return Attempt.of(made, sorted(own, key=lambda entry: entry.position))

    async def head_of(self, attempt: Attempt) -> e.Entry:
        """The entry that an attempt's tree hangs from: its start, or what asked for it if it waited for nothing."""
        waited = attempt.began and (attempt.driver != attempt.asked or await self._what_let_it_go(attempt))
        (head,) = await self._at([attempt.began if waited and attempt.began else attempt.asked])
        return head

    async def _at(self, positions: list[int]) -> list[e.Entry]:
        """The entries at those positions, in that order."""
        unread = [position for position in positions if position not in self._entries]
        self._entries |= {entry.position: entry for entry in await entries_at(self._log, unread)}
        return [self._entries[position] for position in positions if position in self._entries]

    async def _own_positions(self, id: int, until: int | None = None) -> list[int]:
        record = await self._record(id)
        positions = [] if record is None else record.positions
        return positions[1 : None if until is None else bisect_right(positions, until)]

    async def _record(self, id: int) -> Record | None:
        if id not in self._records:
            self._records[id] = await self._source.record(id, _record_of)
        return self._records[id]

    async def _causes_of(self, entry: e.Entry) -> list[int]:
        """The positions of the entries that led to this one. The first leads to its origin."""
        causes: list[int | None] = [entry.cause]
        if isinstance(entry, Made):
            causes = await self._causes_of_making(entry)
        elif isinstance(entry, e.EventTaken):
            causes = [await self._raising_of(entry.id, entry.position)]
        elif isinstance(entry, e.EventRaised) and entry.id is not None:
            causes = [entry.id, await self._clear_that_promoted(entry)]
        elif isinstance(entry, e.ConditionEvaluated) or (isinstance(entry, e.ScheduleFired) and entry.scheduled):
            causes = []
        elif isinstance(entry, e.TriggerFired):
            causes = await self._causes_of_firing(entry)
        elif isinstance(entry, e.EventCleared):
            if entry.waiter is not None:
                causes = [*await self._story(entry.waiter, entry), entry.id]
            elif entry.cause is not None:
                causes.append(entry.id)
        elif isinstance(entry, e.TimerFired) and entry.kind == "due":
            causes = [(await self.attempt(int(entry.subject), entry.position - 1)).asked]
        elif isinstance(entry, e.JobRestarted) and not entry.retry:
            command = await command_behind(self._log, entry)
            causes = [None if command is None else command.position, entry.job]
        elif isinstance(entry, e.JobHoldChanged | e.RunHoldChanged | e.JobApproved | e.WaitWaived):
            causes = [await self._action_behind(entry)]
        elif isinstance(entry, e.JobEntry | e.RunEntry) and (id := _subject(entry)):
            action, story = await self._action_behind(entry), await self._story(id, entry)
            causes = [action, *story] if getattr(entry, "origin", None) else [*story[:1], action, *story[1:]]
        return [cause for cause in dict.fromkeys(causes) if cause is not None and cause < entry.position]

    async def _story(self, id: int, effect: e.Entry) -> list[int]:
        """What asked for the attempt that a job or run was in at an entry, and what let that attempt go."""
        attempt = await self.attempt(id, effect.position)
        causes = [attempt.driver, attempt.asked, *await self._what_let_it_go(attempt)]
        return [cause for cause in causes if cause < effect.position]

    async def _what_let_it_go(self, attempt: Attempt) -> list[int]:
        causes = attempt.waited_for + await self._end_of_earlier_date(attempt)
        for dependency in attempt.after[:MOST_REASONS] if attempt.cleared else ():
            positions = await self._own_positions(dependency.job, attempt.cleared)
            own = await self._at(positions[-MOST_OWN_ENTRIES:])
            statuses = [each for each in own if isinstance(each, e.JobStatusChanged)]
            causes += [each.position for each in statuses[-1:] if each.status in FINISHED]
        if attempt.cleared and (run := getattr(attempt.made, "run", None)) is not None:
            of_run = await self.attempt(run, attempt.began or attempt.cleared)
            causes += of_run.waited_for + ([] if attempt.after else await self._end_of_earlier_date(of_run))
        for began in await self._at([attempt.began] if attempt.began else []):
            freeing = (e.QueueHoldChanged, e.EngineResumed)
            causes += [each.position for each in await self._at([began.cause or 0]) if isinstance(each, freeing)]
        return causes

    async def _end_of_earlier_date(self, attempt: Attempt) -> list[int]:
        """The end of the job or run that it waited for because its definition is `in_order`."""
        made = attempt.made
        for entry in await self._at([attempt.freed_by] if attempt.freed_by else []):
            if isinstance(made, e.RunBuilt):
                is_earlier = isinstance(entry, e.RunClosed) and entry.workflow == made.workflow
            else:
                has_ended = isinstance(entry, e.JobStatusChanged) and entry.status in FINISHED
                is_earlier = has_ended and getattr(entry, "definition", None) == made.definition
            if is_earlier and _subject(entry) != made.position:
                return [entry.position]
        return []

    async def _causes_of_firing(self, entry: e.TriggerFired) -> list[int | None]:
        cause, before = await self._at([entry.cause or entry.position, entry.position - 1])
        causes: list[int | None] = [entry.cause]
        is_firers = isinstance(cause, e.JobEntry | e.RunEntry) and _subject(cause) == entry.waiter
        if entry.waiter is not None and not is_firers:
            causes = [*await self._story(entry.waiter, entry), *causes]
        if isinstance(before, e.ConditionEvaluated) and before.result and before.purpose == entry.kind:
            causes.append(before.position)
        return causes

    async def _action_behind(self, entry: e.Entry) -> int | None:
        command = None if entry.actor == e.ENGINE else await command_behind(self._log, entry)
        return None if command is None else command.position

    async def _raising_of(self, id: int, until: int) -> int:
        """The entry that made an event Raised. If it only waited its turn behind other jobs, its own entry says all."""
        (event,) = await self._at([id])
        if isinstance(event, e.EventQueued):
            async with aclosing(lifecycle_of(self._log, self._source.history, event, until)) as life:
                async for each in life:
                    if isinstance(each, e.EventRaised):
                        return each.position if await self._clear_that_promoted(each) else id
        return id

    async def _clear_that_promoted(self, raised: e.EventRaised) -> int | None:
        """The clear or expiry of the event ahead, unless a job cleared that in the ordinary course of its start."""
        (cause,) = await self._at([raised.cause or raised.position])
        for _ in range(MOST_DEPTH):  # What the clear set off may stand between.
            if isinstance(cause, e.EventCleared) and (cause.event, cause.key) == (raised.event, raised.key):
                return None if cause.waiter else cause.position
            (cause,) = await self._at([cause.cause or cause.position])
        return None

    async def _causes_of_making(self, entry: Made) -> list[int | None]:
        if (parent := getattr(entry, "parent", None)) is not None:
            return [*await self._story(parent, entry)]
        if (run := getattr(entry, "run", None)) is not None and entry.cause == run:
            # One build made all the run's jobs, and only the first of them in the tree says so.
            is_told = run in self._runs_shown
            self._runs_shown.add(run)
            return [] if is_told else [run]
        causes: list[int | None] = [await self._raising_of(entry.cause or entry.position, entry.position)]
        record = await self._record(entry.position)
        if record is not None and record.has_submit_condition:
            causes += await self._submit_conditions(entry)
        return causes

    async def _submit_conditions(self, entry: e.JobSubmitted | e.RunBuilt) -> list[int]:
        """The condition under which an event submitted it, evaluated as the event became Raised."""
        for event in await entries_at(self._log, [entry.cause or 0]):
            if isinstance(event, e.EventEntered):
                async with aclosing(lifecycle_of(self._log, self._source.history, event, entry.position)) as life:
                    async for each in life:
                        if isinstance(each, e.ConditionEvaluated | e.EventOwed) and each.owner == owner_of(entry):
                            return [each.position] if isinstance(each, e.ConditionEvaluated) else []
        return []


def _ends(positions: list[int], most: int) -> list[int]:
    """The first and the last `most` of them."""
    return positions[:most] + positions[most:][-most:]


def _record_of(waiter: Job | Run) -> Record:
    has_submit_condition = any(wait.when and wait.auto_submit != "never" for wait in waiter.spec.wait)
    return Record(waiter.definition, sorted(set(waiter.positions)), has_submit_condition)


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
