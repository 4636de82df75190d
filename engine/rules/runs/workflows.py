"""The life of a run: its own gates, its jobs' outcomes, and its close.

A run and all its jobs are written at once (`builds.py`). The run has gates of its own, for time, hold, date order and
events, while its jobs wait at their dependency gate. After that, each job that ends queues a `Propagate` step, which
wakes the dependants that it may have freed. A job on a branch not taken is skipped as not needed, and comes back if a
restart or a mark changes the outcome that ruled it out. Likewise a job that has yet to start goes back to wait if the
outcome that let it pass is gone.

The folds keep counts (`projections/outcomes.py`), so a run is walked only when all its unfinished jobs wait for
predecessors. It then closes, or stays open with an alert that names the job in the way.
"""

from datetime import datetime

from latchlog.engine.model.commands import CancelWorkflow, HoldWorkflow, ReleaseWorkflow
from latchlog.engine.model.entries import RunClosed, RunFailed, RunGateChanged, RunHoldChanged
from latchlog.engine.model.naming import alert_label, label
from latchlog.engine.model.records import Dependency, Job, Run, RunStatus
from latchlog.engine.model.statuses import (
    CANCELLED,
    DEPENDENCY_WAIT,
    EVENT_WAIT,
    FAILED,
    FINISHED,
    HELD,
    NOT_STARTED,
    QUEUED,
    SCHEDULED,
    SUCCEEDED,
)
from latchlog.engine.model.steps import Advance, AutoSubmit, Propagate, ResumePostponed
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.alerting.job_alerts import about_job, alert_failed
from latchlog.engine.rules.alerting.job_report import cause_of_failure
from latchlog.engine.rules.alerting.risks import end_run_causes
from latchlog.engine.rules.blocking.blockers import before_event_gate, run_at_queue_gate, run_before_event_gate
from latchlog.engine.rules.blocking.date_order import wake_later_runs
from latchlog.engine.rules.blocking.dependencies import is_met, is_ruled_out, rules_out
from latchlog.engine.rules.blocking.overlap import pass_turn
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.lifecycle import clear_taken
from latchlog.engine.rules.events.waits import check_conditions, return_events, take_available, yield_to_older
from latchlog.engine.rules.firing.loops import origin_on_release
from latchlog.engine.rules.firing.triggers import fire_all, fire_raises, source_of
from latchlog.engine.rules.jobs.fan_out import follow_source
from latchlog.engine.rules.jobs.gates import end_unstarted
from latchlog.engine.rules.jobs.lifecycle import set_status
from latchlog.engine.rules.jobs.ordering import send_back
from latchlog.engine.rules.lookup import end_of_hold, open_run
from latchlog.engine.rules.text.scope import scope_of
from latchlog.projections.outcomes import guarded_by, is_not_needed
from latchlog.projections.state import State

BLOCKED = "run_blocked"
_RUN_CANCELLED = "run_cancelled"


def advance_run(d: Decision, run: Run) -> None:
    if run.gate is None:
        if run.id not in d.state.working:
            pass_turn(d, run)
        _complete_if_done(d, run)
        return
    blocker = next(run_before_event_gate(d.state, run), None)
    gate = None if blocker is None else blocker.gate
    if gate is SCHEDULED:
        return
    jobs_must_move = run.gate is SCHEDULED
    if gate is None and (error := check_conditions(d, run)) is not None:
        d.emit(RunHoldChanged, run.id, held=True)
        text = f"the run of {label(run)} is held: {error}"
        alert(d, "condition_failed", f"run:{run.id}", text, about=f"workflows.{run.definition}")
        gate = HELD
        jobs_must_move = True
    if gate is None and not take_available(d, run):
        gate = EVENT_WAIT
    if gate is None and any(run_at_queue_gate(d.state, run, has_steps_left=d.has_steps_left)):
        gate = QUEUED
    if gate is not run.gate:
        was_queued = run.gate is QUEUED
        d.cause = d.emit(RunGateChanged, run.id, gate).position
        if was_queued:
            pass_turn(d, run)
        if gate in (HELD, DEPENDENCY_WAIT) and run.owner in d.state.auto_submits:
            d.steps.append(AutoSubmit(d.because, run.owner, run.key))
    if gate is None:
        clear_taken(d, run)
    elif gate is EVENT_WAIT:
        yield_to_older(d, run)
    if gate is None or jobs_must_move:
        _advance_jobs(d, run)


def propagate(d: Decision, job: Job, step: Propagate) -> None:
    """Tells a job's run and dependants that it has finished, been marked or restarted, or had its failure handled."""
    state = d.state
    run = state.runs.get(job.run or 0)
    if run is None:
        return
    if job.status is not step.status and job.status in FINISHED and step.status in FINISHED:
        return  # It has been marked since, and the step for that comes after the triggers that may mend it.
    if run.fanned_out and job.status in SUCCEEDED:
        follow_source(d, run, job)
    _wake_dependants(d, run, job, revised=step.revised)
    if _will_not_run(job):
        for guarded in guarded_by(state, job):
            if guarded.status is FAILED:
                _alert_blocked(d, run, guarded, "the run stays open")
    if job.status is FAILED and not run.failed and not job.handlers:
        d.emit(RunFailed, run.id, job.id)
        fire_raises(d, run, ("Failed",))
    if run.gate is None and run.unfinished == run.waiting:
        d.runs[run.id] = d.because


def set_hold(d: Decision, command: HoldWorkflow | ReleaseWorkflow) -> None:
    run = open_run(d, command.workflow, command.date, command.run)
    until = end_of_hold(d, command)
    d.accept(command)
    change_run_hold(d, run, held=isinstance(command, HoldWorkflow), until=until)


def change_run_hold(d: Decision, run: Run, *, held: bool, until: datetime | None = None) -> None:
    d.act(RunHoldChanged, run.id, held, origin=None if held else origin_on_release(d, run.origin), until=until)
    resolve(d, f"run:{run.id}")
    d.steps.append(Advance(d.because, run.id))
    _advance_jobs(d, run)


def cancel(d: Decision, command: CancelWorkflow) -> None:
    """Cancels the jobs that have not started. Those running go on to their end."""
    run = open_run(d, command.workflow, command.date, command.run)
    d.accept(command)
    # Youngest first, so that an event given back doesn't pass to a job about to be cancelled.
    for id in reversed(run.jobs):
        job = d.state.jobs[id]
        if job.status in NOT_STARTED:
            end_unstarted(d, job, CANCELLED, _RUN_CANCELLED, command)
    _close(d, run, "Cancelled")


def _advance_jobs(d: Decision, run: Run) -> None:
    cause = d.because
    jobs = d.state.jobs
    d.steps.extend(Advance(cause, id) for id in run.jobs if jobs[id].gate is not None)
    if not run.unfinished:
        d.steps.append(Advance(cause, run.id))


def _wake_dependants(d: Decision, run: Run, job: Job, *, revised: bool) -> None:
    state = d.state
    blocked = None
    for edge in run.dependants.get(job.id, ()):
        dependant = state.jobs[edge.job]
        if revised and dependant.gate is not None and not is_met(job, edge.outcome):
            send_back(d, dependant)
        if is_not_needed(dependant):
            if revised and not rules_out(job, edge.outcome) and not is_ruled_out(state, dependant):
                set_status(d, dependant, DEPENDENCY_WAIT, "needed_again")
                d.steps.append(Advance(d.because, dependant.id))
        elif dependant.gate is DEPENDENCY_WAIT:
            # Looking at all its predecessors only at the last keeps a wide join linear.
            may_go_on = not dependant.unfinished_predecessors and not _waits_for_latest_failure(run, dependant)
            if may_go_on or rules_out(job, edge.outcome):
                d.steps.append(Advance(d.because, dependant.id))
            if job.status is CANCELLED:
                blocked = blocked or dependant
    if blocked is not None:
        _alert_blocked(d, run, job, f"{label(blocked)} waits for it")
    elif job.id in run.troubled and not _is_being_handled(d, run, job):
        _alert_blocked(d, run, job, "the run stays open")
    else:
        resolve(d, f"job:{job.id}", BLOCKED)


def _waits_for_latest_failure(run: Run, job: Job) -> bool:
    """Spares a wide join a look at every predecessor as each failure is mended. False where that is as quick."""
    edges = run.dependants.get(next(reversed(run.troubled), 0), ())
    return len(edges) < len(job.after) and Dependency(job.id, "ok") in edges


def _is_being_handled(d: Decision, run: Run, job: Job) -> bool:
    """Whether the job failed and its handlers will run. A handler that fails has an alert of its own."""
    handlers = (d.state.jobs[each.job] for each in run.dependants.get(job.id, ()) if each.outcome == "failed")
    return job.status is FAILED and job.handlers > 0 and not any(map(_will_not_run, handlers))


def _will_not_run(job: Job) -> bool:
    return job.status is CANCELLED or is_not_needed(job)


def _alert_blocked(d: Decision, run: Run, job: Job, consequence: str) -> None:
    text = f"{alert_label(job)} is {job.status} in the run of {run.definition} for {run.date}, and {consequence}"
    if job.status is FAILED:
        text += f": {cause_of_failure(job)}"
    alert(d, BLOCKED, f"job:{job.id}", text, about=about_job(job))


def _complete_if_done(d: Decision, run: Run) -> None:
    """Closes the run or, if none of its jobs can move without an operator, says which one stands in the way."""
    state = d.state
    troubled = next(reversed(run.troubled), None)
    if run.unfinished > run.waiting or BLOCKED in state.alerted.get(f"job:{troubled}", ()):
        return
    jobs = [state.jobs[id] for id in run.jobs]
    waiting = [job for job in jobs if job.gate is DEPENDENCY_WAIT]
    can_move = any(is_ruled_out(state, job) or not _has_dependency_blocker(state, job) for job in waiting)
    if can_move or any(is_not_needed(job) and not is_ruled_out(state, job) for job in jobs):
        return  # A step that is still to come will move that job.
    if troubled is not None:
        _alert_blocked(d, run, state.jobs[troubled], "the run stays open")
    elif not waiting:
        # A cancelled run that was reopened is complete only if all that was cancelled with it has run since.
        _close(d, run, "Cancelled" if any(job.reason == _RUN_CANCELLED for job in jobs) else "Completed")
    else:
        cancelled = {each.job: job for job in waiting for each in job.after if state.jobs[each.job].status is CANCELLED}
        for id, job in cancelled.items():
            _alert_blocked(d, run, state.jobs[id], f"{label(job)} waits for it")


def _has_dependency_blocker(state: State, job: Job) -> bool:
    return any(blocker.gate is DEPENDENCY_WAIT for blocker in before_event_gate(state, job))


def _close(d: Decision, run: Run, status: RunStatus) -> None:
    state = d.state
    passed = run.gate is None
    write = d.emit if status == "Completed" else d.act
    d.cause = write(RunClosed, run.id, run.definition, status).position
    if not passed:
        return_events(d, run, status)
    if state.alerted:
        resolve(d, f"run:{run.id}")
        end_run_causes(d, run)
        for id in run.jobs:
            resolve(d, f"job:{id}", BLOCKED)
    for id in run.troubled:
        # Its run no longer speaks for it, and it still holds up later dates.
        if (job := state.record(id)).spec.in_order and isinstance(job, Job) and job.status is FAILED:
            alert_failed(d, job)
    if status == "Completed" and not run.completed_before:
        fire_raises(d, run, (None, "Completed"))
        fire_all(
            d, "on_completion", run.spec.on_completion, scope_of(state, d.now, run, finished=d.finished), source_of(run)
        )
    pass_turn(d, run)
    wake_later_runs(d, run)
    if state.postponed_builds or run.owner in state.auto_submits:
        d.steps += ResumePostponed(d.because, run.definition, run.date), AutoSubmit(d.because, run.owner, run.key)
