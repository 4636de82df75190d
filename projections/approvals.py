"""Who asked for a job that needs approval, and who has given it."""

from latchlog.engine.model import entries as e
from latchlog.engine.model.records import GivenApproval, Job
from latchlog.engine.model.statuses import APPROVAL_WAIT, MISSED_LATEST_START
from latchlog.projections.folds import fold
from latchlog.projections.jobs import touched
from latchlog.projections.state import State

# The actions that would run a job, or pass it off as done.
NEED_APPROVAL = frozenset({"start", "skip", "mark_ok", "fix"})


def awaits_approval(job: Job) -> bool:
    return (job.gate is APPROVAL_WAIT or job.status is MISSED_LATEST_START) and approvals_lacking(job) > 0


def approvals_lacking(job: Job) -> int:
    approval = job.spec.approval
    return 0 if approval is None else max(0, approval.count - len(job.approvals))


def actions_ruled_out(job: Job) -> set[str]:
    """Those that its status may allow, but the state of its approvals does not."""
    answers = set() if awaits_approval(job) else {"approve", "reject"}
    return answers | NEED_APPROVAL if approvals_lacking(job) else answers


@fold(e.ApprovalRequired)
def _required(state: State, entry: e.ApprovalRequired) -> None:
    job = touched(state, entry)
    job.requesters = tuple(dict.fromkeys(job.requesters + entry.requesters))
    job.approvals = ()
    job.approved_properties = None


@fold(e.JobApproved)
def _approved(state: State, entry: e.JobApproved) -> None:
    job = touched(state, entry)
    job.approvals += (GivenApproval(entry.actor, entry.time, entry.comment),)
    if entry.properties:
        job.approved_properties = entry.properties
