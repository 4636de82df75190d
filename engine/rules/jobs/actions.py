"""What operators and triggers can do to a job."""

from datetime import datetime, timedelta

from latchlog.engine.model.commands import JobAction, RescheduleJob, RestartJob, SetJobPriority, StartJob, WaiveWait
from latchlog.engine.model.definitions import Wait
from latchlog.engine.model.entries import (
    JobHoldChanged,
    JobKillRequested,
    JobPriorityChanged,
    JobTimedOut,
    PhaseStatusChanged,
    TaskEnded,
    WaitWaived,
)
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import label
from latchlog.engine.model.quoting import quoted
from latchlog.engine.model.records import Job, Rescheduled, Run
from latchlog.engine.model.statuses import (
    ACTIVE,
    APPLIES_TO,
    CANCELLED,
    FAILED,
    FINISHED,
    FINISHED_OK,
    FIXED,
    MISSED_LATEST_START,
    NOT_STARTED,
    SCHEDULED,
    SKIPPED,
    UNDER_REVIEW,
    UNKNOWN,
    allowed_actions,
)
from latchlog.engine.model.steps import Advance, AutoSubmit
from latchlog.engine.rules.blocking.semaphores import refuse_without_room, wake_lines
from latchlog.engine.rules.blocking.starvation import watch_queue
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.waits import check_conditions, take_available
from latchlog.engine.rules.firing.loops import origin_on_release
from latchlog.engine.rules.jobs.approvals import approve, check_approval
from latchlog.engine.rules.jobs.fan_out import items_for
from latchlog.engine.rules.jobs.gates import advance, end_unstarted, start, takes_an_item
from latchlog.engine.rules.jobs.lifecycle import set_status
from latchlog.engine.rules.jobs.ordering import hand_on_predecessors
from latchlog.engine.rules.jobs.reopening import members_to_reopen, put_off_if_large, recall, reopen, review
from latchlog.engine.rules.jobs.restarts import restart, updates_a_waiting_job
from latchlog.engine.rules.jobs.tasks import stop_tasks
from latchlog.engine.rules.lookup import end_of_hold, run_by_id, target_job
from latchlog.projections.approvals import actions_ruled_out
from latchlog.projections.clock_changes import is_delayed
from latchlog.projections.phases import is_cleaning_up, live_tasks
from latchlog.projections.waiters import lacking, needs_of

LONGEST_DELAY = timedelta(days=366)
_MARKS = {
    "cancel": (CANCELLED, "cancelled"),
    "skip": (SKIPPED, "skipped"),
    "mark_ok": (FINISHED_OK, "marked"),
    "mark_failed": (FAILED, "marked"),
    "review": (UNDER_REVIEW, "marked"),
    "fix": (FIXED, "marked"),
}


def act_on_job(d: Decision, command: JobAction) -> None:
    job = checked_target(d, command)
    if isinstance(command, RestartJob):
        _restart(d, job, command)
        return
    if isinstance(command, RescheduleJob):
        _reschedule(d, job, command)
        return
    action = command.action
    until = end_of_hold(d, command)
    spoilt = _run_spoilt_by(d, job, action)
    members = members_to_reopen(d, spoilt) if spoilt else []
    d.accept(command)
    if spoilt:
        if put_off_if_large(d, command, job, members):
            return
        reopen(d, spoilt, members)
    job = recall(d, job)
    if action in _MARKS:
        status, reason = _MARKS[action]
        if job.status in NOT_STARTED:
            if status is SKIPPED:
                hand_on_predecessors(d, job)
            end_unstarted(d, job, status, reason, command)
        else:
            # Marks can answer one another for ever, so each that was fired counts towards the depth.
            origin = d.source.origin if d.source else origin_on_release(d, job.origin)
            set_status(d, job, status, reason, command=command, origin=origin)
            if spoilt:
                review(d, d.state.runs[spoilt.id])
    elif action == "approve":
        approve(d, job, command.comment or "")
        # As a step this could be deferred, and no command applies to a job that is approved but still at that gate.
        advance(d, job)
    elif action == "reject":
        description = f"rejected by {d.actor}: {quoted(command.comment or '')}"
        end_unstarted(d, job, FAILED, "rejected", command, description)
    elif action == "kill":
        kill(d, job)
    elif action == "abandon":
        abandon(d, job, "abandoned", "abandoned", command)
    elif action == "start":
        _start_now(d, job, command)
    elif isinstance(command, SetJobPriority):
        d.act(JobPriorityChanged, job.id, command.priority)
        watch_queue(d, job)
        d.dispatch(job.spec.queue)
        wake_lines(d, d.state.semaphores)
    elif isinstance(command, WaiveWait):
        for wait in _need_to_waive(job, command):
            d.act(WaitWaived, wait.event, job.id)
        d.steps += Advance(d.because, job.id), AutoSubmit(d.because, job.owner, job.key)
    else:
        change_job_hold(d, job, held=action == "hold", until=until)


def _run_spoilt_by(d: Decision, job: Job, action: str) -> Run | None:
    """The job's run, if that has completed and could not have with the job marked so. Its date is then not done."""
    if job.run is None or action not in ("mark_failed", "review") or job.status is _MARKS[action][0]:
        return None
    run = run_by_id(d, job.run)
    return run if run.status == "Completed" else None


def change_job_hold(
    d: Decision, job: Job, *, held: bool, until: datetime | None = None, rescheduled: Rescheduled | None = None
) -> None:
    origin = None if held else origin_on_release(d, job.origin)
    d.act(JobHoldChanged, job.id, held=held, origin=origin, until=until, rescheduled=rescheduled)
    d.steps.append(Advance(d.because, job.id))


def _restart(d: Decision, job: Job, command: RestartJob) -> None:
    if command.hold and command.start:
        raise Refused("invalid", "a job can't be both held and started; restart it held, and start it later")
    if not restart(d, job, command):
        return
    job = d.state.jobs[job.id]
    if command.hold:
        change_job_hold(d, job, held=True)
    if job.gate is SCHEDULED and job.status is not SCHEDULED:  # It has stepped back to take an edit.
        advance(d, job)
    if command.start and _may_start(d, job):
        _start_now(d, job, command)


def _may_start(d: Decision, job: Job) -> bool:
    try:
        _check(d, job, StartJob(job.id))
    except Refused:
        return False
    return True


def _new_time(d: Decision, job: Job, command: RescheduleJob) -> datetime:
    shortest = -LONGEST_DELAY if command.since == "due" else timedelta(0)
    if not shortest <= command.delay <= LONGEST_DELAY:
        raise Refused("invalid", f"the delay must be from {shortest.days} to {LONGEST_DELAY.days} days")
    if job.status in FINISHED:
        since = {"start": job.started_at, "end": job.ended_at}.get(command.since)
    elif command.since == "due":
        since = max(filter(None, (job.held_until, job.due, d.now)))
    else:
        since = None
    return (since or d.now) + command.delay


def _reschedule(d: Decision, job: Job, command: RescheduleJob) -> None:
    until = _new_time(d, job, command)
    is_finished = job.status in FINISHED
    if job.status is MISSED_LATEST_START:
        raise Refused("not_allowed", f"{label(job)} missed its latest start, and waits for no time; start it instead")
    again = RestartJob(job.id, comment=command.comment, token_scope=command.token_scope)
    if command.hold:
        if not is_finished:
            raise Refused("not_allowed", f"{label(job)} is yet to run, so either hold it or reschedule it")
        if restart(d, job, again, asked=command, not_before=max(until, d.now)):
            change_job_hold(d, d.state.jobs[job.id], held=True)
        return
    if is_finished:
        if not restart(d, job, again, asked=command):
            return
    elif job.gate is SCHEDULED and job.due is not None and job.due > until:
        raise Refused("not_allowed", f"{label(job)} is not due until later than that; start it to run it sooner")
    elif _is_held_beyond(job, until) and not command.release:
        raise Refused("not_allowed", f"{label(job)} is held for longer than that; to end the hold too, add `release`")
    else:
        d.accept(command)
    job = d.state.jobs[job.id]
    if until > d.now:
        moves_a_time_of_day = command.since == "due" and _waits_for_a_time_of_day(job)
        change_job_hold(d, job, held=True, until=until, rescheduled="time_of_day" if moves_a_time_of_day else "span")
    elif not is_finished:
        change_job_hold(d, job, held=False)


def _is_held_beyond(job: Job, moment: datetime) -> bool:
    """An earlier reschedule doesn't count as a hold."""
    return job.held and (job.held_until is None or (job.rescheduled is None and job.held_until > moment))


def _waits_for_a_time_of_day(job: Job) -> bool:
    if job.held_until is not None:
        return job.rescheduled != "span"
    return job.due is not None and not is_delayed(job)


def checked_target(d: Decision, command: JobAction) -> Job:
    """The job that an action means, if the action applies to it."""
    job = target_job(d, command)
    _check(d, job, command)
    return job


def kill(d: Decision, job: Job, entry: type[JobKillRequested | JobTimedOut] = JobKillRequested) -> None:
    """Stops all its tasks and the job it is blocked on, and so on down. Each fails once nothing of it is left.

    A second kill ends the clean-up that the first began. Until that has begun, it changes nothing, except that
    a job that timed out is no longer retried.
    """
    is_second = job.killed
    while True:
        if not job.killed or job.timed_out or (is_second and is_cleaning_up(job)):
            d.act(entry, job.id)
            stop_tasks(d, job, "killed")
            d.steps.append(Advance(d.because, job.id))
        if job.child is None:
            return
        job = d.state.jobs[job.child]
        entry = JobKillRequested
        if job.status not in ACTIVE:
            end_unstarted(d, job, CANCELLED, "parent_killed", None)
            return


def _check(d: Decision, job: Job, command: JobAction) -> None:
    action = command.action
    if command.if_attempt not in (None, job.attempt):
        raise Refused("conflict", f"{label(job)} is at attempt {job.attempt}, not {command.if_attempt}")
    if command.if_status not in (None, job.status):
        raise Refused("conflict", f"{label(job)} is {job.status}, not {command.if_status}")
    if job.status not in APPLIES_TO[action] and not updates_a_waiting_job(d, job, command):
        ruled_out = actions_ruled_out(job)
        allowed = ", ".join(each for each in allowed_actions(job.status) if each not in ruled_out).replace("_", "-")
        refusal = f"{label(job)} is {job.status}, so {action.replace('_', '-')} does not apply; allowed: {allowed}"
        raise Refused("not_allowed", refusal)
    check_approval(d, job, command)
    if action == "start" and d.state.paused:
        raise Refused("not_allowed", "the engine is paused and starts no job; resume it first")
    if action == "start" and job.for_each is not None and job.item is None and job.run in d.state.runs:
        try:
            items_for(d.state, d.state.runs[job.run], job.for_each)
        except Refused as cause:
            raise Refused("not_allowed", f"{label(job)} cannot start: {cause}") from None
    if action == "start":
        refuse_without_room(d.state, job)
    if action == "release" and not job.held and (run := d.state.runs.get(job.run or 0)) and run.held:
        raise Refused("not_allowed", f"{label(job)} is held with its run; release the workflow {run.definition}")
    if isinstance(command, WaiveWait):
        _need_to_waive(job, command)


def _need_to_waive(job: Job, command: WaiveWait) -> list[Wait]:
    """The wait that is meant, with the others of its `any`."""
    needs = needs_of(job)
    if not needs:
        raise Refused("not_allowed", f"{label(job)} lacks no event")
    meant = [need for need in needs if command.event in (None, *(wait.event for wait in need))]
    if len(meant) != 1:
        missing = ", ".join(" or ".join(wait.event for wait in need) for need in needs)
        raise Refused("invalid", f"say which wait to waive: {label(job)} lacks {missing}")
    return meant[0]


def _start_now(d: Decision, job: Job, command: JobAction) -> None:
    if job.for_each is not None and job.item is None and not takes_an_item(d, job, start_asked=True):
        return
    error = check_conditions(d, job)
    if error is not None:
        end_unstarted(d, job, FAILED, "initialization", None, error)
        return
    take_available(d, job, starting=True)
    for wait in lacking(job):
        d.act(WaitWaived, wait.event, job.id)
    start(d, job, command)


def abandon(d: Decision, job: Job, error: str, reason: str, command: JobAction | None = None) -> None:
    """Ends an active job as `Unknown`."""
    for phase, name, _ in list(live_tasks(job)):
        d.emit(TaskEnded, job.id, job.attempt, phase.name, task=name, at=d.now, error=error, lost=True)
    if job.phases and job.phases[-1].status == "Running":
        d.emit(PhaseStatusChanged, job.id, job.phases[-1].name, status="Unknown", reason=reason)
    set_status(d, job, UNKNOWN, reason, command=command, description=None if command else error)
