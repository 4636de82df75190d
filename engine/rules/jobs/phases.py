"""Taking an active job through its phases, to its outcome.

Phases run in order. Each takes its `before` steps, runs its tasks side by side, and takes its `after` steps. A phase
that fails sets the job's error flag, which decides whether later phases run and, unless one clears it, fails the job.

`proceed` is the only driver. It reads from the job's record how far it has got, and goes on until it must wait for a
task, a child job or a queue slot. The end of any of those calls it again, and a needless call does nothing.

A job gives up its slot while it waits only for a child or for services, so that it can't block what it waits for. It
ends once no task of it is live: Unknown if an outcome was lost, else Failed, retried or FinishedOk.

A kill fails the present phase. Once its tasks are gone, the `regardless` phases run to clean up, until a second kill.
A timeout is a kill after which `on_failure` phases run too.
"""

from datetime import datetime

from latchlog.engine.model.definitions import Phase, PhaseStep
from latchlog.engine.model.durations import format_duration
from latchlog.engine.model.entries import JobSlotChanged, PhaseStatusChanged, StepTaken, TaskEnded, TaskStarted
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.owners import job_owner
from latchlog.engine.model.records import Job, PhaseRun, TaskRun
from latchlog.engine.model.statuses import (
    ACTIVE,
    FAILED,
    FINISHED_OK,
    RUNNING,
    START_ATTEMPTED,
    STILL_ATTEMPTING_START,
    UNKNOWN,
)
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.firing.loops import step_from
from latchlog.engine.rules.jobs.deadlines import judge_overdue
from latchlog.engine.rules.jobs.lifecycle import new_attempt, set_status
from latchlog.engine.rules.jobs.retries import TIMEOUT, retry_delay
from latchlog.engine.rules.jobs.submits import create_job, job_definition
from latchlog.engine.rules.jobs.tasks import request_tasks, stop_tasks
from latchlog.engine.rules.parameters import parameters_for
from latchlog.projections.phases import has_one_task, is_cleaning_up, is_live, live_tasks, phase_index, step_name


def task_started(d: Decision, report: TaskStarted) -> None:
    job, task = _reported_task(d, report)
    if job is not None and task is not None and task.started_at is None:
        d.admit(report)
        if job.overdue:
            judge_overdue(d, job, report.at)
        _confirm_start(d, job, report.at)


def task_ended(d: Decision, report: TaskEnded) -> None:
    job, task = _reported_task(d, report)
    if job is not None and task is not None:
        d.admit(report)
        if job.overdue:
            judge_overdue(d, job, report.at)
        proceed(d, job, report.at)


def proceed(d: Decision, job: Job, at: datetime | None = None) -> None:
    """Takes a job as far as it can go without waiting. `at` is when the task ended that let it go on."""
    specs, phases = job.spec.phases, job.phases
    while job.child is None:
        phase = phases[-1] if phases and phases[-1].status == "Running" else None
        if job.killed and not is_cleaning_up(job):
            if not _begin_cleanup(d, job):
                _conclude(d, job, at)
                return
        elif phase is None and (len(phases) == len(specs) or job.lost):
            _conclude(d, job, at)
            return
        elif phase is None:
            if not _open_phase(d, job, specs[len(phases)]):
                return
        elif not _continue_phase(d, job, phase, specs[len(phases) - 1]):
            return


def _begin_cleanup(d: Decision, job: Job) -> bool:
    """Opens a killed job's next phase, if it has a `regardless` one ahead and all that was killed is gone."""
    ahead = job.spec.phases[len(job.phases) :]
    never_began = job.spec.agent is not None and job.agent is None
    if job.cleanup_killed or job.lost or never_began or any(live_tasks(job)):
        return False
    if not any(_cleans_up(job, spec) and _is_enabled(job, spec) for spec in ahead):
        return False
    _end_killed_phase(d, job)
    _open_phase(d, job, ahead[0])
    return True


def _end_killed_phase(d: Decision, job: Job) -> None:
    if job.phases and (phase := job.phases[-1]).status == "Running":
        d.emit(PhaseStatusChanged, job.id, phase.name, status="Unknown" if job.lost else "Failed", reason="killed")


def _cleans_up(job: Job, spec: Phase) -> bool:
    return spec.execute == "regardless" or (job.timed_out and spec.execute == "on_failure")


def _is_enabled(job: Job, spec: Phase) -> bool:
    return spec.enabled if job.enabled is None else job.enabled.get(spec.name, spec.enabled)


def _open_phase(d: Decision, job: Job, spec: Phase) -> bool:
    """Begins or skips the next phase. Returns false if it has to wait."""
    reason = None
    if not _is_enabled(job, spec):
        reason = "disabled"
    elif job.killed and not _cleans_up(job, spec):
        reason = "killed"
    elif spec.execute == "on_success" and job.error_flag:
        reason = "earlier_error"
    elif spec.execute == "on_failure":
        last = next((phase for phase in reversed(job.phases) if phase.status != "Skipped"), None)
        reason = None if last is not None and last.status == "Failed" else "no_failure"
    if reason is None and not job.killed and has_one_task(job.spec):
        request_tasks(d, job, spec)  # That opens the phase, and ends it if the task is not launched.
        return job.phases[0].status != "Running"
    d.emit(PhaseStatusChanged, job.id, spec.name, "Running" if reason is None else "Skipped", reason)
    return True


def _continue_phase(d: Decision, job: Job, phase: PhaseRun, spec: Phase) -> bool:
    """Does the phase's next piece of work. Returns false if it has to wait."""
    if phase.steps < len(spec.before):
        # After a failed step the rest are passed over, and so are the tasks.
        _take_step(d, job, phase, spec.before[phase.steps], passed_over=phase.error is not None)
        return True
    if spec.tasks and not phase.tasks and phase.error is None and phase.steps == len(spec.before):
        if not job.has_slot:
            _want_slot(d, job)
            return False
        request_tasks(d, job, spec)
    failed = lost = False
    for name, task in phase.tasks.items():
        if is_live(task) and not spec.tasks[name].service:
            return False
        failed = failed or task.status == "Failed"
        lost = lost or task.status == "Unknown"
    if not lost and phase.steps < len(spec.before) + len(spec.after):
        _take_step(d, job, phase, spec.after[phase.steps - len(spec.before)])
        return True
    failed = failed or phase.error is not None
    d.emit(PhaseStatusChanged, job.id, phase.name, "Unknown" if lost else "Failed" if failed else "FinishedOk")
    return True


def _take_step(d: Decision, job: Job, phase: PhaseRun, step: PhaseStep, *, passed_over: bool = False) -> None:
    title = f"stop {step.stop}" if step.run_job is None else f"run_job {step.run_job}"
    if passed_over:
        d.emit(StepTaken, job.id, phase.name, step=title, error="an earlier step failed")
    elif step.run_job is None:
        d.cause = d.emit(StepTaken, job.id, phase.name, step=title).position
        _stop_service(d, job, step.stop or "")
    elif step_name(phase.name, phase.steps + 1) in job.succeeded:
        d.emit(StepTaken, job.id, phase.name, step=f"{title} (done in an earlier attempt)")
    else:
        _run_child(d, job, phase, step.run_job, title, blocking=step.blocking)


def _run_child(d: Decision, job: Job, phase: PhaseRun, name: str, title: str, *, blocking: bool) -> None:
    definitions = d.state.definitions
    try:
        job_definition(definitions, name)
        parameters = parameters_for(definitions, name, {})
    except Refused as refusal:  # The definitions changed after this job was made.
        d.emit(StepTaken, job.id, phase.name, step=title, error=str(refusal))
        return
    origin = step_from(job.origin, job.date)
    child = create_job(d, name, origin, d.now, job.date, parameters, actor=f"job:{job.id}", parent=job.id)
    d.emit(StepTaken, job.id, phase.name, step=title, child=child.id if blocking else None)
    d.steps.append(Advance(child.id, child.id))
    if blocking:
        _confirm_start(d, job, None)
        _release_slot(d, job)


def _stop_service(d: Decision, job: Job, reference: str) -> None:
    """Stops `task` in this job, or `Job/task` in each job of that definition."""
    name, _, task = reference.rpartition("/")
    jobs = d.state.jobs
    for id in [job.id] if name in ("", job.definition) else list(d.state.owned.get(job_owner(name), ())):
        if any(task in phase.tasks and phase.tasks[task].service for phase in jobs[id].spec.phases):
            stop_tasks(d, jobs[id], "stopped", only=task)


def _conclude(d: Decision, job: Job, at: datetime | None) -> None:
    tasks: list[TaskRun] = []
    for phase in job.phases:
        tasks += phase.tasks.values()
    lost = job.lost
    failed = job.killed or job.error_flag
    if any(map(is_live, tasks)):
        if not job.killed or is_cleaning_up(job):
            if failed or lost:
                stop_tasks(d, job, "job_failed")
            _release_slot(d, job)
        return
    if job.killed:
        _end_killed_phase(d, job)
    if lost:
        set_status(d, job, UNKNOWN, "outcome_lost", at=at, description=_exit_of(tasks, "Unknown")[1])
    elif not failed:
        exit_code, description = _exit_of(tasks, None)
        set_status(d, job, FINISHED_OK, "completed", at=at, exit_code=exit_code, description=description)
    else:
        _fail(d, job, at)


def _fail(d: Decision, job: Job, at: datetime | None) -> None:
    phases = _phases_to_blame(job)
    exit_code, description = _exit_of([task for phase in phases for task in phase.tasks.values()], "Failed")
    step_error = next((phase.error for phase in phases if phase.error is not None), None)
    if job.killed and job.timed_out:
        reason = TIMEOUT
        if description in ("", str(exit_code)) and job.spec.timeout is not None:
            description = f"timed out after {format_duration(job.spec.timeout)}"
    elif job.killed:
        reason = "killed"
    elif exit_code is not None:
        # An exit that was fine fails only for its result, which then is the description.
        is_result = any(task.error == description for phase in phases for task in phase.tasks.values())
        reason = "bad_result" if is_result else "bad_exit"
    else:
        reason = "initialization" if description or step_error is None else "step_failed"
    delay = retry_delay(job, reason, exit_code)
    # A run closes before its jobs have ended only if it is cancelled.
    if delay is not None and (job.run is None or job.run in d.state.runs):
        due = min(at or d.now, d.now) + delay
        new_attempt(d, job, job.origin, due if due > d.now else None, succeeded=job.left_out)
    else:
        description = description or step_error or reason
        set_status(d, job, FAILED, reason, at=at, exit_code=exit_code, description=description)


def _phases_to_blame(job: Job) -> list[PhaseRun]:
    """The phases to blame: an error that was cleared is not why the job failed."""
    phases = job.phases[: job.cleanup_from]
    for index in range(len(phases) - 1, 0, -1):
        if job.spec.phases[index].clear_error and phases[index].status != "Skipped":
            since = phases[index:]
            # If none of them failed, then a service of an earlier phase did.
            return since if job.killed or any(phase.status == "Failed" for phase in since) else phases
    return phases


def _exit_of(tasks: list[TaskRun], status: str | None) -> tuple[int | None, str]:
    """The exit code and description of the first task to end with that status or, with none, of the last to end."""
    if len(tasks) > 1:
        # A service that was told to stop says nothing about how the job went.
        tasks = [task for task in tasks if task.stopping in (None, "killed")] or tasks
        tasks.sort(key=lambda task: task.ended_at or task.requested_at)
    for task in reversed(tasks) if status is None else tasks:
        if status is None or task.status == status:
            return task.exit_code, task.description
    return None, ""


def _reported_task(d: Decision, report: TaskStarted | TaskEnded) -> tuple[Job | None, TaskRun | None]:
    """The live task a report is about. A repeated or late report finds none."""
    job = d.state.jobs.get(report.job)
    if job is None or job.attempt != report.attempt or job.status not in ACTIVE:
        return None, None
    index = phase_index(job, report.phase)
    task = None if index < 0 else job.phases[index].tasks.get(report.task)
    return job, task if task is not None and is_live(task) else None


def _confirm_start(d: Decision, job: Job, at: datetime | None) -> None:
    if job.status is START_ATTEMPTED or job.status is STILL_ATTEMPTING_START:
        # A report from the future was stamped before the clock was set back.
        set_status(d, job, RUNNING, at=at and min(at, d.now))


def _release_slot(d: Decision, job: Job) -> None:
    if job.has_slot:
        d.emit(JobSlotChanged, job.id, "released")
        d.dispatch(job.spec.queue)


def _want_slot(d: Decision, job: Job) -> None:
    if job.id not in d.state.queues[job.spec.queue].returning:
        d.emit(JobSlotChanged, job.id, "wanted")
        d.dispatch(job.spec.queue)
