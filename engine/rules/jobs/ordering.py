"""Keeping a run in order when a job joins it, or a job that others have gone by runs again."""

from collections.abc import Iterator

from latchlog.engine.model.definitions import Outcome
from latchlog.engine.model.entries import PredecessorsAdded
from latchlog.engine.model.records import Dependency, Job, Run
from latchlog.engine.model.statuses import DEPENDENCY_WAIT, FINISHED, NOT_STARTED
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


def hand_on_predecessors(d: Decision, job: Job) -> None:
    """Has what follows a job that is being skipped wait for its unfinished predecessors, so as not to overtake them."""
    jobs = d.state.jobs
    run = d.state.runs.get(job.run or 0)
    if run is None:
        return
    unfinished = [edge for edge in job.after if jobs[edge.job].status not in FINISHED]
    for dependant in list(run.dependants.get(job.id, ())):
        successor = jobs[dependant.job]
        if dependant.outcome == "failed" or successor.status not in NOT_STARTED:
            continue
        known = {edge.job for edge in successor.after}
        inherited = tuple(
            Dependency(edge.job, "ok" if edge.outcome == dependant.outcome == "ok" else "any")
            for edge in unfinished
            if edge.job not in known
        )
        if inherited:
            d.emit(PredecessorsAdded, successor.id, after=inherited)


def _successors(run: Run, name: str) -> Iterator[tuple[int, Outcome]]:
    """The jobs that come after a name, looking through those that were not built or were skipped ahead of time.

    A handler is left out: it would be skipped as soon as any one of the jobs succeeded.
    """
    dependants = run.dependants.get(run.members[name][0], ())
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
    yield from ((edge.job, edge.outcome) for edge in dependants if edge.outcome != "failed")
