"""Keeping a run in order when a job joins it, or a job that others have gone by runs again."""

from collections.abc import Iterator

from latchlog.engine.model.definitions import Outcome
from latchlog.engine.model.entries import PredecessorsAdded
from latchlog.engine.model.records import Dependency, Job, Run
from latchlog.engine.model.statuses import DEPENDENCY_WAIT, NOT_STARTED
from latchlog.engine.model.steps import Advance, Propagate
from latchlog.engine.rules.blocking.dependencies import has_passed_dependency_gate
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.approvals import require_approval
from latchlog.engine.rules.jobs.lifecycle import wait_at
from latchlog.engine.rules.parameters import reset_parameters


def send_back(d: Decision, job: Job) -> None:
    """Has a job that is past its dependency gate, but has not begun, wait for its predecessors again."""
    if job.status not in NOT_STARTED or job.retries:
        return
    if job.approvals:  # What was approved is about to change.
        require_approval(d, job)
    if job.spec.approval is not None:
        reset_parameters(d, job)
    if has_passed_dependency_gate(job):
        cause = d.cause
        wait_at(d, job, DEPENDENCY_WAIT)
        d.steps.append(Advance(d.because, job.id))
        d.cause = cause


def make_successors_wait(d: Decision, run: Run, name: str, ids: list[int]) -> None:
    """Has all that comes after `name` in the run wait for these new jobs of that name too."""
    for id, outcome in dict.fromkeys(_successors(run, name)):
        d.emit(PredecessorsAdded, id, after=tuple(Dependency(each, outcome) for each in ids))
        send_back(d, d.state.jobs[id])
    # A successor that was skipped because no predecessor was needed now has one that is.
    d.steps.append(Propagate(d.because, ids[0], d.state.jobs[ids[0]].status, revised=True))


def _successors(run: Run, name: str) -> Iterator[tuple[int, Outcome]]:
    """The jobs that come after a name, looking through those that were not built.

    A handler is left out: it would be skipped as soon as any one of the jobs succeeded.
    """
    names, seen = [name], {name}
    for earlier in names:
        for later, member in run.spec.jobs.items():
            for edge in member.after:
                if edge.job != earlier or edge.outcome == "failed":
                    continue
                yield from ((id, edge.outcome) for id in run.members.get(later, ()))
                if later not in run.members and later not in seen:
                    seen.add(later)
                    names.append(later)
