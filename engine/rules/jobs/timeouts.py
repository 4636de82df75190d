"""A job's `timeout`, which ends the attempt as a kill does, except that the failure can be handled and retried.

The clean-up after a kill or a timeout gets the same time again, and then its own timeout acts as a second kill.
"""

from latchlog.engine.model.entries import DeadlinePostponed, JobTimedOut, TimerFired
from latchlog.engine.model.records import Job
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.actions import kill
from latchlog.projections.phases import is_cleaning_up


def timeout_reached(d: Decision, job: Job, timer: TimerFired) -> None:
    if job.agent is not None and d.state.agents[job.agent].awaited:
        d.emit(DeadlinePostponed, job.id, timer.kind, timer.due)
    else:
        _time_out(d, job)


def judge_postponed_timeout(d: Decision, job: Job) -> None:
    """Call it once the job's agent has told all it can. Work that was finished by then is not failed and done again."""
    if "timeout" in job.overdue:
        _time_out(d, job)


def _time_out(d: Decision, job: Job) -> None:
    if not job.killed or is_cleaning_up(job):
        kill(d, job, JobTimedOut)
