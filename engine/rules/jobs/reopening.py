"""Bringing a finished job, or a closed run with all its jobs, back into memory for a restart or a mark."""

from typing import cast

from msgspec.structs import replace

from latchlog.engine.model.commands import Command, JobAction
from latchlog.engine.model.definitions import JobDefinition
from latchlog.engine.model.entries import JobRecalled, RunReopened
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import label
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.steps import Advance, Propagate, Reopen
from latchlog.engine.model.stored import store_job, store_run
from latchlog.engine.rules.blocking.date_order import wake_later_jobs, wake_later_runs
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.lookup import jobs_by_id
from latchlog.projections.outcomes import is_not_needed
from latchlog.projections.state import State

RECALLS_PER_SLICE = 500


def recall(d: Decision, job: Job) -> Job:
    """Brings a job back into memory, if it has left."""
    if job.id not in d.state.jobs:
        d.emit(JobRecalled, job.id, store_job(job))
    return d.state.jobs[job.id]


def members_to_reopen(d: Decision, run: Run) -> list[Job]:
    """The jobs of a completed run in which one is about to be marked as failed. Its handlers may then be needed."""
    members = jobs_by_id(d, run.jobs)
    for each in filter(is_not_needed, members):
        check_nothing_is_gone(d.state, each, each.spec)
    return members


def put_off_if_large(d: Decision, command: JobAction, job: Job, members: list[Job]) -> bool:
    """Has an accepted command resumed once its closed run's jobs are back, if they take more than a slice."""
    missing = tuple(each.id for each in members if each.id not in d.state.jobs)
    # The next fired command must see the outcome of this one.
    if len(missing) <= RECALLS_PER_SLICE or d.source is not None:
        return False
    by_id = cast(Command, replace(command, job=job.id))
    d.ahead.appendleft(Reopen(d.because, missing, by_id, d.actor, job.id, job.attempt, job.status))
    if job.id not in d.state.jobs:  # In the actor's name, which ties the command to its job in reports.
        d.act(JobRecalled, job.id, store_job(job))
    return True


def reopen(d: Decision, run: Run, members: list[Job]) -> None:
    for each in members:
        recall(d, each)
    d.act(RunReopened, run.id, record=store_run(run))


def review(d: Decision, run: Run) -> None:
    """Has a reopened run look at the outcomes that it holds, since any may have changed while it was closed."""
    if run.gate is not None:
        d.steps.append(Advance(d.because, run.id))
    wake_later_runs(d, run)
    for id in run.jobs:
        job = d.state.jobs[id]
        if job.handlers:
            wake_later_jobs(d, job)
        if id in run.troubled or any(is_not_needed(d.state.jobs[edge.job]) for edge in run.dependants.get(id, ())):
            d.steps.append(Propagate(d.because, id, job.status, revised=True))


def check_nothing_is_gone(state: State, job: Job, spec: JobDefinition) -> None:
    if not spec.wait and not spec.uses and spec.queue in state.queues:
        return
    needed = [wait.event for wait in spec.wait if wait.event not in job.taken and wait.event not in job.excused]
    gone = [f"event {event}" for event in needed if event not in state.events]
    gone += [f"resource {name}" for name in spec.uses if name not in state.definitions.resources]
    if spec.queue not in state.queues:
        gone.append(f"queue {spec.queue}")
    if gone:
        raise Refused("not_allowed", f"{label(job)} needs the {gone[0]}, which is gone; submit a new job")
