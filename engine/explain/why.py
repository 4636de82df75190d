"""Why a job ran or still waits, and why an event did or didn't submit one."""

from contextlib import aclosing

from latchlog.engine.explain.blockers import hold_on_file, obstacles, place_in_queue
from latchlog.engine.explain.causes import MOST_OWN_ENTRIES, Causes
from latchlog.engine.explain.event_lifecycle import lifecycle_of
from latchlog.engine.explain.explanations import Obstacle, Reason, Why
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.log.reading import entries_at
from latchlog.engine.log.redaction import Redactor
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model import entries as e
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.owners import definition_of
from latchlog.engine.model.records import NO_KEY, Origin
from latchlog.engine.model.statuses import GATES, RUNNING
from latchlog.projections.state import State

MOST_NAMED = 10
_ACTIONS = (
    *(e.JobHoldChanged, e.RunHoldChanged, e.WaitWaived, e.JobKillRequested),
    *(e.JobPriorityChanged, e.JobRedefined, e.RunReopened, e.ParametersResolved),
)
_EVENTS_OF_NOTE = (e.EventReturned, e.JobOverran, e.JobTimedOut, e.TriggerFired, e.RunFailed, e.RunClosed)


async def explain(source: ReadSource, id: int, redactor: Redactor | None) -> Why:
    """Explains the job, run or event with that id. Entries pass through the `redactor` before they are worded."""
    end = await source.read(lambda state: state.position)
    found = await entries_at(source.log, [id]) if 0 < id <= end else []
    if not found:
        raise Refused("not_found", f"there is no job, run or event {id}")
    entry = found[0]
    if isinstance(entry, e.EventRaised) and entry.id is not None:
        (entry,) = await entries_at(source.log, [entry.id])
    if isinstance(entry, e.JobSubmitted | e.RunBuilt):
        return await _of_waiter(source, Causes(source, redactor), entry)
    if isinstance(entry, e.EventRaised | e.EventQueued):
        return await _of_event(source, Causes(source, redactor), entry)
    raise Refused("not_found", f"position {id} holds an entry of type {entry.type}, not a job, run or event")


async def _of_waiter(source: ReadSource, causes: Causes, made: e.JobSubmitted | e.RunBuilt) -> Why:
    id = made.position

    def current_status(state: State) -> tuple[str, list[Obstacle]] | None:
        waiter = state.waiter(id) or state.retired.get(id)
        return None if waiter is None else (waiter.status, obstacles(state, waiter, source.now()))

    live = await source.read_records(current_status)
    status, waiting_for = live or (await source.record(id, lambda waiter: waiter.status) or "Unknown", [])
    name = made.definition if isinstance(made, e.JobSubmitted) else made.workflow
    attempt = await causes.attempt(id)
    # What it has gathered so far is no cause of anything until it begins.
    gathered = attempt.waited_for if attempt.began is None else []
    attempt = await causes.attempt(id, attempt.began) if attempt.began else attempt
    head = await causes.head_of(attempt)
    tree = await causes.tree(head)
    own = [each for each in await causes.own_entries(id) if each.position != head.position]
    # The tree tells only of the last attempt, and an earlier one may have run on other approvals.
    gathered += [each.position for each in own if isinstance(each, e.JobApproved) and each.position < attempt.asked]
    outcomes = await causes.outcomes(each for each in own if _is_of_note(each) or each.position in gathered)
    origin = await _origin(source, causes, attempt.origin if attempt.began else getattr(head, "origin", None))
    is_job = isinstance(made, e.JobSubmitted)
    return Why("job" if is_job else "run", id, name, status, waiting_for, tree, outcomes, [], *origin)


def _is_of_note(entry: e.Entry) -> bool:
    if isinstance(entry, e.JobStatusChanged):
        return entry.reason is not None or (entry.status not in GATES and entry.status is not RUNNING)
    if isinstance(entry, e.ConditionEvaluated):
        return entry.purpose != "wait"
    return isinstance(entry, _ACTIONS + _EVENTS_OF_NOTE) or (isinstance(entry, e.EventTaken) and bool(entry.donor))


async def _of_event(source: ReadSource, causes: Causes, made: e.EventRaised | e.EventQueued) -> Why:
    id = made.position
    name = made.event

    def current_status(state: State) -> tuple[int, Obstacle | None, tuple[str, ...], bool]:
        occurrence = state.occurrences.get(id)
        owed, is_raised = ((), False) if occurrence is None else (occurrence.owed, not occurrence.cleared)
        return state.position, place_in_queue(state, name, made.key or NO_KEY, id), owed, is_raised

    end, place, owed, is_raised = await source.read(current_status)
    life: list[e.Entry] = []
    status = "Pending" if place else "Raised"
    count = 0
    if place is None:
        async with aclosing(lifecycle_of(source.log, source.history, made, end)) as entries:
            async for entry in entries:
                if not isinstance(entry, e.EventTaken) or (count := count + 1) <= MOST_OWN_ENTRIES:
                    life.append(entry)
                if not is_raised and isinstance(entry, e.EventCleared | e.EventsWithdrawn):
                    cleared = isinstance(entry, e.EventCleared)
                    status = "Expired" if getattr(entry, "expired", False) else "Cleared" if cleared else "Withdrawn"
    outcomes = await causes.outcomes(life)
    await _say_which_it_submitted(source, id, life, outcomes)
    waiting_for = [place] if place else [_postponed_submit(owner, life) for owner in owed]
    if hold := await source.read(lambda state: hold_on_file(state, name, id)):
        waiting_for.append(hold)
    notes = [f"{count - MOST_OWN_ENTRIES:,} more took it."] if count > MOST_OWN_ENTRIES else []
    if place is None and not any(isinstance(entry, e.EventOwed) for entry in life):
        notes += await _why_no_submit(source, made, life)
    tree = await causes.tree(made)
    origin = await _origin(source, causes, made.origin)
    return Why("event", id, name, status, waiting_for, tree, outcomes, notes, *origin)


async def _say_which_it_submitted(source: ReadSource, id: int, life: list[e.Entry], outcomes: list[Reason]) -> None:
    takers = [entry.waiter for entry in life if isinstance(entry, e.EventTaken)]
    submitted = {made.position for made in await entries_at(source.log, takers) if made.cause == id}
    for entry, reason in zip(life, outcomes, strict=True):
        if isinstance(entry, e.EventTaken) and entry.waiter in submitted:
            reason.text = f"it submitted {reason.names[0]} ({entry.waiter}), which took it"
        elif isinstance(entry, e.EventTaken):
            reason.text += ", so it needed to submit no other of that definition"


def _postponed_submit(owner: str, life: list[e.Entry]) -> Obstacle:
    name = definition_of(owner)
    delays = [sentence(entry) for entry in life if isinstance(entry, e.SubmitPostponed) and entry.owner == owner]
    text = f"its turn to submit {name}" + (f"; {delays[-1]}" if delays else ", behind older events")
    return Obstacle("submit", text, "the end of that obstacle, or a job of that definition submitted by hand", (), name)


async def _why_no_submit(source: ReadSource, made: e.EventEntered, life: list[e.Entry]) -> list[str]:
    if isinstance(made, e.EventQueued) and not any(isinstance(entry, e.EventRaised) for entry in life):
        return ["It submitted nothing, because it never became Raised."]
    if any(isinstance(entry, e.ConditionEvaluated | e.EventTaken) for entry in life):
        return ["It submitted nothing."]
    definitions = await source.read(lambda state: state.definitions)
    notes = ["It submitted nothing: when it became Raised, no wait for it had an auto_submit."]
    for section in (definitions.jobs, definitions.workflows):
        for name, spec in section.items():
            for wait in spec.wait:
                if wait.event == made.event and len(notes) <= MOST_NAMED:
                    late = ", applied too late for this event" * (wait.auto_submit != "never")
                    notes.append(f"{name} now waits for {made.event} with auto_submit: {wait.auto_submit}{late}.")
    return notes


async def _origin(source: ReadSource, causes: Causes, origin: Origin | None) -> tuple[Reason | None, int]:
    roots = await entries_at(source.log, [origin.root]) if causes.is_cut and origin and origin.depth else []
    return (await causes.reason(roots[0]), origin.depth) if roots and origin else (None, 0)
