"""The phases, steps and tasks of a job's present attempt.

Most jobs have one task and no steps. Their phase begins and ends with that task, and has no entries that only say so.
"""

from collections.abc import Iterator

from latchlog.engine.model import entries as e
from latchlog.engine.model.definitions import JobDefinition, Task
from latchlog.engine.model.launches import task_id
from latchlog.engine.model.records import Job, PhaseRun, PhaseStatus, TaskRun
from latchlog.projections.agents import node_for
from latchlog.projections.folds import fold
from latchlog.projections.jobs import start_timeout, touched
from latchlog.projections.state import State


def phase_index(job: Job, name: str) -> int:
    """The index of a phase that the attempt has reached, or -1."""
    phases = job.phases
    index = len(phases) - 1
    while index >= 0 and phases[index].name != name:
        index -= 1
    return index


def has_one_task(spec: JobDefinition) -> bool:
    """Whether all that the job does is to run one task to its end."""
    if len(spec.phases) != 1:
        return False
    phase = spec.phases[0]
    if len(phase.tasks) != 1 or phase.before or phase.after:
        return False
    (task,) = phase.tasks.values()
    return not task.service


def is_live(task: TaskRun) -> bool:
    return task.ended_at is None


def live_tasks(job: Job) -> Iterator[tuple[PhaseRun, str, TaskRun]]:
    return ((phase, name, task) for phase in job.phases for name, task in phase.tasks.items() if is_live(task))


def is_cleaning_up(job: Job) -> bool:
    """Whether it was killed, and is running its `regardless` phases."""
    return job.cleanup_from is not None and not job.cleanup_killed


@fold(e.PhaseStatusChanged)
def _phase_changed(state: State, entry: e.PhaseStatusChanged) -> None:
    job = touched(state, entry)
    if entry.status == "Running" or entry.status == "Skipped":
        if entry.status == "Running" and job.spec.phases[len(job.phases)].clear_error:
            job.error_flag = False
        if job.killed and job.cleanup_from is None:
            job.cleanup_from = len(job.phases)
            if job.spec.timeout is not None:
                start_timeout(state, job, entry.time + job.spec.timeout)
        job.phases.append(PhaseRun(entry.phase, entry.status))
    else:
        _end_phase(job, entry.status)


def _end_phase(job: Job, status: PhaseStatus) -> None:
    job.phases[-1].status = status
    if status == "Failed":
        job.error_flag = True
    elif status == "Unknown":
        job.child = None


def _present_phase(job: Job, name: str) -> PhaseRun:
    if not job.phases:
        job.phases.append(PhaseRun(name, "Running"))
    return job.phases[-1]


def _end_phase_with_only_task(job: Job, task: TaskRun) -> None:
    """A kill, or a deadline that is still to be judged, may end the phase otherwise. Then an entry says how."""
    if not job.killed and not job.overdue and has_one_task(job.spec):
        _end_phase(job, task.status)  # type: ignore[arg-type]  # The task has ended.


@fold(e.StepTaken)
def _step_taken(state: State, entry: e.StepTaken) -> None:
    job = touched(state, entry)
    phase = job.phases[-1]
    phase.steps += 1
    job.child = entry.child
    if entry.error is not None:
        phase.error = phase.error or entry.error
    elif entry.child is None:
        _note_step_success(job)


@fold(e.ChildEnded)
def _child_ended(state: State, entry: e.ChildEnded) -> None:
    job = touched(state, entry)
    job.child = None
    if entry.error is None:
        _note_step_success(job)
    else:
        job.phases[-1].error = job.phases[-1].error or entry.error


@fold(e.TaskRequested)
def _requested(state: State, entry: e.TaskRequested) -> None:
    job = touched(state, entry)
    tasks = _present_phase(job, entry.phase).tasks
    id = task_id(state.incarnation, job.id, job.attempt, len(job.phases) - 1, len(tasks))
    node = state.node if job.spec.agent is None else node_for(state, job)
    tasks[entry.task] = task = TaskRun("StartAttempted", entry.time, id, entry.arguments, entry.env, node)
    task.templates = entry.templates
    state.effects.append(entry)


@fold(e.TaskNotLaunched)
def _not_launched(state: State, entry: e.TaskNotLaunched) -> None:
    job = touched(state, entry)
    _present_phase(job, entry.phase).tasks[entry.task] = task = TaskRun(
        "FinishedOk" if entry.error is None else "Failed",
        entry.time,
        ended_at=entry.time,
        description=entry.error or "",
        error=entry.error,
        reused=entry.error is None,
    )
    _end_phase_with_only_task(job, task)


@fold(e.TaskStarted)
def _started(state: State, entry: e.TaskStarted) -> None:
    job = touched(state, entry)
    task = job.phases[phase_index(job, entry.phase)].tasks[entry.task]
    task.status = "Running"
    task.started_at = entry.at
    task.machine = entry.machine


@fold(e.TaskStopRequested)
def _stop_requested(state: State, entry: e.TaskStopRequested) -> None:
    job = touched(state, entry)
    task = job.phases[phase_index(job, entry.phase)].tasks[entry.task]
    task.stopping = entry.reason
    task.stop_requested_at = entry.time
    state.effects.append(entry)


@fold(e.TaskEnded)
def _ended(state: State, entry: e.TaskEnded) -> None:
    job = touched(state, entry)
    index = phase_index(job, entry.phase)
    phase = job.phases[index]
    spec = job.spec.phases[index].tasks[entry.task]
    task = phase.tasks[entry.task]
    task.ended_at = entry.at
    task.exit_code = entry.exit_code
    task.error = entry.error
    task.output = entry.output
    task.description = entry.description or (entry.error or "" if entry.exit_code is None else str(entry.exit_code))
    is_late = not state.ready or job.agent is not None
    if is_late and task.stopping == "killed" and entry.at < (task.stop_requested_at or entry.at):
        _void_kill(job, task)
    if entry.result is not None:
        job.results = (job.results or {}) | {f"{entry.phase}/{entry.task}": entry.result}
    if entry.lost:
        task.status = "Unknown"
        job.lost = True
    elif task.stopping is not None:
        task.status = "Failed" if task.stopping == "killed" else "FinishedOk"
    elif entry.exit_code not in _ok_exit_codes(job.spec, spec):
        task.status = "Failed"
    elif entry.error is not None:
        task.status = "Failed"
        task.description = entry.error
    else:
        task.status = "FinishedOk"
    if task.status == "Failed" and phase.status != "Running":  # A service outlived its phase.
        phase.status = "Failed"
        job.error_flag = True
    _end_phase_with_only_task(job, task)


def _void_kill(job: Job, task: TaskRun) -> None:
    """Undoes the kill of a task that had already ended. If it stops nothing else, the job's own outcome stands."""
    task.stopping = None
    if job.child is None and job.cleanup_from is None and len(job.phases) == len(job.spec.phases):
        job.killed = any(each.stopping == "killed" for phase in job.phases for each in phase.tasks.values())


def _ok_exit_codes(job: JobDefinition, task: Task) -> tuple[int, ...]:
    return (0,) if task.download is not None else task.ok_exit_codes or job.ok_exit_codes


def step_name(phase: str, number: int) -> str:
    return f"{phase}/,{number}"  # No task's name holds a comma.


def _note_step_success(job: Job) -> None:
    name = step_name(job.phases[-1].name, job.phases[-1].steps)
    if name not in job.succeeded:
        job.succeeded += (name,)
