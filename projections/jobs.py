"""Job states, and the queues they wait in."""

from datetime import datetime, timedelta
from heapq import heappush

from msgspec.structs import replace

from latchlog.engine.model import entries as e
from latchlog.engine.model.owners import job_owner
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import (
    ACTIVE,
    APPROVAL_WAIT,
    DEPENDENCY_WAIT,
    EVENT_WAIT,
    FINISHED,
    GATES,
    HELD,
    LATE_TO_START,
    MISSED_LATEST_START,
    NOT_STARTED,
    QUEUED,
    RUNNING,
    SCHEDULED,
    START_ATTEMPTED,
    SUCCEEDED,
    TROUBLED,
    Status,
)
from latchlog.engine.model.stored import load_job
from latchlog.projections.agents import release
from latchlog.projections.backfills import forget_end, note_end
from latchlog.projections.date_order import is_ordered, track, with_guarded
from latchlog.projections.folds import fold
from latchlog.projections.holds import time_hold
from latchlog.projections.outcomes import count_outcome, counts_as_success, join_run, link
from latchlog.projections.outlook import note_duration, stop_watching
from latchlog.projections.semaphores import acquire, leave_lines, prune_ready, release_shares
from latchlog.projections.state import State
from latchlog.projections.turns import forget_started, join_line, leave_line
from latchlog.projections.waiters import count_step, discard, forget_wait_keys, index_keys, reindex, retire, set_busy

UNCONFIRMED_AFTER = timedelta(minutes=5)
_BUSY_GATES = frozenset({EVENT_WAIT, APPROVAL_WAIT, QUEUED})
_BEFORE_EVENT_GATE = frozenset({SCHEDULED, HELD, DEPENDENCY_WAIT})
_WORKING_GATES = frozenset({SCHEDULED, QUEUED})


@fold(e.JobSubmitted)
def _submitted(state: State, entry: e.JobSubmitted) -> None:
    id = entry.position
    spec = state.definitions.jobs[entry.definition] if entry.copy_of is None else state.jobs[entry.copy_of].spec
    owner = job_owner(entry.definition)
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
    )
    # Python passes more than 15 keywords through a dict, which would cost a microsecond.
    job.frequency = entry.frequency
    job.profile = entry.profile
    job.enabled = entry.enabled
    job.parent = entry.parent
    job.schedule = entry.schedule
    job.late_at = entry.late_at
    job.unresolved = entry.unresolved
    if entry.defaulted:
        job.defaults = {name: entry.parameters[name] for name in entry.defaulted}
    state.owned.setdefault(owner, {})[id] = None
    if entry.requested > entry.time and not entry.start_asked:
        job.due = entry.requested
        state.timers.set("due", id, entry.requested)
    if spec.late_to_start_after is not None or spec.latest_start_after is not None:
        # A rerun's new item is spared the deadlines that have passed, as the restarted ones are.
        is_rerun = entry.copy_of is not None and state.jobs[entry.copy_of].attempt > 1
        _arm_start_deadlines(state, job, after=entry.time if is_rerun or entry.start_asked else None)
    if entry.run is not None:
        job.member = entry.member
        if entry.member is not None:
            member = state.runs[entry.run].spec.jobs[entry.member]
            job.for_each = member.for_each
            if member.due is not None:
                job.spec = replace(spec, due=member.due)
            job.item = entry.item
            if entry.copy_of is not None:
                job.defined_priority = state.jobs[entry.copy_of].defined_priority
        job.after = entry.after
        job.orphaned_handler = entry.orphaned_handler
        join_run(state, state.runs[entry.run], job)
        state.upstream.setdefault(owner, {})[id] = None
        _count_working(state, entry.run, 1)
    elif entry.origin.depth > 1:
        count_step(state, entry.origin)
    if spec.in_order or (state.open_dates and is_ordered(state, job)):
        track(state.open_dates, state, job)


@fold(e.ParametersResolved)
def _parameters_resolved(state: State, entry: e.ParametersResolved) -> None:
    job = touched(state, entry)
    job.parameters = job.parameters | entry.parameters
    job.unresolved = tuple(name for name in job.unresolved if name not in entry.parameters)


@fold(e.PredecessorsAdded)
def _predecessors_added(state: State, entry: e.PredecessorsAdded) -> None:
    job = touched(state, entry)
    job.after += entry.after
    link(state, state.runs[job.run or 0], job, entry.after)


@fold(e.JobStatusChanged)
def _status_changed(state: State, entry: e.JobStatusChanged) -> None:
    job = state.jobs[entry.job]
    job.positions.append(entry.position)
    before, status = job.status, entry.status
    was_finished = before in FINISHED
    was_success = was_finished and counts_as_success(job)
    job.status, job.reason = status, entry.reason
    if status is not LATE_TO_START:
        gate = status if status in GATES else None
        if gate is not job.gate:
            _move(state, job, gate)
    else:
        state.timers.cancel("late_to_start", job.id)
    if before in NOT_STARTED:
        if status not in NOT_STARTED or status is MISSED_LATEST_START:
            _stop_waiting(state, job)
    elif before in ACTIVE and status not in ACTIVE:
        _deactivate(state, job, before)
    elif status is DEPENDENCY_WAIT:  # Its branch is needed after all.
        _arm_start_deadlines(state, job)
    if state.holding and job.id in state.holding and status not in ACTIVE:
        release_shares(state, job)
    if status is START_ATTEMPTED:
        job.started_at = entry.time
        job.has_slot = True
        state.queues[job.spec.queue].active += 1
        if job.run is not None:
            _count_working(state, job.run, 1)
        if job.spec.uses or job.schedule is not None or (job.for_each is not None and job.for_each.limit is not None):
            acquire(state, job)
        state.timers.set("start_unconfirmed", job.id, entry.time + UNCONFIRMED_AFTER)
    elif status is RUNNING:
        _confirm_start(state, job, entry.at or entry.time)
    if entry.origin is not None:
        job.origin = entry.origin.replacing(job.origin)
    if entry.description is not None:
        job.exit_code, job.description = entry.exit_code, entry.description
    if not job.busy or status not in ACTIVE:
        _update_busy(state, job)
    if was_finished or status in FINISHED:
        _outcome_changed(state, job, entry, was_finished=was_finished, was_success=was_success)
    if job.run is not None and job.run not in state.runs and job.run not in state.working:
        forget_started(state, job.workflow or "", job.run)


def _outcome_changed(
    state: State, job: Job, entry: e.JobStatusChanged, *, was_finished: bool, was_success: bool
) -> None:
    """The job has ended, has had its outcome changed, or is to run again."""
    status = job.status
    finished = status in FINISHED
    if state.backfills and was_finished:
        forget_end(state, job, had_succeeded=was_success)
    if state.backfills and finished and status not in TROUBLED:
        note_end(state, job, entry.time, succeeded=status in SUCCEEDED)
    if finished is not was_finished:
        job.ended_at = (entry.at or entry.time) if finished else None
        if job.late_at is not None or job.spec.due is not None:
            stop_watching(state, job.id)
        if entry.reason == "completed":
            note_duration(state, job)
    if job.run in state.runs:
        count_outcome(state, state.runs[job.run], job, was_finished=was_finished, was_success=was_success)
    elif finished:
        retire(state, job)
    if job.spec.in_order or state.open_dates:
        for each in with_guarded(state, job):
            if is_ordered(state, each):
                track(state.open_dates, state, each)


@fold(e.JobGateChanged)
def _gate_changed(state: State, entry: e.JobGateChanged) -> None:
    job = touched(state, entry)
    _move(state, job, entry.gate)
    _update_busy(state, job)


@fold(e.JobHoldChanged)
def _hold_changed(state: State, entry: e.JobHoldChanged) -> None:
    job = touched(state, entry)
    job.held = entry.held
    job.rescheduled = entry.rescheduled
    time_hold(state, job, f"job:{job.id}", entry.until)
    if entry.origin is not None:
        job.origin = entry.origin.replacing(job.origin)


@fold(e.JobRestarted)
def _restarted(state: State, entry: e.JobRestarted) -> None:
    job = touched(state, entry)
    release(state, job)
    job.agent = job.assigned_at = None
    never_started = job.started_at is None and not job.retries
    job.attempt = entry.attempt
    job.origin = entry.origin.replacing(job.origin)
    job.due = entry.due
    job.succeeded = job.left_out = entry.succeeded
    job.retries = job.retries + 1 if entry.retry else 0
    job.phases = []
    if job.results:
        job.results = {name: result for name, result in job.results.items() if name in entry.succeeded} or None
    job.raised = job.triggered = ()
    job.child = job.started_at = job.cleanup_from = None
    job.cleanup_killed = False
    job.held = job.error_flag = job.killed = job.timed_out = job.lost = job.overran = job.orphaned_handler = False
    job.exit_code, job.description = None, ""
    if entry.due is not None:
        state.timers.set("due", job.id, entry.due)
    if never_started:  # A restart overrides the deadlines that have passed, but not those ahead.
        _arm_start_deadlines(state, job, after=entry.time)


@fold(e.JobRecalled)
def _recalled(state: State, entry: e.JobRecalled) -> None:
    state.retired.pop(entry.job, None)
    state.jobs[entry.job] = load_job(entry.record)
    state.owned.setdefault(entry.record.owner, {})[entry.job] = None
    touched(state, entry)


@fold(e.JobKillRequested, e.JobTimedOut)
def _kill_requested(state: State, entry: e.JobKillRequested | e.JobTimedOut) -> None:
    job = touched(state, entry)
    job.timed_out = isinstance(entry, e.JobTimedOut) and (job.timed_out or not job.killed)
    job.killed = True
    job.cleanup_killed = job.cleanup_from is not None


@fold(e.JobOverran)
def _overran(state: State, entry: e.JobOverran) -> None:
    touched(state, entry).overran = True


@fold(e.JobSlotChanged)
def _slot_changed(state: State, entry: e.JobSlotChanged) -> None:
    job = touched(state, entry)
    queue = state.queues[job.spec.queue]
    if entry.slot == "wanted":
        queue.returning[job.id] = None
        return
    job.has_slot = entry.slot == "retaken"
    queue.active += 1 if job.has_slot else -1
    if job.has_slot:
        del queue.returning[job.id]


@fold(e.QueueHoldChanged)
def _queue_hold_changed(state: State, entry: e.QueueHoldChanged) -> None:
    state.queues[entry.queue].held = entry.held
    time_hold(state, state.queues[entry.queue], f"queue:{entry.queue}", entry.until)


def touched(state: State, entry: e.JobEntry) -> Job:
    """The job that an entry is about, with the entry noted among its own."""
    job = state.jobs[entry.job]
    job.positions.append(entry.position)
    return job


def _arm_start_deadlines(state: State, job: Job, after: datetime | None = None) -> None:
    late, latest = job.spec.late_to_start_after, job.spec.latest_start_after
    if late is not None and (after is None or job.requested + late > after):
        state.timers.set("late_to_start", job.id, job.requested + late)
    if latest is not None and (after is None or job.requested + latest > after):
        state.timers.set("latest_start", job.id, job.requested + latest)


def rearm_deadlines(state: State, job: Job, now: datetime) -> None:
    """For a waiting job whose start deadlines were edited. As after a restart, only those ahead apply."""
    state.timers.cancel("late_to_start", job.id)
    state.timers.cancel("latest_start", job.id)
    if job.status is not MISSED_LATEST_START:
        _arm_start_deadlines(state, job, after=now)
    if job.status is LATE_TO_START:
        state.timers.cancel("late_to_start", job.id)


def _move(state: State, job: Job, gate: Status | None) -> None:
    left = job.gate
    keys = index_keys(state, job) if left is EVENT_WAIT else ()
    job.gate = gate
    if job.run is not None:
        _move_in_run(state, job, job.run, left)
    if keys or gate is EVENT_WAIT:
        reindex(state, job, keys)
    if job.wait_keys and gate in (SCHEDULED, DEPENDENCY_WAIT):
        forget_wait_keys(job)
    if left is QUEUED:
        queue = state.queues[job.spec.queue]
        queue.queued -= 1
        if job.id in queue.in_line:
            leave_lines(state, queue, job)
        prune_ready(state, queue)
        if job.schedule is not None:
            leave_line(state, job)
    if gate is QUEUED:
        queue = state.queues[job.spec.queue]
        queue.queued += 1
        heappush(queue.ready, (-job.spec.priority, job.id))
        if job.schedule is not None:
            join_line(state, job)


def _move_in_run(state: State, job: Job, run: int, left: Status | None) -> None:
    gate = job.gate
    _count_working(state, run, (gate in _WORKING_GATES) - (left in _WORKING_GATES))
    if left in _BEFORE_EVENT_GATE:
        discard(state.upstream, job.owner, job.id)
        if left is DEPENDENCY_WAIT:
            state.runs[run].waiting -= 1
    if gate in _BEFORE_EVENT_GATE:
        state.upstream.setdefault(job.owner, {})[job.id] = None
        if gate is DEPENDENCY_WAIT:
            state.runs[run].waiting += 1


def _count_working(state: State, run: int, change: int) -> None:
    if count := state.working.pop(run, 0) + change:
        state.working[run] = count


def _update_busy(state: State, job: Job) -> None:
    gate = job.gate
    status = job.status
    busy = status in ACTIVE or gate in _BUSY_GATES or (job.retries > 0 and status not in FINISHED)
    if busy is not job.busy:
        set_busy(state, job, busy)


def _stop_waiting(state: State, job: Job) -> None:
    if job.held_until is not None and job.status is not MISSED_LATEST_START:
        time_hold(state, job, f"job:{job.id}", None)
    if job.due is not None:
        job.due = None
        state.timers.cancel("due", job.id)
    if job.spec.late_to_start_after is not None:
        state.timers.cancel("late_to_start", job.id)
    if job.spec.latest_start_after is not None:
        state.timers.cancel("latest_start", job.id)


def start_timeout(state: State, job: Job, due: datetime) -> None:
    state.timers.set("timeout", job.id, due)
    if job.overdue:
        job.overdue = {kind: at for kind, at in job.overdue.items() if kind != "timeout"}


def _confirm_start(state: State, job: Job, at: datetime) -> None:
    job.started_at = at
    state.timers.cancel("start_unconfirmed", job.id)
    if job.spec.max_run_time is not None:
        state.timers.set("max_run_time", job.id, at + job.spec.max_run_time)
    if job.spec.timeout is not None:
        start_timeout(state, job, at + job.spec.timeout)
    if job.late_at is not None:
        state.timers.set("late_to_finish", job.id, job.late_at)


def _deactivate(state: State, job: Job, before: Status) -> None:
    if job.run is not None:
        _count_working(state, job.run, -1)
    if job.spec.agent is not None:
        release(state, job)
    queue = state.queues[job.spec.queue]
    if job.has_slot:
        job.has_slot = False
        queue.active -= 1
    else:
        queue.returning.pop(job.id, None)
    if before is START_ATTEMPTED:
        state.timers.cancel("start_unconfirmed", job.id)
    if job.spec.max_run_time is not None:
        state.timers.cancel("max_run_time", job.id)
    if job.spec.timeout is not None:
        state.timers.cancel("timeout", job.id)
    if job.late_at is not None:
        state.timers.cancel("late_to_finish", job.id)
