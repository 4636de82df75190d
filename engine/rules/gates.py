"""A job's way through its gates to its start, and the ways it can end before that."""

from latchlog.engine.model.commands import BaseCommand
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import (
    ACTIVE,
    DEPENDENCY_WAIT,
    EVENT_WAIT,
    FAILED,
    FINISHED_OK,
    HELD,
    QUEUED,
    SKIPPED,
    START_ATTEMPTED,
    Status,
)
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.dependencies import verdict_on
from latchlog.engine.rules.events import clear_taken
from latchlog.engine.rules.lifecycle import NOT_NEEDED, set_status, wait_at
from latchlog.engine.rules.phases import proceed
from latchlog.engine.rules.waits import check_conditions, collect, give_back, yield_to_older


def advance(d: Decision, job: Job) -> None:
    if job.gate is None:
        if job.status in ACTIVE:
            proceed(d, job)
        return
    if job.due is not None:
        return
    run = None if job.run is None else d.state.runs.get(job.run)
    if job.held or (run is not None and run.held):
        wait_at(d, job, HELD)
        return
    # A job passes this gate once: a retry, or a predecessor restarted later, doesn't send it back.
    if run is not None and job.gate is not EVENT_WAIT and job.gate is not QUEUED and not job.retries:
        verdict = "wait" if run.gate is not None else verdict_on(d.state, run, job)
        if verdict == "wait":
            wait_at(d, job, DEPENDENCY_WAIT)
            return
        if verdict == "not_needed":
            give_back(d, job, "skipped")
            set_status(d, job, SKIPPED, NOT_NEEDED)
            return
    if len(job.taken) < len(job.spec.wait) and not _passes_event_gate(d, job):
        return
    wait_at(d, job, QUEUED)


def start(d: Decision, job: Job, command: BaseCommand | None = None) -> None:
    set_status(d, job, START_ATTEMPTED, command=command)
    if job.taken:
        clear_taken(d, job)
    proceed(d, job)


def end_unstarted(
    d: Decision, job: Job, status: Status, reason: str, command: BaseCommand | None, description: str | None = None
) -> None:
    """Skipping a job or marking it OK clears its events as a start would. Any other end gives them back."""
    set_status(d, job, status, reason, command=command, description=description)
    if status is SKIPPED or status is FINISHED_OK:
        clear_taken(d, job)
    else:
        give_back(d, job, status)


def _passes_event_gate(d: Decision, job: Job) -> bool:
    error = check_conditions(d, job)
    if error is not None:
        end_unstarted(d, job, FAILED, "initialization", None, error)
        return False
    if collect(d, job):
        return True
    wait_at(d, job, EVENT_WAIT)
    yield_to_older(d, job)
    return False
