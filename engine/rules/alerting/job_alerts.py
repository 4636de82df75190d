"""The alerts that count a definition's failed jobs, and its late ones, and the timers that find those."""

from datetime import datetime, timedelta

from latchlog.engine.model.entries import TimerSet
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import FAILED, FINISHED, LATE_TO_FINISH, LATE_TO_START, NOT_STARTED, QUEUED
from latchlog.engine.rules.alerting.counted_alerts import add_cause, end_cause
from latchlog.engine.rules.alerting.estimates import due_of
from latchlog.engine.rules.alerting.job_report import cause_of_failure
from latchlog.engine.rules.decision import Decision

JOB_FAILED = "job_failed"
LATE = "late"
AT_RISK = "at_risk"
STARVED = "starved"

JOBS_A_SECOND = 100


def about_job(job: Job) -> str:
    return f"jobs.{job.definition}"


def alert_failed(d: Decision, job: Job) -> None:
    """Counts a job that failed for good. In an open run, a handler or `run_blocked` covers it instead."""
    if job.run in d.state.runs:
        _look_again(d, job)
        return
    text = f"{_dated_label(job)} failed: {cause_of_failure(job)}"
    add_cause(d, JOB_FAILED, about_job(job), f"job:{job.id}", text)


def alert_late(d: Decision, job: Job, how: str) -> None:
    add_cause(d, LATE, about_job(job), f"job:{job.id}", f"{_dated_label(job)} {how}")


def alert_unfinished(d: Decision, job: Job) -> None:
    """Counts a job that has not finished when it should have."""
    how = "has not started, and should have finished" if job.status in NOT_STARTED else "should have finished"
    end_cause(d, AT_RISK, about_job(job), f"job:{job.id}")
    alert_late(d, job, f"{how} by now")


def end_past_causes(d: Decision, job: Job) -> None:
    """Takes a job whose status has changed out of the alerts that no longer apply to it."""
    about, cause = about_job(job), f"job:{job.id}"
    if about in d.state.alerted:
        if job.status is not FAILED:
            end_cause(d, JOB_FAILED, about, cause)
        if job.status in FINISHED:
            end_cause(d, AT_RISK, about, cause)
        if job.gate is not QUEUED:
            end_cause(d, STARVED, about, cause)
        if not _is_late(d, job):
            end_cause(d, LATE, about, cause)
    if d.state.at_risk and job.status in FINISHED:
        _look_again(d, job)


def watch_end(d: Decision, job: Job, *, only_ahead: bool = False) -> None:
    """Sets the timers for a job that is new or has work to do again, which run whether or not it has started."""
    state = d.state
    run = state.runs.get(job.run or 0)
    run_due = None if run is None or state.timers.is_set("end_due", run.id) else due_of(state, run)
    # A run that is built late is late, but not again for each job that joins it or is restarted.
    if run and run_due and (run_due > d.now or (len(run.jobs) == 1 and not only_ahead)):
        d.emit(TimerSet, "end_due", str(run.id), due=run_due)
    if ends := [end for end in _ends_due(d, job) if end > d.now or not only_ahead]:
        d.emit(TimerSet, "end_due", str(job.id), due=min(ends))
    _look_again(d, job, start=bool(job.spec.due or (run and run.spec.due)))


def time_to_look_again(d: Decision, watched: Job | Run) -> datetime:
    """An estimate walks the whole run, so a large run's changes share one."""
    return d.now + timedelta(seconds=len(watched.jobs) // JOBS_A_SECOND if isinstance(watched, Run) else 0)


def _look_again(d: Decision, job: Job, *, start: bool = False) -> None:
    """Brings forward the `risk` timer that covers the job. With `start`, sets one if there is none."""
    watched = d.state.runs.get(job.run or 0) or job
    planned = d.state.timers.due("risk", watched.id)
    soon = time_to_look_again(d, watched)
    if start if planned is None else planned > soon:
        d.emit(TimerSet, "risk", str(watched.id), due=soon)


def _ends_due(d: Decision, job: Job) -> list[datetime]:
    return [end for end in (job.late_at, due_of(d.state, job)) if end is not None]


def _is_late(d: Decision, job: Job) -> bool:
    if job.status in FINISHED:
        return False
    is_past_end = any(end <= d.now for end in _ends_due(d, job))
    return job.status in (LATE_TO_START, LATE_TO_FINISH) or job.overran or is_past_end


def _dated_label(job: Job) -> str:
    return f"{alert_label(job)} for {job.date}"
