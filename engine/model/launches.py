"""What the engine hands to whoever runs tasks."""

from datetime import datetime

from msgspec import Struct

from latchlog.engine.model.definitions import Task
from latchlog.engine.model.records import Day, Resolved, TakenEvent


class TaskLaunch(Struct, frozen=True, omit_defaults=True, gc=False):
    """`arguments` is a `run` list, or a download's URL and destination, with tokens resolved.

    `templates` names the values of `env` that refer to inherited variables. `spec.shell` may be the job's.
    """

    id: str
    name: str
    spec: Task
    arguments: tuple[Resolved, ...] | None = None
    env: dict[str, Resolved] | None = None
    templates: tuple[str, ...] = ()


class Launch(Struct, frozen=True, omit_defaults=True, gc=False):
    """One task, or a chain in which each task's output is piped into the next. If `stopped`, it must not start.

    `key_ids` name the keys that opened its private events. With an `error` they could not be opened, and it fails.
    `unmoved_files` are the ids of its events whose files must not have changed.
    """

    tasks: tuple[TaskLaunch, ...]
    job: int
    definition: str
    attempt: int
    phase: str
    date: Day
    directory: str
    requested_at: datetime
    parameters: dict[str, str] = {}
    events: tuple[TakenEvent, ...] = ()
    agent: str | None = None
    run_as: str | None = None
    stopped: bool = False
    key_ids: tuple[str, ...] = ()
    error: str | None = None
    unmoved_files: tuple[int, ...] = ()


class TaskContext(Struct, frozen=True, kw_only=True):
    """What a Python task that takes an argument is called with. `env` is the task's own `env`, secrets filled in."""

    job_id: int
    job_name: str
    date: Day
    directory: str
    parameters: dict[str, str]
    env: dict[str, str]
    events: tuple[TakenEvent, ...]


def task_id(incarnation: str, job: int, attempt: int, phase_index: int, task_index: int) -> str:
    """Names one launch of one task, and is safe as a file name."""
    return f"{incarnation}-{job}-{attempt}-{phase_index}-{task_index}"


def job_of(task_id: str) -> int:
    return int(task_id.split("-")[-4])
