"""What a job's predecessors mean for it: go, wait, or not needed."""

from typing import Literal

from latchlog.engine.model.definitions import Outcome
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import FAILED
from latchlog.engine.rules.lifecycle import is_not_needed, went_well
from latchlog.projections.state import State

Verdict = Literal["go", "wait", "not_needed"]


def handlers_of(state: State, run: Run, job: Job) -> list[Job]:
    return [state.jobs[each.job] for each in run.dependants.get(job.id, ()) if each.outcome == "failed"]


def is_handled(state: State, run: Run, job: Job) -> bool:
    if job.status is not FAILED:
        return False
    handlers = handlers_of(state, run, job)
    return bool(handlers) and all(map(went_well, handlers))


def is_met(predecessor: Job, outcome: Outcome) -> bool:
    return (outcome != "failed" and went_well(predecessor)) or (outcome != "ok" and predecessor.status is FAILED)


def rules_out(predecessor: Job, outcome: Outcome, *, handled: bool) -> bool:
    """Whether this one predecessor makes its dependant a branch not taken."""
    if outcome == "failed":
        return went_well(predecessor) or is_not_needed(predecessor)
    return outcome == "ok" and handled


def verdict_on(state: State, run: Run, job: Job) -> Verdict:
    if job.orphaned_handler:
        return "not_needed"
    needed = waiting = False
    for dependency in job.after:
        predecessor = state.jobs[dependency.job]
        if rules_out(predecessor, dependency.outcome, handled=is_handled(state, run, predecessor)):
            return "not_needed"
        if not is_not_needed(predecessor):
            needed = True
            waiting = waiting or not is_met(predecessor, dependency.outcome)
    if job.after and not needed:
        return "not_needed"
    return "wait" if waiting else "go"
