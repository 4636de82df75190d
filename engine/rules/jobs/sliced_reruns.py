"""Reruns that are made in slices, and keeping them from being seen half made.

A large closed run's jobs are brought back by a `Reopen` step, which ends by carrying out the command that needs them.
The jobs downstream of a restart then get a `Rerun` step each. Both kinds go before all other steps, so no consequence
can overtake them. An input between two slices could, so an apply, or a command on that workflow, has the rest of the
rerun made first, and is checked against the whole of it. The commit loop answers the command itself only then.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile
from typing import cast

from msgspec.structs import replace

from latchlog.engine.model.commands import (
    BackfillSchedule,
    Command,
    JobAction,
    MarkJobFailed,
    RescheduleJob,
    RestartJob,
    ReviewJob,
    SubmitJob,
    TriggerSchedule,
    WorkflowAction,
)
from latchlog.engine.model.entries import ENGINE
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.steps import Reopen, Rerun, Step
from latchlog.engine.model.stored import StoredStep, load_step
from latchlog.engine.rules.alerting.alerts import alert
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs import reopening
from latchlog.engine.rules.jobs.actions import act_on_job
from latchlog.engine.rules.jobs.restarts import is_still_to_rerun, rerun
from latchlog.engine.rules.lookup import jobs_by_id, run_by_id, target_job
from latchlog.projections.state import State

_REOPENING = (RestartJob, RescheduleJob, MarkJobFailed, ReviewJob)


def needs_whole_rerun(d: Decision, command: Command) -> bool:
    """Whether a rerun is under way, and the command acts on its workflow or could begin another.

    To finish a rerun at once holds everyone up, so other commands are spared that."""
    if not isinstance(command, JobAction | WorkflowAction | SubmitJob | TriggerSchedule | BackfillSchedule):
        return False
    rerun_job = _job_being_rerun(d)
    if rerun_job is None:
        return False
    if isinstance(command, WorkflowAction | SubmitJob):
        return command.workflow in (rerun_job.workflow, "")  # A blank one is the firing job's.
    if isinstance(command, TriggerSchedule | BackfillSchedule):
        schedule = d.state.definitions.schedules.get(command.schedule)
        return schedule is not None and schedule.build == rerun_job.workflow
    try:
        job = target_job(d, command)
    except Refused:  # The rest of the rerun may change what a name means.
        return True
    may_begin_another = job.run is not None and d.source is None and isinstance(command, _REOPENING)
    return job.workflow == rerun_job.workflow or may_begin_another


def _job_being_rerun(d: Decision) -> Job | None:
    """The job of the next step, if that is part of a rerun."""
    if d.ahead:
        step = d.ahead[0]
        return d.state.jobs.get(step.job) if isinstance(step, Reopen | Rerun) else None
    return job_of_deferred_rerun(d.state)


def job_of_deferred_rerun(state: State) -> Job | None:
    """One of the jobs of the rerun that the backlog begins with, if any. The step may be large, so it isn't loaded."""
    if state.backlog and is_part_of_rerun(step := state.backlog[0]):
        return state.jobs.get(step.job or 0)
    return None


def is_part_of_rerun(step: StoredStep) -> bool:
    return step.step in ("reopen", "rerun")


def count_reruns(backlog: Iterable[StoredStep]) -> int:
    """How many of the first steps in the backlog belong to a rerun."""
    return sum(1 for _ in takewhile(is_part_of_rerun, backlog))


def go_on_reopening(d: Decision, step: Reopen) -> None:
    """Brings back a slice of the jobs or, when none is left, carries out the command."""
    if not _is_still_to_reopen(d.state, step):
        return
    if step.jobs:
        _recall_all(d, step.jobs[: reopening.RECALLS_PER_SLICE])
        d.ahead.appendleft(replace(step, jobs=step.jobs[reopening.RECALLS_PER_SLICE :]))
    else:
        _resume_command(d, step)


def _recall_all(d: Decision, ids: Sequence[int]) -> None:
    for job in jobs_by_id(d, ids):
        reopening.recall(d, job)


def _resume_command(d: Decision, step: Reopen) -> None:
    d.actor = step.actor
    try:
        act_on_job(d, cast(JobAction, step.command))
    except Refused as refusal:  # Only a what-if can come to this, since it has other definitions.
        alert(d, "command_refused", f"job:{step.job}", f"{step.command.type} from {step.actor} was refused: {refusal}")
    d.actor = ENGINE


def records_to_reopen(d: Decision) -> dict[int, Job | Run]:
    """The closed run that is being brought back, if any, and those of its jobs that are not back yet."""
    step = next(_next_steps(d), None)
    if not isinstance(step, Reopen) or not _is_still_to_reopen(d.state, step):
        return {}
    run = run_by_id(d, d.state.jobs[step.job].run or 0)
    jobs = jobs_by_id(d, [id for id in run.jobs if id not in d.state.jobs])
    return {run.id: run, **{job.id: job for job in jobs}}


def make_rest_of_rerun(d: Decision) -> None:
    """For a fired command, before which no input can come. The steps stay in line, and will find nothing to do."""
    actor, source, cause = d.actor, d.source, d.cause
    d.source = None
    first = next(_next_steps(d), None)
    if isinstance(first, Reopen) and _is_still_to_reopen(d.state, first):
        d.cause = first.cause
        _recall_all(d, first.jobs)
        _resume_command(d, first)
    left = []
    for step in _next_steps(d):
        if not isinstance(step, Rerun) or not is_still_to_rerun(d.state, step):
            break
        left.append(step)
    for step in left:
        d.cause = step.cause
        rerun(d, step)
    d.actor, d.source, d.cause = actor, source, cause


def _next_steps(d: Decision) -> Iterator[Step]:
    """The steps in the order that they will be taken, as far as a rerun can reach."""
    return chain(d.ahead, map(load_step, takewhile(is_part_of_rerun, d.state.backlog)))


def _is_still_to_reopen(state: State, step: Reopen) -> bool:
    """False once a fired command has had the step's work done ahead of its turn."""
    job = state.jobs.get(step.job)
    return job is not None and (job.attempt, job.status) == (step.attempt, step.status) and job.run not in state.runs
