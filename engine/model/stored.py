"""How the log holds a finished job, a closed run, and a step that was put off.

The records and steps are the engine's working memory, and change with it. These types are part of the stored format,
and only grow. Values cross by field name, so a field that is added there is added here too, with a default.
"""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from latchlog.engine.model.commands import Command
from latchlog.engine.model.definitions import ForEach, JobDefinition, WorkflowDefinition
from latchlog.engine.model.records import (
    Day,
    Dependency,
    GivenApproval,
    Job,
    Origin,
    Output,
    PhaseStatus,
    Rescheduled,
    Resolved,
    Run,
    RunStatus,
    Source,
    StopReason,
    TakenEvent,
    TaskStatus,
)
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.steps import Step


class Stored(Struct, frozen=True, omit_defaults=True, gc=False): ...


class StoredTask(Stored, frozen=True, kw_only=True):
    status: TaskStatus
    requested_at: datetime
    id: str | None = None
    arguments: tuple[Resolved, ...] | None = None
    env: dict[str, Resolved] | None = None
    node: str = ""
    machine: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    exit_code: int | None = None
    description: str = ""
    error: str | None = None
    output: Output | None = None
    stopping: StopReason | None = None
    stop_requested_at: datetime | None = None
    reused: bool = False
    templates: tuple[str, ...] = ()


class StoredPhase(Stored, frozen=True, kw_only=True):
    name: str
    status: PhaseStatus
    tasks: dict[str, StoredTask] = {}
    steps: int = 0
    error: str | None = None


class StoredWaiter(Stored, frozen=True, kw_only=True):
    id: int
    definition: str
    owner: str
    key: str
    date: Day
    requested: datetime
    origin: Origin
    positions: list[int]
    gate: Status | None = None
    due: datetime | None = None
    held: bool = False
    held_until: datetime | None = None
    busy: bool = False
    parameters: dict[str, str] = {}
    taken: dict[str, TakenEvent] = {}
    excused: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()
    wait_keys: dict[str, str] | None = None
    raised: tuple[int, ...] = ()
    started_at: datetime | None = None
    ended_at: datetime | None = None
    schedule: str | None = None


class StoredJob(StoredWaiter, frozen=True, kw_only=True, tag="job", tag_field="kind"):
    spec: JobDefinition
    status: Status
    reason: str | None = None
    frequency: str | None = None
    profile: str | None = None
    enabled: dict[str, bool] | None = None
    run: int | None = None
    workflow: str | None = None
    member: str | None = None
    for_each: ForEach | None = None
    item: str | None = None
    after: tuple[Dependency, ...] = ()
    unfinished_predecessors: int = 0
    handlers: int = 0
    handlers_left: int = 0
    orphaned_handler: bool = False
    run_properties: dict[str, str] | None = None
    run_events: tuple[TakenEvent, ...] = ()
    unresolved: tuple[str, ...] = ()
    defaults: dict[str, str] | None = None
    triggered: tuple[int, ...] = ()
    parent: int | None = None
    child: int | None = None
    attempt: int = 1
    retries: int = 0
    late_at: datetime | None = None
    has_slot: bool = False
    phases: list[StoredPhase] = []
    succeeded: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    results: dict[str, Any] | None = None
    error_flag: bool = False
    killed: bool = False
    cleanup_from: int | None = None
    cleanup_killed: bool = False
    lost: bool = False
    overran: bool = False
    timed_out: bool = False
    agent: str | None = None
    assigned_at: datetime | None = None
    overdue: dict[str, datetime] = {}
    exit_code: int | None = None
    description: str = ""
    requesters: tuple[str, ...] = ()
    approvals: tuple[GivenApproval, ...] = ()
    approved_properties: dict[str, str] | None = None
    rescheduled: Rescheduled | None = None
    defined_priority: int | None = None


class StoredRun(StoredWaiter, frozen=True, kw_only=True, tag="run", tag_field="kind"):
    spec: WorkflowDefinition
    status: RunStatus
    jobs: list[int] = []
    members: dict[str, list[int]] = {}
    fanned_out: dict[str, int] = {}
    dependants: dict[int, list[Dependency]] = {}
    unfinished: int = 0
    waiting: int = 0
    troubled: dict[int, None] = {}
    failed: bool = False
    completed_before: bool = False
    later_sources: dict[str, int] = {}


class StoredStep(Stored, frozen=True, kw_only=True):
    """`step` names the kind, and each kind uses its own few of the fields."""

    step: Literal[
        "advance",
        "dispatch",
        "execute",
        "fill_date",
        "hand_out",
        "pay",
        "promote",
        "propagate",
        "reopen",
        "rerun",
    ]
    cause: int
    waiter: int | None = None
    job: int | None = None
    status: Status | None = None
    revised: bool = False
    event: str | None = None
    owner: str | None = None
    key: str | None = None
    workflow: str | None = None
    date: Day | None = None
    queue: str | None = None
    command: Command | None = None
    source: Source | None = None
    attempt: int | None = None
    actor: str | None = None
    jobs: tuple[int, ...] = ()


def store_job(job: Job) -> StoredJob:
    return msgspec.convert(job, StoredJob, from_attributes=True)


def load_job(stored: StoredJob) -> Job:
    return msgspec.convert(stored, Job, from_attributes=True)


def store_run(run: Run) -> StoredRun:
    return msgspec.convert(run, StoredRun, from_attributes=True)


def load_run(stored: StoredRun) -> Run:
    return msgspec.convert(stored, Run, from_attributes=True)


def store_step(step: Step) -> StoredStep:
    return msgspec.convert({"step": step.__struct_config__.tag, **msgspec.structs.asdict(step)}, StoredStep)


def load_step(stored: StoredStep) -> Step:
    step: Step = msgspec.convert(stored, Step, from_attributes=True)
    return step
