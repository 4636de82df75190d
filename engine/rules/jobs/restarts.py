"""Restarting a job, alone or with all that follows it in its run.

`plan_restart` makes every check and writes nothing, so it also serves the preview. `restart` then carries the plan out.
A closed run has left memory with its jobs. They are all brought back first, and it goes on as any open run does.

Each job downstream is restarted by a step of its own, so a long rerun is sliced. Those steps go before all others, so
no consequence sees an old outcome. `sliced_reruns.py` sees to it that no command does.
"""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from latchlog.engine.model.commands import JobAction, RaiseEvent, RestartJob
from latchlog.engine.model.definitions import JobDefinition
from latchlog.engine.model.entries import ENGINE, RunHoldChanged
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import label
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.statuses import ACTIVE, FINISHED, FINISHED_OK, NOT_STARTED
from latchlog.engine.model.steps import Advance, Rerun
from latchlog.engine.model.views import RaisedAgain, RestartedJob, RestartPreview
from latchlog.engine.rules.blocking.dependencies import has_passed_dependency_gate
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.approvals import check_approval_is_current
from latchlog.engine.rules.jobs.lifecycle import new_attempt
from latchlog.engine.rules.jobs.new_events import (
    Replacement,
    check_nothing_was_sent_again,
    is_yet_to_begin,
    jobs_with_the_same_events,
    plan_replacement,
    replace_events,
    reset_event_parameters,
    take_new_events,
)
from latchlog.engine.rules.jobs.ordering import send_back
from latchlog.engine.rules.jobs.redefining import (
    Redefinition,
    outdated,
    redefine,
    redefine_waiting,
    redefinition_of,
    still_succeeded,
)
from latchlog.engine.rules.jobs.reopening import check_nothing_is_gone, put_off_if_large, recall, reopen, review
from latchlog.engine.rules.jobs.tasks import succeeded_tasks
from latchlog.engine.rules.lookup import jobs_by_id, run_by_id
from latchlog.engine.rules.parameters import reset_parameters
from latchlog.engine.rules.text.scope import is_within
from latchlog.projections.outcomes import is_not_needed
from latchlog.projections.state import State
from latchlog.projections.turns import runs_from


class Restart(Struct, frozen=True):
    job: Job
    new: Redefinition | None

    @property
    def spec(self) -> JobDefinition:
        return self.job.spec if self.new is None else self.new.spec


class RestartPlan(Struct, frozen=True):
    """`waiting` are the jobs downstream that have yet to start. `members` are all the jobs of `closed_run`.

    The `updates` are of jobs that have yet to start, and only take their edited definitions.
    """

    restarts: list[Restart]
    waiting: list[Job]
    closed_run: Run | None
    members: list[Job]
    updates: list[tuple[Job, Redefinition]]
    replacement: Replacement | None = None


def updates_a_waiting_job(d: Decision, job: Job, command: JobAction) -> bool:
    """Whether it is an operator's restart of a waiting job, which has a point only for new events or an edit."""
    if not isinstance(command, RestartJob) or d.source is not None:
        return False
    if command.new_events:
        return job.status in NOT_STARTED
    is_plain = not (command.as_built or command.from_failed)
    return is_plain and any(outdated(d.state.definitions, [job]))


def plan_restart(d: Decision, job: Job, command: RestartJob) -> RestartPlan:
    state = d.state
    is_waiting = job.status not in FINISHED
    if is_waiting and not command.new_events:
        return RestartPlan(
            [], [], None, [], list(outdated(state.definitions, [job, *_waiting_after(state, job, command)]))
        )
    if is_waiting and not is_yet_to_begin(job):
        refusal = f"{label(job)} waits to go on from an attempt that had the events it took"
        raise Refused("not_allowed", f"{refusal}; cancel it, and then restart it with new events")
    run = None if job.run is None else run_by_id(d, job.run)
    closed_run = run if run is not None and run.status != "Open" else None
    if closed_run is not None and not command.start and not d.is_resuming:
        _check_date_order(state, closed_run)
    members = jobs_by_id(d, closed_run.jobs) if closed_run else []
    later: list[Job] = []
    if run is not None and command.downstream:
        jobs = {each.id: each for each in members} if closed_run else state.jobs
        later = [jobs[id] for id in _downstream_of(run, job.id)]
        if command.new_events:
            # The new event is gone once it is cleared, so a job that is left out now could never take it.
            beside = jobs_with_the_same_events(state, [job, *later], (jobs[id] for id in run.jobs))
            meant = {*beside, *_downstream_of(run, job.id, *beside)} - {job.id}
            later = [jobs[id] for id in run.jobs if id in meant]
    for each in later:
        if each.status in ACTIVE or (each.retries and each.status not in FINISHED):
            way_out = "kill it" if each.status in ACTIVE else "cancel its retry"
            refusal = f"{label(each)} would run again with {label(job)}, and is {each.status}; let it end, or {way_out}"
            raise Refused("not_allowed", refusal)
    # A trigger's restart is automatic, like a retry.
    as_built = command.as_built or d.source is not None
    # The handler of a job that was not built has no failure to handle this time either.
    jobs_meant = [job, *(each for each in later if each.status in FINISHED and not each.orphaned_handler)]
    replacement = _plan_events(d, [*jobs_meant, run] if run else [*jobs_meant], command)
    finished = jobs_meant[1:] if is_waiting else jobs_meant
    restarts = [_checked_restart(state, each, as_built=as_built) for each in finished]
    # A branch that was not taken may be needed this time.
    restarted = {each.id for each in finished}
    for each in members:
        if each.id not in restarted and is_not_needed(each):
            check_nothing_is_gone(state, each, each.spec)
    if closed_run is not None and closed_run.started_at is None:
        for wait in closed_run.spec.wait:
            if wait.event not in state.events:
                raise Refused("not_allowed", f"the run of {label(job)} needs the event {wait.event}, which is gone")
    waiting = [each for each in later if each.status not in FINISHED]
    # Otherwise the rest of the run would go on with the very definitions that were just corrected.
    to_follow = waiting if command.downstream else _waiting_after(state, job, command)
    updates = [] if as_built else list(outdated(state.definitions, [job, *to_follow]))
    return RestartPlan(restarts, waiting, closed_run, members, updates, replacement)


def restart(
    d: Decision, job: Job, command: RestartJob, asked: JobAction | None = None, not_before: datetime | None = None
) -> bool:
    """Returns false if it is put off. `asked` is the command to log, where the restart is only a part of it."""
    plan = plan_restart(d, job, command)
    d.accept(asked or command)
    cause = d.because
    # New events are taken at once, since they could be gone by a later slice.
    if not command.new_events and put_off_if_large(d, asked or command, job, plan.members):
        return False
    if plan.closed_run is None:
        recall(d, job)
    else:
        reopen(d, plan.closed_run, plan.members)
    if plan.replacement is not None:
        d.cause = cause
        replace_events(d, job, plan.replacement)
    at_once = plan.restarts
    if d.source is None and not command.new_events:
        at_once = plan.restarts[:1]
        alone = RestartJob(as_built=command.as_built, comment=command.comment)
        later = reversed(plan.restarts[1:])
        d.ahead.extendleft(Rerun(cause, each.job.id, each.job.attempt, alone, d.actor) for each in later)
    for planned in at_once:
        d.cause = cause
        _begin_again(d, planned, command, from_failed=command.from_failed and planned.job is job, not_before=not_before)
    d.cause = cause
    for each in plan.waiting:
        send_back(d, d.state.jobs[each.id])
    for each, new in plan.updates:
        redefine_waiting(d, each, new, in_place=each is job)
    if plan.closed_run is not None:
        review(d, d.state.runs[plan.closed_run.id])
    return True


def rerun(d: Decision, step: Rerun) -> None:
    """Restarts one job downstream. The plan's checks still hold, since no apply comes before a rerun is whole."""
    if not is_still_to_rerun(d.state, step):
        return
    job = d.state.jobs[step.job]
    new = None if step.command.as_built else redefinition_of(d.state.definitions, job)
    d.actor = step.actor
    _begin_again(d, Restart(job, new), step.command)
    d.actor = ENGINE


def is_still_to_rerun(state: State, step: Rerun) -> bool:
    job = state.jobs.get(step.job)
    return job is not None and job.status in FINISHED and job.attempt == step.attempt


def hold_incomplete_rerun(d: Decision, step: Rerun) -> None:
    """Holds the run of a job that was left out, since those after it would go by its old outcome at once."""
    job = d.state.jobs.get(step.job)
    run = None if job is None else d.state.runs.get(job.run or 0)
    if run is not None and not (run.held and run.held_until is None):
        d.emit(RunHoldChanged, run.id, held=True)
        d.steps.extend(Advance(d.because, id) for id in (run.id, *run.jobs))


def _checked_restart(state: State, job: Job, *, as_built: bool) -> Restart:
    planned = Restart(job, None if as_built else redefinition_of(state.definitions, job))
    spec = planned.spec
    check_nothing_is_gone(state, job, spec)
    check_approval_is_current(state.definitions, job, spec)
    return planned


def _begin_again(
    d: Decision, planned: Restart, command: RestartJob, *, from_failed: bool = False, not_before: datetime | None = None
) -> None:
    job = d.state.jobs[planned.job.id]
    origin = d.origin()
    succeeded = succeeded_tasks(job) if from_failed else ()
    if planned.new is not None:
        succeeded = still_succeeded(succeeded, job.spec, planned.spec)
        redefine(d, job, planned.new)
    if job.run is not None and d.state.runs[job.run].taken:  # They may have been replaced since its last attempt.
        reset_event_parameters(d, job)
    else:
        reset_parameters(d, job)
    due = job.requested if job.started_at is None and job.requested > d.now else None
    new_attempt(d, job, origin, not_before or due, command=command, succeeded=succeeded)
    if command.new_events:
        take_new_events(d, job)


def preview_restart(d: Decision, job: Job, command: RestartJob) -> RestartPreview:
    plan = plan_restart(d, job, command)
    edited = {each.id: each for each, _ in plan.updates}
    waiting = {each.id: each for each in plan.replacement.waiting} if plan.replacement else {}
    if job.status not in FINISHED:
        waiting = {job.id: job} | waiting
    return RestartPreview(
        jobs=[
            RestartedJob(each.job.id, each.job.definition, each.job.status, redefined=each.new is not None)
            for each in plan.restarts
        ]
        + [
            RestartedJob(each.id, each.definition, each.status, redefined=each.id in edited)
            for each in (waiting | edited).values()
        ],
        events=[RaisedAgain(each.job.id, event) for each in plan.restarts for event in _raised_on_success(each.spec)],
        reopens=plan.closed_run.id if plan.closed_run else None,
    )


def _waiting_after(state: State, job: Job, command: RestartJob) -> Iterator[Job]:
    """The jobs that follow in its open run, wait for predecessors or are about to again, and are the actor's to change.

    As with `downstream`, a token reaches a job outside its scope only if the workflow is within it.
    """
    scope = () if is_within(command.token_scope, job.workflow or "") else command.token_scope
    run = state.runs.get(job.run or 0)
    if run is None:
        return
    sent_back = {edge.job for edge in run.dependants.get(job.id, ())} if job.status in FINISHED else ()
    for id in _downstream_of(run, job.id):
        each = state.jobs[id]
        if is_within(scope, each.definition) and (id in sent_back or not has_passed_dependency_gate(each)):
            yield each


def _downstream_of(run: Run, *ids: int) -> list[int]:
    found: set[int] = set()
    ahead = list(ids)
    while ahead:
        for edge in run.dependants.get(ahead.pop(), ()):
            if edge.job not in found:
                found.add(edge.job)
                ahead.append(edge.job)
    return [each for each in run.jobs if each in found]


def _check_date_order(state: State, run: Run) -> None:
    """A run that has passed its gates can't go back to wait at them, so it isn't reopened out of order."""
    first = next(runs_from(state, run.owner), None)
    if run.spec.in_order and run.started_at is not None and first is not None and first.date < run.date:
        earlier = f"the run of {run.definition} for {first.date} ({first.id})"
        raise Refused("not_allowed", f"{earlier} is open, and its dates go in order; let it end, or add `start`")


def _plan_events(d: Decision, waiters: list[Job | Run], command: RestartJob) -> Replacement | None:
    if command.new_events and command.from_failed:
        raise Refused("invalid", "every task must see a new event, so from_failed and new_events don't go together")
    if command.new_events:
        return plan_replacement(d.state, waiters)
    if d.source is None and not d.is_resuming:
        for waiter in waiters:
            check_nothing_was_sent_again(d.state, waiter)
    return None


def _raised_on_success(spec: JobDefinition) -> Iterator[str]:
    yield from (item.event for item in spec.raises if item.status in (None, FINISHED_OK))
    for trigger in spec.triggers:
        if isinstance(trigger.command, RaiseEvent) and trigger.status in (None, FINISHED_OK):
            yield trigger.command.event
