"""The alerts that count a definition's failed jobs, and its late ones."""

from datetime import datetime

from latchlog.engine.model.entries import TimerSet
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import FAILED, FINISHED, LATE_TO_FINISH, LATE_TO_START, NOT_STARTED
from latchlog.engine.rules.counted_alerts import add_cause, end_cause
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.job_report import errors_of

JOB_FAILED = "job_failed"
LATE = "late"


def about_job(job: Job) -> str:
    return f"jobs.{job.definition}"


def alert_failed(d: Decision, job: Job) -> None:
    """Counts a job that failed for good. In an open run, a handler or `run_blocked` covers it instead."""
    if job.run in d.state.runs:
        return
    reason = job.reason and job.reason.replace("_", " ")
    details = next(iter(errors_of(job)), None) if job.reason not in ("killed", "marked") else reason
    text = f"{_label(job)} failed: {details or job.description or reason}"
    add_cause(d, JOB_FAILED, about_job(job), f"job:{job.id}", text)


def alert_late(d: Decision, job: Job, how: str) -> None:
    add_cause(d, LATE, about_job(job), f"job:{job.id}", f"{_label(job)} {how}")


def alert_unfinished(d: Decision, job: Job) -> None:
    """Counts a job that has not finished when it should have."""
    how = "has not started, and should have finished" if job.status in NOT_STARTED else "should have finished"
    alert_late(d, job, f"{how} by now")


def end_past_causes(d: Decision, job: Job) -> None:
    """Takes a job whose status has changed out of the alerts that no longer apply to it."""
    if job.status is not FAILED:
        end_cause(d, JOB_FAILED, about_job(job), f"job:{job.id}")
    if not _is_late(job, d.now):
        end_cause(d, LATE, about_job(job), f"job:{job.id}")


def watch_end(d: Decision, job: Job, *, only_ahead: bool = False) -> None:
    """Sets the timer for when a job should have finished, which runs whether or not it has started."""
    if job.late_at is not None and (job.late_at > d.now or not only_ahead):
        d.emit(TimerSet, "end_due", str(job.id), due=job.late_at)


def _is_late(job: Job, now: datetime) -> bool:
    if job.status in FINISHED:
        return False
    is_past_end = job.late_at is not None and job.late_at <= now
    return job.status in (LATE_TO_START, LATE_TO_FINISH) or job.overran or is_past_end


def _label(job: Job) -> str:
    return f"{job.definition} ({job.id}) for {job.date}"
