"""What a job's predecessors mean for it: go, wait, or not needed."""

from typing import Literal

from latchlog.engine.model.definitions import Outcome
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import FAILED
from latchlog.projections.outcomes import is_handled, is_not_needed, went_well
from latchlog.projections.state import State

Verdict = Literal["go", "wait", "not_needed"]


def is_met(predecessor: Job, outcome: Outcome) -> bool:
    return (outcome != "failed" and went_well(predecessor)) or (outcome != "ok" and predecessor.status is FAILED)


def rules_out(predecessor: Job, outcome: Outcome) -> bool:
    """Whether this one predecessor makes its dependant a branch not taken."""
    if outcome == "failed":
        return went_well(predecessor) or is_not_needed(predecessor)
    return outcome == "ok" and is_handled(predecessor)


def verdict_on(state: State, job: Job) -> Verdict:
    if job.orphaned_handler:
        return "not_needed"
    needed = waiting = False
    for dependency in job.after:
        predecessor = state.jobs[dependency.job]
        if rules_out(predecessor, dependency.outcome):
            return "not_needed"
        if not is_not_needed(predecessor):
            needed = True
            waiting = waiting or not is_met(predecessor, dependency.outcome)
    if job.after and not needed:
        return "not_needed"
    return "wait" if waiting else "go"
