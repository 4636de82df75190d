"""Runs of workflows."""

from collections import deque
from datetime import date

from latchlog.engine.model import entries as e
from latchlog.engine.model.owners import workflow_owner
from latchlog.engine.model.records import Run
from latchlog.engine.model.statuses import EVENT_WAIT, FINISHED, QUEUED, SCHEDULED, Status
from latchlog.projections.backfills import note_end
from latchlog.projections.date_set import DateSet
from latchlog.projections.folds import fold
from latchlog.projections.holds import time_hold
from latchlog.projections.outlook import stop_watching
from latchlog.projections.state import State
from latchlog.projections.turns import join_line, leave_line, note_closed, note_opened, note_started
from latchlog.projections.waiters import count_step, index_keys, reindex, retire, set_busy


def date_name(workflow: str, day: date) -> str:
    return f"{workflow},{day}"


@fold(e.RunBuilt)
def _built(state: State, entry: e.RunBuilt) -> None:
    spec = state.definitions.workflows[entry.workflow]
    state.runs[entry.position] = run = Run(
        id=entry.position,
        definition=entry.workflow,
        owner=workflow_owner(entry.workflow),
        key=entry.key,
        date=entry.date,
        requested=entry.requested,
        origin=entry.origin,
        positions=[entry.position],
        gate=SCHEDULED,
        held=entry.held,
        parameters=spec.properties | entry.properties,
        spec=spec,
        status="Open",
        schedule=entry.schedule,
    )
    state.owned.setdefault(run.owner, {})[run.id] = None
    note_opened(state, run)
    state.built.setdefault(entry.workflow, DateSet()).add(entry.date)
    if entry.requested > entry.time:
        run.due = entry.requested
        state.timers.set("due", run.id, entry.requested)
    if entry.origin.depth > 1:
        count_step(state, entry.origin)


@fold(e.RunGateChanged)
def _gate_changed(state: State, entry: e.RunGateChanged) -> None:
    run = _touched(state, entry)
    _move(state, run, entry.gate, busy=entry.gate in (None, EVENT_WAIT, QUEUED))
    if entry.gate is None:
        run.started_at = entry.time
        note_started(state, run)


@fold(e.RunHoldChanged)
def _hold_changed(state: State, entry: e.RunHoldChanged) -> None:
    run = _touched(state, entry)
    run.held = entry.held
    time_hold(state, run, f"run:{run.id}", entry.until)
    if entry.origin is not None:
        run.origin = entry.origin.replacing(run.origin)
        for id in run.jobs:
            state.jobs[id].origin = entry.origin.replacing(state.jobs[id].origin)


@fold(e.RunFailed)
def _failed(state: State, entry: e.RunFailed) -> None:
    _touched(state, entry).failed = True


@fold(e.RunClosed)
def _closed(state: State, entry: e.RunClosed) -> None:
    run = _touched(state, entry)
    _move(state, run, None, busy=False)
    run.status = entry.status
    if completed := entry.status == "Completed":
        state.completed.setdefault(run.definition, DateSet()).add(run.date)
        if run.schedule is not None:
            by_schedule = state.completed_by_schedule.setdefault(run.definition, {})
            by_schedule.setdefault(run.schedule, DateSet()).add(run.date)
    note_end(state, run, entry.time, succeeded=completed)
    run.ended_at = entry.time
    run.due = None
    state.timers.cancel("due", run.id)
    time_hold(state, run, f"run:{run.id}", None)
    if run.spec.due is not None:
        stop_watching(state, run.id)
    properties, events = run.parameters or None, tuple(run.taken.values())
    for id in run.jobs:
        job = state.jobs[id]
        job.run_properties, job.run_events = properties, events
        if job.status in FINISHED:
            retire(state, job)
    note_closed(state, run)
    retire(state, run)


@fold(e.BuildPostponed)
def _postponed(state: State, entry: e.BuildPostponed) -> None:
    run = state.runs[entry.run]
    state.postponed_builds.setdefault(date_name(run.definition, run.date), deque()).append(entry)


@fold(e.BuildResumed)
def _resumed(state: State, entry: e.BuildResumed) -> None:
    name = date_name(entry.workflow, entry.date)
    state.postponed_builds[name].popleft()
    if not state.postponed_builds[name]:
        del state.postponed_builds[name]


def _touched(state: State, entry: e.RunEntry) -> Run:
    run = state.runs[entry.run]
    run.positions.append(entry.position)
    return run


def _move(state: State, run: Run, gate: Status | None, *, busy: bool) -> None:
    keys = index_keys(state, run)
    if run.gate is QUEUED:
        leave_line(state, run)
    if gate is QUEUED:
        join_line(state, run)
    run.gate = gate
    reindex(state, run, keys)
    if busy is not run.busy:
        set_busy(state, run, busy)
