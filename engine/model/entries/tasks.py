"""Entries about a job's phases, steps and tasks, and the agents that run them."""

from datetime import datetime
from typing import Any

from latchlog.engine.model.entries.base import (
    BaseEntry,
    TimerKind,
    Wording,
)
from latchlog.engine.model.entries.jobs import JobEntry
from latchlog.engine.model.records import (
    Output,
    PhaseStatus,
    Resolved,
    StopReason,
)


class PhaseStatusChanged(JobEntry, frozen=True, tag="phase.status_changed"):
    """A phase of a job has a new status. A job with one task and no steps has it only for a skip or a kill."""

    phase: str
    status: PhaseStatus
    reason: str | None = None


class StepTaken(JobEntry, frozen=True, tag="step.taken"):
    """A `before` or `after` step. With `child`, the phase now waits for that job."""

    phase: str
    step: str
    child: int | None = None
    error: Wording | None = None


class ChildEnded(JobEntry, frozen=True, tag="step.ended"):
    """The `child` job that a phase waited for has ended."""

    child: int
    error: Wording | None = None


class TaskEntry(JobEntry, frozen=True):
    attempt: int
    phase: str
    task: str


class TaskRequested(TaskEntry, frozen=True, tag="task.requested"):
    """Asks for a launch. `arguments` and `env` are there when the definition has them.

    In the values of `env` that `templates` names, `${NAME}` stands for an inherited variable and `$$` for a dollar.
    """

    arguments: tuple[Resolved, ...] | None = None
    env: dict[str, Resolved] | None = None
    templates: tuple[str, ...] = ()


class TaskNotLaunched(TaskEntry, frozen=True, tag="task.not_launched"):
    """A task was passed over: it could not be initialized or, without `error`, had succeeded before."""

    error: Wording | None = None


class TaskStarted(TaskEntry, frozen=True, tag="task.started"):
    """A task began to run."""

    at: datetime
    machine: str | None = None


class TaskStopRequested(TaskEntry, frozen=True, tag="task.stop_requested"):
    """Asks for a task to be stopped."""

    reason: StopReason


class TaskEnded(TaskEntry, frozen=True, tag="task.ended"):
    """A task's outcome.

    Without an `exit_code` it never started, and `error` says why; or it is `lost`, and its outcome unknown.
    Death by a signal is 128 plus the signal's number. `description` is what the task wrote to its description file.
    `result` is any JSON value. An `error` beside an exit code says why its result could not be taken.
    `output` has the size and SHA-256 of what it printed, but no hash if it read a private event.
    """

    at: datetime
    exit_code: int | None = None
    description: str | None = None
    error: Wording | None = None
    lost: bool = False
    output: Output | None = None
    result: Any = None


class AgentEntry(BaseEntry, frozen=True):
    agent: str


class AgentConnected(AgentEntry, frozen=True, tag="agent.connected"):
    """An agent connected. `process` names this start of it. With `new_home`, it knows nothing of its jobs."""

    process: str
    machine: str
    new_home: bool = False


class AgentCaughtUp(AgentEntry, frozen=True, tag="agent.caught_up"):
    """An agent has reported what happened while it or the engine was away."""


class AgentHoldChanged(AgentEntry, frozen=True, tag="agent.hold_changed"):
    """An agent was held or released."""

    held: bool


class AgentSilent(AgentEntry, frozen=True, tag="agent.fell_silent"):
    """An agent has not been heard from within the timeout."""


class JobAssigned(JobEntry, frozen=True, tag="job.assigned"):
    """Every task of the attempt belongs to this agent, for good."""

    attempt: int
    agent: str


class DeadlinePostponed(JobEntry, frozen=True, tag="job.deadline_postponed"):
    """A job's deadline came, and is judged once its agent has caught up or fallen silent."""

    kind: TimerKind
    due: datetime
