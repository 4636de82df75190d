"""Who asked for a job that needs approval, and who has given it."""

from latchlog.engine.model import entries as e
from latchlog.engine.model.records import GivenApproval, Job
from latchlog.projections.folds import fold
from latchlog.projections.jobs import touched
from latchlog.projections.state import State


def approvals_lacking(job: Job) -> int:
    approval = job.spec.approval
    return 0 if approval is None else max(0, approval.count - len(job.approvals))


@fold(e.ApprovalRequired)
def _required(state: State, entry: e.ApprovalRequired) -> None:
    job = touched(state, entry)
    job.requesters = tuple(dict.fromkeys(job.requesters + entry.requesters))
    job.approvals = ()


@fold(e.JobApproved)
def _approved(state: State, entry: e.JobApproved) -> None:
    touched(state, entry).approvals += (GivenApproval(entry.actor, entry.time, entry.comment),)
