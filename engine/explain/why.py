"""Why a job ran or still waits, and why an event did or didn't submit one."""

from contextlib import aclosing
from datetime import datetime
from typing import TYPE_CHECKING

from latchlog.engine.explain.blockers import obstacles, place_in_queue
from latchlog.engine.explain.causes import MOST_OWN_ENTRIES, Causes, Record
from latchlog.engine.explain.event_lifecycle import life_of
from latchlog.engine.explain.explanations import Obstacle, Reason, Why
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.log.reading import entries_at
from latchlog.engine.model import entries as e
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import NO_KEY, Job, Origin, RecordQuery, Run
from latchlog.engine.model.statuses import GATES, RUNNING
from latchlog.projections.state import State

if TYPE_CHECKING:
    from latchlog.engine.reads.service import Queries

MOST_NAMED = 10
_ACTIONS = (e.JobHoldChanged, e.RunHoldChanged, e.WaitWaived, e.JobKillRequested)
_EVENTS_OF_NOTE = (e.EventReturned, e.JobOverran, e.TriggerFired, e.RunFailed, e.RunClosed)


async def explain(queries: "Queries", subject: int | str, now: datetime) -> Why:
    id = await _id_of(queries, subject)
    end = await queries.read(lambda state: state.position)
    found = await entries_at(queries.log, [id]) if 0 < id <= end else []
    if not found:
        raise Refused("not_found", f"there is no job, run or event {id}")
    entry = found[0]
    if isinstance(entry, e.EventRaised) and entry.id is not None:
        (entry,) = await entries_at(queries.log, [entry.id])
    if isinstance(entry, e.JobSubmitted | e.RunBuilt):
        return await _of_waiter(queries, entry, now)
    if isinstance(entry, e.EventRaised | e.EventQueued):
        return await _of_event(queries, entry)
    raise Refused("not_found", f"position {id} holds an entry of type {entry.type}, not a job, run or event")


def id_in(subject: int | str) -> int | None:
    """Nothing, if it is a name."""
    is_id = isinstance(subject, int) or (subject.isascii() and subject.isdigit() and len(subject) < 19)
    return int(subject) if is_id else None


async def _id_of(queries: "Queries", subject: int | str) -> int:
    if (id := id_in(subject)) is not None:
        return id
    jobs = await queries.jobs(str(subject), limit=1, newest=True)
    if not jobs:
        raise Refused("not_found", f"{subject} has no job yet; ask about the event that should have submitted one")
    return jobs[0].id


async def _of_waiter(queries: "Queries", made: e.JobSubmitted | e.RunBuilt, now: datetime) -> Why:
    id, causes = made.position, _causes(queries)

    def standing(state: State) -> tuple[str, list[Obstacle]] | None:
        waiter = state.waiter(id) or state.retired.get(id)
        return None if waiter is None else (waiter.status, obstacles(state, waiter, now))

    live = await queries.read(standing)
    stored = None if live else await _stored(queries, id)
    status, waiting_for = live or (stored.status if stored else "Unknown", [])
    name = made.definition if isinstance(made, e.JobSubmitted) else made.workflow
    tree = await causes.tree(made)
    outcomes = await causes.outcomes(filter(_is_of_note, await causes.own_entries(id)))
    origin = await _origin(queries, causes, made.origin)
    is_job = isinstance(made, e.JobSubmitted)
    return Why("job" if is_job else "run", id, name, status, waiting_for, tree, outcomes, [], *origin)


def _is_of_note(entry: e.Entry) -> bool:
    if isinstance(entry, e.JobStatusChanged):
        return entry.reason is not None or (entry.status not in GATES and entry.status is not RUNNING)
    if isinstance(entry, e.ConditionEvaluated):
        return entry.purpose != "wait"
    return isinstance(entry, _ACTIONS + _EVENTS_OF_NOTE) or (isinstance(entry, e.EventTaken) and bool(entry.donor))


async def _of_event(queries: "Queries", made: e.EventRaised | e.EventQueued) -> Why:
    id, name, causes = made.position, made.event, _causes(queries)

    def standing(state: State) -> tuple[int, Obstacle | None, tuple[str, ...], bool]:
        occurrence = state.occurrences.get(id)
        owed, is_raised = ((), False) if occurrence is None else (occurrence.owed, not occurrence.cleared)
        return state.position, place_in_queue(state, name, made.key or NO_KEY, id), owed, is_raised

    end, place, owed, is_raised = await queries.read(standing)
    life: list[e.Entry] = []
    status, count = "Pending" if place else "Raised", 0
    if place is None:
        async with aclosing(life_of(queries.log, queries.history, made, end)) as entries:
            async for entry in entries:
                if not isinstance(entry, e.EventTaken) or (count := count + 1) <= MOST_OWN_ENTRIES:
                    life.append(entry)
                if not is_raised and isinstance(entry, e.EventCleared | e.EventsWithdrawn):
                    cleared = isinstance(entry, e.EventCleared)
                    status = "Expired" if getattr(entry, "expired", False) else "Cleared" if cleared else "Withdrawn"
    outcomes = await causes.outcomes(life)
    await _say_which_it_submitted(queries, id, life, outcomes)
    waiting_for = [place] if place else [_put_off(owner, life) for owner in owed]
    notes = [f"{count - MOST_OWN_ENTRIES:,} more took it."] if count > MOST_OWN_ENTRIES else []
    if place is None and not any(isinstance(entry, e.EventOwed) for entry in life):
        notes += await _why_no_submit(queries, made, life)
    tree = await causes.tree(made)
    origin = await _origin(queries, causes, made.origin)
    return Why("event", id, name, status, waiting_for, tree, outcomes, notes, *origin)


async def _say_which_it_submitted(queries: "Queries", id: int, life: list[e.Entry], outcomes: list[Reason]) -> None:
    takers = [entry.waiter for entry in life if isinstance(entry, e.EventTaken)]
    submitted = {made.position for made in await entries_at(queries.log, takers) if made.cause == id}
    for entry, reason in zip(life, outcomes, strict=True):
        if isinstance(entry, e.EventTaken) and entry.waiter in submitted:
            reason.text = f"it submitted {reason.names[0]} ({entry.waiter}), which took it"
        elif isinstance(entry, e.EventTaken):
            reason.text += ", so it needed to submit no other of that definition"


def _put_off(owner: str, life: list[e.Entry]) -> Obstacle:
    name = owner.partition(":")[2]
    delays = [sentence(entry) for entry in life if isinstance(entry, e.SubmitPostponed) and entry.owner == owner]
    text = f"its turn to submit {name}" + (f"; {delays[-1]}" if delays else ", behind older events")
    return Obstacle("submit", text, "the end of that obstacle, or a job of that definition submitted by hand", (), name)


async def _why_no_submit(queries: "Queries", made: e.EventEntered, life: list[e.Entry]) -> list[str]:
    if isinstance(made, e.EventQueued) and not any(isinstance(entry, e.EventRaised) for entry in life):
        return ["It submitted nothing, because it never became Raised."]
    if any(isinstance(entry, e.ConditionEvaluated | e.EventTaken) for entry in life):
        return ["It submitted nothing."]
    definitions = await queries.definitions()
    notes = ["It submitted nothing: when it became Raised, no wait for it had an auto_submit."]
    for section in (definitions.jobs, definitions.workflows):
        for name, spec in section.items():
            for wait in spec.wait:
                if wait.event == made.event and len(notes) <= MOST_NAMED:
                    late = ", applied too late for this event" * (wait.auto_submit != "never")
                    notes.append(f"{name} now waits for {made.event} with auto_submit: {wait.auto_submit}{late}.")
    return notes


async def _origin(queries: "Queries", causes: Causes, origin: Origin | None) -> tuple[Reason | None, int]:
    roots = await entries_at(queries.log, [origin.root]) if causes.is_cut and origin and origin.depth else []
    return (await causes.reason(roots[0]), origin.depth) if roots and origin else (None, 0)


def _causes(queries: "Queries") -> Causes:
    def summary(waiter: Job | Run | None) -> Record | None:
        if waiter is None:
            return None
        conditional = any(wait.when and wait.auto_submit != "never" for wait in waiter.spec.wait)
        return Record(waiter.definition, list(waiter.positions), conditional)

    async def record(id: int) -> Record | None:
        live = await queries.read(lambda state: summary(state.waiter(id) or state.retired.get(id)))
        return live or summary(await _stored(queries, id))

    return Causes(queries.log, queries.history, record)


async def _stored(queries: "Queries", id: int) -> Job | Run | None:
    found = await queries.history.records(RecordQuery(after=id - 1, before=id + 1))
    found = found or await queries.history.records(RecordQuery(kind="run", after=id - 1, before=id + 1))
    return found[0] if found else None
