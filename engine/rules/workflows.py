"""The life of a run: its own gates, its jobs' outcomes, and its close."""

from latchlog.engine.model.commands import CancelWorkflow, HoldWorkflow, ReleaseWorkflow
from latchlog.engine.model.entries import RunClosed, RunFailed, RunGateChanged, RunHoldChanged
from latchlog.engine.model.records import Job, Run, RunStatus
from latchlog.engine.model.statuses import (
    CANCELLED,
    DEPENDENCY_WAIT,
    EVENT_WAIT,
    FAILED,
    FINISHED,
    HELD,
    NOT_STARTED,
    TROUBLED,
    Status,
)
from latchlog.engine.model.steps import Advance, Execute
from latchlog.engine.rules.alerts import alert, resolve
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.dependencies import handlers_of, is_handled, is_met, rules_out, verdict_on
from latchlog.engine.rules.events import clear_taken
from latchlog.engine.rules.gates import end_unstarted
from latchlog.engine.rules.lifecycle import is_not_needed, label, set_status, went_well
from latchlog.engine.rules.lookup import open_run
from latchlog.engine.rules.loops import origin_on_release
from latchlog.engine.rules.scope import scope_of
from latchlog.engine.rules.triggers import fire_all, fire_raises, source_of
from latchlog.engine.rules.waits import check_conditions, collect, give_back, retry_debts, yield_to_older

BLOCKED = "run_blocked"


def advance_run(d: Decision, run: Run) -> None:
    if run.gate is None:
        _complete_if_done(d, run)
        return
    if run.due is not None:
        return
    is_new = run.gate is not HELD and run.gate is not EVENT_WAIT
    if not run.held and (error := check_conditions(d, run)) is not None:
        d.emit(RunHoldChanged, run.id, True)
        alert(d, "condition_failed", f"run:{run.id}", f"the run of {run.definition} ({run.id}) is held: {error}")
        is_new = True
    gate: Status | None = HELD if run.held else None if collect(d, run) else EVENT_WAIT
    if gate is not run.gate:
        d.cause = d.emit(RunGateChanged, run.id, gate).position
    if gate is None:
        clear_taken(d, run)
    elif gate is EVENT_WAIT:
        yield_to_older(d, run)
    if gate is None or is_new:
        _advance_jobs(d, run)


def propagate(d: Decision, job: Job) -> None:
    """A job of a run has finished, been marked or been restarted."""
    state = d.state
    run = state.runs.get(job.run or 0)
    if run is None:
        return
    _tell_dependants(d, run, job)
    for dependency in job.after:
        if dependency.outcome == "failed":  # Whether that failure is handled may have changed.
            _tell_dependants(d, run, state.jobs[dependency.job])
    if job.status is FAILED and not run.failed and not handlers_of(state, run, job):
        d.emit(RunFailed, run.id, job.id)
        fire_raises(d, run, ("Failed",))
    if not run.unfinished:
        # As a later step, so that the jobs just told have their say first.
        d.steps.append(Advance(d.because, run.id))


def set_hold(d: Decision, command: HoldWorkflow | ReleaseWorkflow) -> None:
    run, held = open_run(d, command.workflow, command.date), isinstance(command, HoldWorkflow)
    d.accept(command)
    d.act(RunHoldChanged, run.id, held, None if held else origin_on_release(d, run.origin))
    resolve(d, f"run:{run.id}")
    d.steps.append(Advance(d.because, run.id))
    _advance_jobs(d, run)


def cancel(d: Decision, command: CancelWorkflow) -> None:
    """Cancels the jobs that have not started. Those running go on to their end."""
    run = open_run(d, command.workflow, command.date)
    d.accept(command)
    # Youngest first, so that an event given back doesn't pass to a job about to be cancelled.
    for id in reversed(run.jobs):
        job = d.state.jobs[id]
        if job.status in NOT_STARTED:
            end_unstarted(d, job, CANCELLED, "run_cancelled", command)
    _close(d, run, "Cancelled")


def _advance_jobs(d: Decision, run: Run) -> None:
    cause, jobs = d.because, d.state.jobs
    d.steps.extend(Advance(cause, id) for id in run.jobs if jobs[id].gate is not None)
    if not run.unfinished:
        d.steps.append(Advance(cause, run.id))


def _tell_dependants(d: Decision, run: Run, job: Job) -> None:
    state = d.state
    handled = is_handled(state, run, job)
    blocked = None
    for edge in run.dependants.get(job.id, ()):
        dependant = state.jobs[edge.job]
        if is_not_needed(dependant):
            if verdict_on(state, run, dependant) != "not_needed":
                set_status(d, dependant, DEPENDENCY_WAIT, "needed_again")
                d.steps.append(Advance(d.because, dependant.id))
        elif dependant.gate is DEPENDENCY_WAIT:
            # Looking at all its predecessors only at the last keeps a wide join linear.
            if not dependant.unfinished_predecessors or rules_out(job, edge.outcome, handled=handled):
                d.steps.append(Advance(d.because, dependant.id))
            if job.status is CANCELLED and not is_met(job, edge.outcome):
                blocked = blocked or dependant
    if blocked is not None:
        _alert_blocked(d, run, job, f"{label(blocked)} waits for it")
    elif job.status in TROUBLED and not handled and not _is_being_handled(d, run, job):
        _alert_blocked(d, run, job, "the run stays open")
    else:
        resolve(d, f"job:{job.id}", BLOCKED)


def _is_being_handled(d: Decision, run: Run, job: Job) -> bool:
    handlers = handlers_of(d.state, run, job) if job.status is FAILED else []
    # A handler that fails has an alert of its own.
    return bool(handlers) and all(
        each.status not in FINISHED or each.status in TROUBLED or went_well(each) for each in handlers
    )


def _alert_blocked(d: Decision, run: Run, job: Job, consequence: str) -> None:
    text = f"{label(job)} is {job.status} in the run of {run.definition} for {run.date}, and {consequence}"
    alert(d, BLOCKED, f"job:{job.id}", text)


def _complete_if_done(d: Decision, run: Run) -> None:
    if run.unfinished:
        return
    state = d.state
    jobs = [state.jobs[id] for id in run.jobs]
    if any(is_not_needed(job) and verdict_on(state, run, job) != "not_needed" for job in jobs):
        return  # A step that is still to come will undo that skip.
    unhandled = [job for job in jobs if job.status in TROUBLED and not is_handled(state, run, job)]
    for job in unhandled:
        _alert_blocked(d, run, job, "the run stays open")
    if not unhandled:
        _close(d, run, "Completed")


def _close(d: Decision, run: Run, status: RunStatus) -> None:
    state, passed = d.state, run.gate is None
    postponed = state.postponed_builds.get(run.id, [])
    write = d.emit if status == "Completed" else d.act
    d.cause = write(RunClosed, run.id, run.definition, status).position
    if not passed:
        give_back(d, run, status)
    if state.alerted:
        resolve(d, f"run:{run.id}")
        for id in run.jobs:
            resolve(d, f"job:{id}", BLOCKED)
    if status == "Completed":
        fire_raises(d, run, (None, "Completed"))
        fire_all(d, "on_completion", run.spec.on_completion, scope_of(state, d.now, run), source_of(run))
    d.steps.extend(Execute(build.position, build.command, build.source) for build in postponed)
    retry_debts(d, run.owner)
