"""Job states, and the queues they wait in."""

from datetime import datetime, timedelta
from heapq import heappop, heappush

import msgspec

from latchlog.engine.model.entries import (
    JobEntry,
    JobGateChanged,
    JobHoldChanged,
    JobKillRequested,
    JobOverran,
    JobRecalled,
    JobRestarted,
    JobSlotChanged,
    JobStatusChanged,
    JobSubmitted,
    QueueHoldChanged,
)
from latchlog.engine.model.records import Dependency, Job
from latchlog.engine.model.statuses import (
    ACTIVE,
    DEPENDENCY_WAIT,
    EVENT_WAIT,
    FINISHED,
    GATES,
    HELD,
    LATE_TO_START,
    NOT_STARTED,
    QUEUED,
    RUNNING,
    SCHEDULED,
    START_ATTEMPTED,
    Status,
)
from latchlog.projections.folds import fold
from latchlog.projections.state import State
from latchlog.projections.waiters import (
    count_step,
    discard,
    enter_event_wait,
    job_owner,
    leave_event_wait,
    retire,
    set_busy,
)

UNCONFIRMED_AFTER = timedelta(minutes=5)


def copy_of(job: Job) -> Job:
    return msgspec.json.decode(msgspec.json.encode(job), type=Job)


@fold(JobSubmitted)
def _submitted(state: State, entry: JobSubmitted) -> None:
    id, spec, owner = entry.position, state.definitions.jobs[entry.definition], job_owner(entry.definition)
    state.jobs[id] = job = Job(
        id=id,
        definition=entry.definition,
        owner=owner,
        key=entry.key,
        date=entry.date,
        requested=entry.requested,
        origin=entry.origin,
        positions=[id],
        gate=SCHEDULED,
        held=entry.held,
        parameters=entry.parameters,
        spec=spec,
        status=SCHEDULED,
        frequency=entry.frequency,
        profile=entry.profile,
        enabled=entry.enabled,
        parent=entry.parent,
        late_at=entry.late_at,
    )
    state.owned.setdefault(owner, {})[id] = None
    if entry.requested > entry.time:
        job.due = entry.requested
        state.timers.set("due", id, entry.requested)
    if spec.late_to_start_after is not None:
        state.timers.set("late_to_start", id, entry.requested + spec.late_to_start_after)
    if spec.latest_start_after is not None:
        state.timers.set("latest_start", id, entry.requested + spec.latest_start_after)
    if entry.run is not None:
        _join_run(state, job, entry, entry.run)
    elif entry.origin.depth > 1:
        count_step(state, entry.origin)


@fold(JobStatusChanged)
def _status_changed(state: State, entry: JobStatusChanged) -> None:
    job = state.jobs[entry.job]
    job.positions.append(entry.position)
    before, status = job.status, entry.status
    job.status, job.reason = status, entry.reason
    if status is not LATE_TO_START:
        gate = status if status in GATES else None
        if gate is not job.gate:
            _move(state, job, gate)
    if before in NOT_STARTED:
        if status not in NOT_STARTED:
            _stop_waiting(state, job)
    elif before in ACTIVE and status not in ACTIVE:
        _deactivate(state, job)
    if status is START_ATTEMPTED:
        job.started_at, job.has_slot = entry.time, True
        state.queues[job.spec.queue].active += 1
        state.timers.set("start_unconfirmed", job.id, entry.time + UNCONFIRMED_AFTER)
    elif status is RUNNING:
        _confirm_start(state, job, entry.at or entry.time)
    if entry.description is not None:
        job.exit_code, job.description = entry.exit_code, entry.description
    _update_busy(state, job)

    finished = status in FINISHED
    run = None if job.run is None else state.runs.get(job.run)
    if finished is not (before in FINISHED):
        job.ended_at = (entry.at or entry.time) if finished else None
        if run is not None:
            change = -1 if finished else 1
            run.unfinished += change
            for dependant in run.dependants.get(job.id, ()):
                state.jobs[dependant.job].unfinished_predecessors += change
    if finished and run is None:
        retire(state, job)


@fold(JobGateChanged)
def _gate_changed(state: State, entry: JobGateChanged) -> None:
    job = touched(state, entry)
    _move(state, job, entry.gate)
    _update_busy(state, job)


@fold(JobHoldChanged)
def _hold_changed(state: State, entry: JobHoldChanged) -> None:
    job = touched(state, entry)
    job.held, job.origin = entry.held, entry.origin or job.origin


@fold(JobRestarted)
def _restarted(state: State, entry: JobRestarted) -> None:
    job = touched(state, entry)
    job.attempt, job.origin, job.due, job.succeeded = entry.attempt, entry.origin, entry.due, entry.succeeded
    job.retries = job.retries + 1 if entry.retry else 0
    job.phases, job.raised, job.child, job.started_at = [], (), None, None
    job.held = job.error_flag = job.killed = job.overran = job.orphaned_handler = False
    job.exit_code, job.description = None, ""
    if entry.due is not None:
        state.timers.set("due", job.id, entry.due)


@fold(JobRecalled)
def _recalled(state: State, entry: JobRecalled) -> None:
    state.retired.pop(entry.job, None)
    state.jobs[entry.job] = copy_of(entry.record)
    state.owned.setdefault(entry.record.owner, {})[entry.job] = None
    touched(state, entry)


@fold(JobKillRequested)
def _kill_requested(state: State, entry: JobKillRequested) -> None:
    touched(state, entry).killed = True


@fold(JobOverran)
def _overran(state: State, entry: JobOverran) -> None:
    touched(state, entry).overran = True


@fold(JobSlotChanged)
def _slot_changed(state: State, entry: JobSlotChanged) -> None:
    job = touched(state, entry)
    queue = state.queues[job.spec.queue]
    if entry.slot == "wanted":
        queue.returning.append(job.id)
        return
    job.has_slot = entry.slot == "retaken"
    queue.active += 1 if job.has_slot else -1
    if job.has_slot:
        queue.returning.remove(job.id)


@fold(QueueHoldChanged)
def _queue_hold_changed(state: State, entry: QueueHoldChanged) -> None:
    state.queues[entry.queue].held = entry.held


def touched(state: State, entry: JobEntry) -> Job:
    job = state.jobs[entry.job]
    job.positions.append(entry.position)
    return job


def _join_run(state: State, job: Job, entry: JobSubmitted, run_id: int) -> None:
    run = state.runs[run_id]
    job.run, job.workflow, job.after, job.orphaned_handler = run_id, run.definition, entry.after, entry.orphaned_handler
    job.unfinished_predecessors = len(entry.after)
    run.jobs.append(job.id)
    run.unfinished += 1
    for predecessor in entry.after:
        run.dependants.setdefault(predecessor.job, []).append(Dependency(job.id, predecessor.outcome))


def _move(state: State, job: Job, gate: Status | None) -> None:
    left, job.gate = job.gate, gate
    if left is QUEUED:
        queue = state.queues[job.spec.queue]
        queue.queued -= 1
        ready, jobs = queue.ready, state.jobs
        while ready and ((first := jobs.get(ready[0][1])) is None or first.gate is not QUEUED):
            heappop(ready)
    elif left is EVENT_WAIT:
        leave_event_wait(state, job)
    elif job.run is not None and (left is HELD or left is DEPENDENCY_WAIT):
        discard(state.upstream, job.owner, job.id)
    if gate is QUEUED:
        queue = state.queues[job.spec.queue]
        queue.queued += 1
        heappush(queue.ready, (-job.spec.priority, job.id))
    elif gate is EVENT_WAIT:
        enter_event_wait(state, job)
    elif job.run is not None and (gate is HELD or gate is DEPENDENCY_WAIT):
        state.upstream.setdefault(job.owner, {})[job.id] = None


def _update_busy(state: State, job: Job) -> None:
    gate, status = job.gate, job.status
    busy = status in ACTIVE or gate is QUEUED or gate is EVENT_WAIT or (job.retries > 0 and status not in FINISHED)
    if busy is not job.busy:
        set_busy(state, job, busy)


def _stop_waiting(state: State, job: Job) -> None:
    if job.due is not None:
        job.due = None
        state.timers.cancel("due", job.id)
    if job.spec.late_to_start_after is not None:
        state.timers.cancel("late_to_start", job.id)
    if job.spec.latest_start_after is not None:
        state.timers.cancel("latest_start", job.id)


def _confirm_start(state: State, job: Job, at: datetime) -> None:
    job.started_at = at
    state.timers.cancel("start_unconfirmed", job.id)
    if job.spec.max_run_time is not None:
        state.timers.set("max_run_time", job.id, at + job.spec.max_run_time)
    if job.late_at is not None:
        state.timers.set("late_to_finish", job.id, job.late_at)


def _deactivate(state: State, job: Job) -> None:
    queue = state.queues[job.spec.queue]
    if job.has_slot:
        job.has_slot = False
        queue.active -= 1
    elif job.id in queue.returning:
        queue.returning.remove(job.id)
    state.timers.cancel("start_unconfirmed", job.id)
    if job.spec.max_run_time is not None:
        state.timers.cancel("max_run_time", job.id)
    if job.late_at is not None:
        state.timers.cancel("late_to_finish", job.id)
