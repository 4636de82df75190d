"""What the coming days hold if nothing comes from outside, and every task takes a minute and succeeds."""

import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from anyio import to_thread

from latchlog.engine.log.snapshots import decode_state
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import DEPENDENCY_WAIT, EVENT_WAIT, HELD, MISSED_LATEST_START, QUEUED
from latchlog.engine.model.views import Forecast, ForecastAlert, ForecastStart, ForecastWait
from latchlog.engine.rules.dependencies import is_met
from latchlog.engine.rules.time.windows import is_open
from latchlog.engine.simulation.simulator import Simulation
from latchlog.projections.outcomes import is_not_needed
from latchlog.projections.state import State
from latchlog.projections.waiters import key_for, lacking

# A simple job takes about ten.
MOST_ENTRIES = 1_000_000
LONGEST = timedelta(days=3_660)
LAST_YEAR = 3000
MOST_NAMED = 5
_TURN_S = 0.001


def forecast(
    state: State,
    start: datetime,
    until: datetime,
    definitions: Definitions | None = None,
    *,
    most_entries: int = MOST_ENTRIES,
    interrupted: Callable[[], bool] = lambda: False,
) -> Forecast:
    """Uses up `state`. `definitions`, if given, are applied to it first."""
    if until.tzinfo is None:
        raise Refused("invalid", "the end of a forecast needs a time zone, as in 2027-03-01T09:00:00Z")
    if not timedelta(0) < until - start <= LONGEST or until.year >= LAST_YEAR:
        raise Refused("invalid", f"a forecast ends after its start, {start:%Y-%m-%d %H:%M} UTC, and within ten years")
    last_real = state.position
    state.retired.clear()
    state.effects.clear()
    simulation = Simulation(
        start, state=state, halts=lambda state: state.position - last_real > most_entries or interrupted()
    )
    if definitions is not None:
        simulation.apply(definitions)
    simulation.advance(until - simulation.now)
    starts, waiting = [], []
    for record in simulation.all_records():
        id = record.id if record.id <= last_real else None
        name, requested, day = record.definition, record.requested, record.date
        if record.gate is not None or record.status is MISSED_LATEST_START:
            reason = _waiting_for(state, record, simulation.now)
            status = record.status if isinstance(record, Job) else str(record.gate)
            waiting.append(
                ForecastWait("job" if isinstance(record, Job) else "run", name, id, requested, day, status, reason)
            )
        elif isinstance(record, Job) and record.started_at is not None and record.started_at >= start:
            starts.append(ForecastStart(record.started_at, name, id, requested, day, record.workflow))
    starts.sort(key=lambda each: each.time)
    alerts = [ForecastAlert(each.time, each.kind, each.text) for id, each in state.alerts.items() if id > last_real]
    return Forecast(start, simulation.now, simulation.now == until, state.paused, starts, waiting, alerts)


async def forecast_aside(
    snapshot: bytes, start: datetime, until: datetime, definitions: Definitions | None = None
) -> Forecast:
    """Works on a copy of the state in a thread, which gives way to the engine's loop and ends when cancelled."""
    cancelled, turn_ends_s = threading.Event(), 0.0

    def interrupted() -> bool:
        nonlocal turn_ends_s
        # Left to itself a thread keeps the interpreter for 5 ms, which each step of each commit would have to wait.
        if time.monotonic() > turn_ends_s:
            time.sleep(0)
            turn_ends_s = time.monotonic() + _TURN_S
        return cancelled.is_set()

    try:
        return await to_thread.run_sync(
            lambda: forecast(decode_state(snapshot), start, until, definitions, interrupted=interrupted),
            abandon_on_cancel=True,
        )
    finally:
        cancelled.set()


def _waiting_for(state: State, waiter: Job | Run, now: datetime) -> str:
    if isinstance(waiter, Job) and waiter.status is MISSED_LATEST_START:
        return "an operator to start it"
    if waiter.gate is HELD:
        return "its release" if waiter.held else "the release of its run"
    if waiter.gate is EVENT_WAIT:
        keys = {wait.event: key_for(state, waiter, wait.event) for wait in lacking(waiter)}
        return _listed("event", [f"{event}/{key}" if key else event for event, key in keys.items()])
    if isinstance(waiter, Job) and waiter.gate is DEPENDENCY_WAIT:
        if waiter.run is not None and (run := state.runs[waiter.run]).gate is not None:
            return f"its run, which waits for {_waiting_for(state, run, now)}"
        before = [(state.jobs[each.job], each.outcome) for each in waiter.after]
        return _listed("job", [job.definition for job, end in before if not (is_met(job, end) or is_not_needed(job))])
    if isinstance(waiter, Job) and waiter.gate is QUEUED:
        name = waiter.spec.queue
        queue = state.queues[name]
        if state.paused or queue.held:
            return "the engine to resume" if state.paused else f"the release of queue {name}"
        if queue.spec.window is not None and not is_open(state.definitions, queue.spec.window, now):
            return f"window {queue.spec.window} to open"
        return f"a slot in queue {name}"
    return "its time"


def _listed(noun: str, names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return f"{noun}{'s' if len(names) > 1 else ''} {', '.join(names[:MOST_NAMED])}{more}"
