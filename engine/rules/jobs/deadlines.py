"""The deadlines of an active job. Those of a job on an agent wait until the agent has reported what happened."""

from datetime import datetime

from latchlog.engine.model.entries import DeadlinePostponed, JobOverran, TimerFired
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import (
    EXCEEDED_MAX_RUNTIME,
    LATE_TO_FINISH,
    RUNNING,
    START_ATTEMPTED,
    STILL_ATTEMPTING_START,
)
from latchlog.engine.rules.alerting.alerts import alert
from latchlog.engine.rules.alerting.job_alerts import about_job, alert_late, alert_unfinished
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.firing.triggers import fire_triggers
from latchlog.engine.rules.jobs.lifecycle import set_status


def deadline_reached(d: Decision, job: Job, timer: TimerFired) -> None:
    if job.agent is not None and d.state.agents[job.agent].awaited:
        d.emit(DeadlinePostponed, job.id, timer.kind, timer.due)
    else:
        _miss_deadline(d, job, timer.kind)


def judge_overdue(d: Decision, job: Job, at: datetime) -> None:
    """Applies the postponed deadlines that the job missed, now that it is known to have gone on until `at`."""
    for kind, due in job.overdue.items():
        if due < at:
            _miss_deadline(d, job, kind)


def _miss_deadline(d: Decision, job: Job, kind: str) -> None:
    """Acts on a missed deadline, only once however often it is judged."""
    if kind == "start_unconfirmed" and job.status is START_ATTEMPTED:
        set_status(d, job, STILL_ATTEMPTING_START)
        if job.id in d.state.unassigned.get(job.spec.agent or "", ()):
            text = f"{alert_label(job)} waits for the agent {job.spec.agent}, which is held or not connected"
            remedy = "release or start the agent, or kill the job"
            alert(d, "no_agent", f"job:{job.id}", f"{text}; {remedy}", about=about_job(job))
    elif kind == "late_to_finish" and job.status is RUNNING:
        set_status(d, job, LATE_TO_FINISH)
    elif kind == "end_due":
        alert_unfinished(d, job)
    elif kind == "max_run_time" and not job.overran:
        d.cause = d.emit(JobOverran, job.id).position
        alert_late(d, job, "has run past its max_run_time")
        fire_triggers(d, job, EXCEEDED_MAX_RUNTIME)
