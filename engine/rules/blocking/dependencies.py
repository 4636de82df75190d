"""What a job's predecessors mean for it: whether each is met, and whether its branch is taken at all."""

from latchlog.engine.model.definitions import Outcome
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import APPROVAL_WAIT, EVENT_WAIT, FAILED, QUEUED
from latchlog.projections.outcomes import counts_as_success, is_handled, is_not_needed
from latchlog.projections.state import State


def is_met(predecessor: Job, outcome: Outcome) -> bool:
    return (outcome != "failed" and counts_as_success(predecessor)) or (
        outcome != "ok" and predecessor.status is FAILED
    )


def rules_out(predecessor: Job, outcome: Outcome) -> bool:
    """Whether this one predecessor makes its dependant a branch not taken."""
    if outcome == "failed":
        return counts_as_success(predecessor) or is_not_needed(predecessor)
    return outcome == "ok" and is_handled(predecessor)


def is_ruled_out(state: State, job: Job) -> bool:
    """Whether the job is on a branch not taken: one predecessor rules it out, or none of them was needed."""
    if job.orphaned_handler:
        return True
    needed = not job.after
    for dependency in job.after:
        predecessor = state.jobs[dependency.job]
        if rules_out(predecessor, dependency.outcome):
            return True
        needed = needed or not is_not_needed(predecessor)
    return not needed


def has_passed_dependency_gate(job: Job) -> bool:
    """Whether its predecessors no longer count. Until it has begun, `send_back` can undo that."""
    return job.gate is EVENT_WAIT or job.gate is QUEUED or job.gate is APPROVAL_WAIT or job.retries > 0
