"""What time itself decides: timers, jumps of the clock, and the engine's starts and pauses."""

from datetime import timedelta

from latchlog.engine.model.commands import PauseEngine, ResumeEngine
from latchlog.engine.model.entries import (
    ClockJumped,
    EnginePaused,
    EngineRecovered,
    EngineResumed,
    LogRestored,
    TimerFired,
    TimersShifted,
)
from latchlog.engine.model.naming import MOST_NAMED, first_few, label
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import ACTIVE, LATE_TO_START, NOT_STARTED
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.alerting.alerts import alert, announce_untold, resolve
from latchlog.engine.rules.alerting.expected_events import check_expected, plan_all_expected
from latchlog.engine.rules.alerting.risks import check_risk, run_overdue
from latchlog.engine.rules.blocking.starvation import check_queue, check_starvation
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.lifecycle import expire
from latchlog.engine.rules.events.waits import retry_auto_submits
from latchlog.engine.rules.jobs.actions import abandon, change_job_hold
from latchlog.engine.rules.jobs.deadlines import deadline_reached
from latchlog.engine.rules.jobs.gates import miss_latest_start
from latchlog.engine.rules.jobs.lifecycle import set_status
from latchlog.engine.rules.jobs.queues import change_queue_hold, dispatch_all, reconsider_waiting
from latchlog.engine.rules.jobs.sliced_reruns import job_of_deferred_rerun
from latchlog.engine.rules.jobs.timeouts import timeout_reached
from latchlog.engine.rules.runs.workflows import change_run_hold
from latchlog.engine.rules.scheduling.auto_submit import RETRY_TIMER, check_stall
from latchlog.engine.rules.scheduling.backfills import advance_backfill
from latchlog.engine.rules.scheduling.schedules import change_mode, fire_due, pass_over_lost_times, plan
from latchlog.projections.alerts import CLOCK_LEAP
from latchlog.projections.approvals import approvals_lacking
from latchlog.projections.state import State

LEAP = timedelta(days=1)


def timer_fired(d: Decision, report: TimerFired) -> None:
    state = d.state
    kind = report.kind
    subject = report.subject
    if not state.timers.is_set(kind, subject):
        return
    occurrence = state.occurrences[int(subject)] if kind == "expiry" else None
    d.admit(report)
    if occurrence is not None:
        if not state.expiry_suspended:
            expire(d, occurrence, report.due)
    elif kind == "due":
        d.steps.append(Advance(d.because, int(subject)))
    elif kind == "schedule":
        fire_due(d, subject)
    elif kind == "backfill":
        advance_backfill(d, subject)
    elif kind == "hold":
        _end_hold(d, report)
    elif kind == "queue_window":
        d.dispatch(subject)
    elif kind == RETRY_TIMER:
        retry_auto_submits(d, subject)
    elif kind == "announce":
        announce_untold(d, subject)
    elif kind == "event_expected":
        check_expected(d, subject, report.due)
    elif kind == "risk":
        if watched := state.waiter(int(subject)):
            check_risk(d, watched)
    elif kind == "end_due" and (run := state.runs.get(int(subject))):
        run_overdue(d, run)
    elif kind == "stall":
        check_stall(d, subject)
    elif kind == "starvation":
        check_starvation(d, state.jobs[int(subject)])
    elif kind == "queue_starvation":
        check_queue(d, subject)
    else:
        _deadline_passed(d, state.jobs[int(subject)], report)


def clock_jumped(d: Decision, report: ClockJumped) -> None:
    d.admit(report)
    state = d.state
    d.emit(TimersShifted, report.seconds)
    if report.seconds > LEAP.total_seconds():
        days = report.seconds / LEAP.total_seconds()
        text = f"the clock jumped {days:,.1f} days ahead; no event expires until this alert is acknowledged"
        alert(d, CLOCK_LEAP, "clock", text)
    if report.seconds >= 0:
        return
    for name, schedule in state.schedules.items():
        if schedule.next is None or schedule.next > d.now:
            plan(d, name)
    plan_all_expected(d)
    reconsider_waiting(d)


def recovered(d: Decision, report: EngineRecovered) -> None:
    d.admit(report)
    reconsider_waiting(d)


def restored(d: Decision, report: LogRestored) -> None:
    """Abandons the active jobs and the schedules' times since the backup: both went on in a history that is lost."""
    d.admit(report)
    cause = d.cause
    warning = waiting_jobs_warning(d.state)
    for job in [job for job in d.state.jobs.values() if job.status in ACTIVE]:
        abandon(d, job, "the log was restored", "outcome_lost")
        d.cause = cause
    for name in d.state.schedules:
        pass_over_lost_times(d, name)
        d.cause = cause
    # The backup may hold the alert of an earlier restore, which names other jobs.
    resolve(d, "engine", "restored")
    text = "the log was restored from a backup; check what ran since then, and resume"
    alert(d, "restored", "engine", f"{text}. {warning}" if warning else text)


def waiting_jobs_warning(state: State) -> str | None:
    """Tells which jobs of a log that has just been restored may run a second time, and how to prevent that."""
    waiting = sorted((job for job in state.jobs.values() if job.status in NOT_STARTED), key=lambda job: job.id)
    doubts = []
    if waiting:
        doubts.append(f"These jobs were waiting at the backup, and may have run since: {_names(state, waiting)}")
    if (job := job_of_deferred_rerun(state)) is not None:
        rerun = f"A rerun of {job.workflow} for {job.date}"
        doubts.append(f"{rerun} was half made at the backup, so its jobs will wait again and may have run since")
    advice = "Before you resume, end each one that did with `latchlog job skip ID`, or it will run again"
    if any(approvals_lacking(job) for job in waiting):
        advice += ". One that lacks an approval can't be skipped: use `latchlog job cancel ID`"
    return ". ".join([*doubts, advice]) if doubts else None


def _names(state: State, waiting: list[Job]) -> str:
    names = first_few([label(job) for job in waiting])
    if len(waiting) > MOST_NAMED:
        backup_end = max(state.ended_incarnations) - 1
        statuses = " ".join(sorted({f"--status {job.status}" for job in waiting}))
        names += f" (`latchlog jobs --at {backup_end} {statuses}` lists them all)"
    return names


def pause(d: Decision, command: PauseEngine) -> None:
    d.accept(command)
    if not d.state.paused:
        d.act(EnginePaused)


def resume(d: Decision, command: ResumeEngine) -> None:
    d.accept(command)
    if d.state.paused:
        cause = d.act(EngineResumed).position
        resolve(d, "engine", "restored")
        for name in d.state.schedules:
            d.cause = cause
            fire_due(d, name, starting=True)
        dispatch_all(d)


def _end_hold(d: Decision, timer: TimerFired) -> None:
    state = d.state
    kind, _, name = timer.subject.partition(":")
    if kind == "job":
        change_job_hold(d, state.jobs[int(name)], held=False)
    elif kind == "run":
        change_run_hold(d, state.runs[int(name)], held=False)
    elif kind == "queue":
        change_queue_hold(d, name, held=False)
    else:
        change_mode(d, name, held=False, suspended=state.schedules[name].suspended, until=None, as_of=timer.due)


def _deadline_passed(d: Decision, job: Job, timer: TimerFired) -> None:
    if timer.kind == "late_to_start":
        set_status(d, job, LATE_TO_START)
    elif timer.kind == "latest_start":
        miss_latest_start(d, job)
    elif timer.kind == "timeout":
        timeout_reached(d, job, timer)
    else:
        deadline_reached(d, job, timer)
