"""What the coming days hold if nothing comes from outside, and every job succeeds in its recent duration."""

import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from anyio import to_thread
from msgspec.structs import replace

from latchlog.engine.explain.blockers import in_brief
from latchlog.engine.log.snapshots import decode_state, encode_state
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import MISSED_LATEST_START
from latchlog.engine.model.views import Forecast, ForecastAlert, ForecastRun, ForecastStart, ForecastWait
from latchlog.engine.rules.alerting.estimates import due_of, guessed_duration, usual_work
from latchlog.engine.rules.decision import Decision, FinishedJobs
from latchlog.engine.rules.jobs.sliced_reruns import records_to_reopen
from latchlog.engine.simulation.simulator import SimulatedOutcome, Simulation
from latchlog.engine.simulation.stand_ins import stand_in_results
from latchlog.projections.state import State

# A simple job takes about ten.
MOST_ENTRIES = 1_000_000
LONGEST = timedelta(days=3_660)
LAST_YEAR = 3000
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
    """Simulates from `start` to `until`, after applying `definitions` if given. It changes `state`, so pass a copy."""
    if until.tzinfo is None:
        raise Refused("invalid", "the end of a forecast needs a time zone, as in 2027-03-01T09:00:00Z")
    if not timedelta(0) < until - start <= LONGEST or until.year >= LAST_YEAR:
        raise Refused("invalid", f"a forecast ends after its start, {start:%Y-%m-%d %H:%M} UTC, and within ten years")
    last_real = state.position
    state.effects.clear()
    simulation = Simulation(
        start,
        _usual_outcomes(state, definitions or state.definitions),
        state=state,
        halts=lambda state: state.position - last_real > most_entries or interrupted(),
    )
    if definitions is not None:
        simulation.apply(definitions)
    simulation.advance(until - simulation.now)
    starts, waiting, runs = [], [], []
    for record in simulation.all_records():
        id = record.id if record.id <= last_real else None
        name = record.definition
        requested = record.requested
        day = record.date
        if not isinstance(record, Job):
            runs.append(ForecastRun(name, id, day, end=record.ended_at, due=due_of(state, record)))
        if record.gate is not None or record.status is MISSED_LATEST_START:
            reason = in_brief(state, record, simulation.now)
            status = record.status if isinstance(record, Job) else str(record.gate)
            waiting.append(
                ForecastWait("job" if isinstance(record, Job) else "run", name, id, requested, day, status, reason)
            )
        elif isinstance(record, Job) and record.started_at is not None and record.started_at >= start:
            starts.append(ForecastStart(record.started_at, name, id, requested, day, record.workflow, record.ended_at))
    starts.sort(key=lambda each: each.time)
    alerts = [
        ForecastAlert(each.time, each.kind, each.text, about=each.about)
        for id, each in state.alerts.items()
        if id > last_real
    ]
    return Forecast(start, simulation.now, simulation.now == until, state.paused, starts, waiting, alerts, runs)


def snapshot_for_forecast(state: State, history: FinishedJobs) -> bytes:
    """A forecast has no history, so this holds what a rerun under way has yet to bring back from there."""
    return encode_state(replace(state, retired=records_to_reopen(Decision(state, history))))


def _usual_outcomes(state: State, definitions: Definitions) -> dict[str, SimulatedOutcome]:
    """Shares each job's duration among the phases that run on a good day. Services run until stopped."""
    results = stand_in_results(definitions)
    outcomes: dict[str, SimulatedOutcome] = {}
    for name, job in definitions.jobs.items():
        work = usual_work(job)
        takes = guessed_duration(state, name, job) / max(1, len(work))
        outcome = SimulatedOutcome(takes=takes, result=results.get(name))
        outcomes |= {f"{name}/{task}": outcome for tasks in work for task in tasks}
    return outcomes


async def forecast_aside(
    snapshot: bytes, start: datetime, until: datetime, definitions: Definitions | None = None
) -> Forecast:
    """Works on a copy of the state in a thread, which gives way to the engine's loop and ends when cancelled."""
    cancelled = threading.Event()
    turn_ends_s = 0.0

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
