"""A job's change of status, and all that follows from one."""

from datetime import datetime

from latchlog.engine.model.commands import BaseCommand
from latchlog.engine.model.entries import ENGINE, ChildEnded, JobGateChanged, JobRestarted, JobStatusChanged
from latchlog.engine.model.naming import alert_label, label
from latchlog.engine.model.records import Job, Origin
from latchlog.engine.model.statuses import (
    FAILED,
    FINISHED,
    FINISHED_OK,
    FIXED,
    HELD,
    LATE_TO_FINISH,
    LATE_TO_START,
    MISSED_LATEST_START,
    QUEUED,
    SCHEDULED,
    TRANSITIONS,
    UNKNOWN,
    Status,
)
from latchlog.engine.model.steps import Advance, AutoSubmit, Propagate
from latchlog.engine.rules.alerting.alerts import alert, notify, resolve
from latchlog.engine.rules.alerting.job_alerts import about_job, alert_failed, alert_late, end_past_causes, watch_end
from latchlog.engine.rules.alerting.job_report import output_tails, recipients_of, report_of, subject_of
from latchlog.engine.rules.blocking.date_order import wake_later_jobs
from latchlog.engine.rules.blocking.overlap import end_alert_if_caught_up, note_if_idle
from latchlog.engine.rules.blocking.semaphores import semaphores_of, wake_lines
from latchlog.engine.rules.blocking.starvation import watch_queue
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.firing.loops import is_runaway
from latchlog.engine.rules.firing.triggers import fire_raises, fire_triggers
from latchlog.engine.rules.jobs.approvals import require_approval
from latchlog.projections.date_order import with_guarded
from latchlog.projections.outcomes import counts_as_success, guarded_by, is_not_needed

# What a job can become while loop protection holds it.
_WHILE_HELD = frozenset({SCHEDULED, HELD, LATE_TO_START, MISSED_LATEST_START})
_WATCHED = frozenset({LATE_TO_START, LATE_TO_FINISH, FAILED, SCHEDULED})


def set_status(
    d: Decision,
    job: Job,
    status: Status,
    reason: str | None = None,
    command: BaseCommand | None = None,
    at: datetime | None = None,
    exit_code: int | None = None,
    description: str | None = None,
    origin: Origin | None = None,
) -> None:
    """Changes a job's status and sets off all that follows. `command` is the one that asked for it, if any did."""
    state = d.state
    before = job.status
    had_slot = job.has_slot
    semaphores = semaphores_of(state, job) if state.semaphores else ()
    was_finished = before in FINISHED
    was_success = was_finished and counts_as_success(job)
    assert status in TRANSITIONS[before], f"{label(job)} cannot go from {before} to {status}"
    actor = ENGINE if command is None else d.actor
    comment = None if command is None else command.comment
    position = state.position + 1
    id, name = job.id, job.definition
    # A job's life writes four of these or more, so the fields go by position: keywords cost measurably.
    d.record(
        JobStatusChanged(
            position, d.now, actor, d.cause, id, name, status, reason, at, exit_code, description, comment, origin
        )
    )
    d.cause = position
    if state.alerted or state.at_risk:
        resolve(d, f"job:{job.id}")
        end_past_causes(d, job)
    if status in _WATCHED or was_finished:
        _alert_or_watch(d, job)
    if (job.spec.raises or job.spec.triggers) and status is not before:
        fire_for_status(d, job)
    if had_slot and not job.has_slot:
        queue = state.queues[job.spec.queue]
        if queue.queued or queue.returning:
            d.queues[job.spec.queue] = position
    if semaphores:
        wake_lines(d, semaphores)
    if job.schedule is not None and state.alerted:
        end_alert_if_caught_up(d, job.schedule)
    if job.run is not None:
        note_if_idle(d, job)
    touches_outcome = was_finished or status in FINISHED
    if touches_outcome and state.open_dates:
        for each in with_guarded(state, job):
            wake_later_jobs(d, each)
    if job.owner in state.auto_submits:
        d.steps.append(AutoSubmit(position, job.owner, job.key))
    if touches_outcome:
        if not was_finished:
            _ended(d, job)
        if job.run in state.runs:
            _tell_run(d, job, position, was_finished=was_finished, was_success=was_success)


def _alert_or_watch(d: Decision, job: Job) -> None:
    """For a job that is late, has failed, is to run again or has had its outcome changed."""
    status = job.status
    if status is LATE_TO_START or status is LATE_TO_FINISH:
        alert_late(d, job, "is late to start" if status is LATE_TO_START else "is late to finish")
    elif status is FAILED:
        alert_failed(d, job)
    elif status not in FINISHED:
        watch_end(d, job, only_ahead=True)


def _tell_run(d: Decision, job: Job, position: int, *, was_finished: bool, was_success: bool) -> None:
    d.steps.append(Propagate(position, job.id, job.status, revised=was_finished))
    if counts_as_success(job) is not was_success:
        # The failures that this job has made handled, or unhandled again.
        for each in guarded_by(d.state, job):
            if each.handlers_left == int(was_success) and each.status is FAILED:
                d.steps.append(Propagate(position, each.id, FAILED, was_success))


def fire_for_status(d: Decision, job: Job) -> None:
    """Fires what a job's present status sets off."""
    status = job.status
    if status is SCHEDULED and job.due is None:  # It is only passing through, after a restart.
        return
    if status in _WHILE_HELD and is_runaway(d.state, job.origin):
        return
    if job.spec.raises:
        fire_raises(d, job, (None, FINISHED_OK, status) if status is FINISHED_OK or status is FIXED else (status,))
    fire_triggers(d, job, status)


def wait_at(d: Decision, job: Job, gate: Status) -> None:
    """Leaves a job at a gate. That becomes its status, unless it is late."""
    if gate is job.gate:
        return
    if job.status is LATE_TO_START or job.status is gate:
        move_quietly(d, job, gate)
    else:
        set_status(d, job, gate)
    if gate is QUEUED:
        d.dispatch(job.spec.queue)
        if job.spec.priority:
            watch_queue(d, job)


def move_quietly(d: Decision, job: Job, gate: Status) -> None:
    """Moves a job to a gate with no change of status, so nothing is fired."""
    semaphores = semaphores_of(d.state, job)
    d.emit(JobGateChanged, job.id, gate)
    wake_lines(d, semaphores)
    note_if_idle(d, job)
    if job.owner in d.state.auto_submits:
        d.steps.append(AutoSubmit(d.because, job.owner, job.key))


def new_attempt(
    d: Decision,
    job: Job,
    origin: Origin,
    due: datetime | None,
    *,
    command: BaseCommand | None = None,
    succeeded: tuple[str, ...] = (),
) -> None:
    """Sends a job back to its first gate. Without a command, it is a retry."""
    retry = command is None
    d.emit(JobRestarted, job.id, attempt=job.attempt + 1, origin=origin, due=due, retry=retry, succeeded=succeeded)
    if job.spec.approval is not None and not retry:
        require_approval(d, job)
    set_status(d, job, SCHEDULED, "retry" if retry else "restart", command=command)
    d.steps.append(Advance(d.because, job.id))


def _ended(d: Decision, job: Job) -> None:
    if job.status is UNKNOWN:
        text = f"the outcome of {alert_label(job)} is unknown; check what it did, then restart it or mark it"
        alert(d, "outcome_unknown", f"job:{job.id}", text, about=about_job(job))
    if job.spec.notify and not is_not_needed(job):
        for recipient in recipients_of(job.spec):
            notify(d, [recipient.target], subject_of(job), report_of(job), output=output_tails(job, recipient.output))
    parent = None if job.parent is None else d.state.jobs.get(job.parent)
    if parent is not None and parent.child == job.id:
        d.emit(
            ChildEnded,
            parent.id,
            child=job.id,
            error=None if counts_as_success(job) else f"{label(job)} ended {job.status}",
        )
        d.steps.append(Advance(d.because, parent.id))
