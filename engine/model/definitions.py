"""Definitions in the form the log stores: shorthands expanded, text commands parsed and paths absolute."""

from datetime import date, time, timedelta
from typing import Any, Literal

from msgspec import Struct, field

from latchlog.engine.model.commands import Command

DEFAULT_QUEUE = "default"
EMAIL_TARGET = "email"
# The phase and the task that a job's `run` or `python` stands for.
MAIN = "main"

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Outcome = Literal["ok", "failed", "any"]
# How much of a resource a job uses.
Amount = int | Literal["all"]
Operator = Literal[
    "EqualTo", "NotEqualTo", "GreaterThan", "GreaterThanOrEqualTo", "LessThan", "LessThanOrEqualTo", "Contains", "Range"
]


class Definition(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True): ...


class Calendar(Definition, frozen=True):
    market: str | None = None
    country: str | None = None
    holidays: tuple[date, ...] = ()
    weekend: tuple[Weekday, ...] | None = None
    not_holidays: tuple[date, ...] = ()


class DayRule(Definition, frozen=True, kw_only=True):
    """A day matches when it meets every part given. Negative `month_days` and `workday` count from the month's end."""

    days: tuple[Weekday, ...] = ()
    month_days: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    dates: tuple[date, ...] = ()
    calendar: str | None = None
    workday: int | None = None
    non_working: Literal["skip", "before", "after"] | None = None
    every_weeks: int | None = None
    starting: date | None = None


class Opening(DayRule, frozen=True):
    """A span of a window, from `from` up to `until`. An `until` that is not after `from` lies in the next day."""

    start: time = field(default=time(0), name="from")
    until: time = time(0)


class Window(Definition, frozen=True):
    open: tuple[Opening, ...]
    excluded: str | None = field(default=None, name="except")
    timezone: str | None = None


class WindowCondition(Definition, frozen=True):
    name: str
    state: Literal["open", "closed"] = field(default="open", name="is")
    timezone: str | None = None


class QueueDefinition(Definition, frozen=True):
    limit: int = 32
    window: str | None = None


class Resource(Definition, frozen=True):
    capacity: int = 1


class FileRule(Definition, frozen=True):
    directory: str
    pattern: str = "*"
    move_to: str | None = None
    settle: timedelta = timedelta(seconds=2)
    marker: str | None = None
    min_size: int = 0
    key: str | None = None
    comment: str | None = None
    agent: str | None = None


class Expected(DayRule, frozen=True):
    """The time of day by which an event should have come, on the business dates that match."""

    by: time


class EventDefinition(Definition, frozen=True):
    keyed: bool | Literal["date"] = False
    raise_comment: str | None = None
    clear_comment: str | None = None
    require_raise_comment: bool = False
    require_clear_comment: bool = False
    on_clear: tuple[Command, ...] = ()
    expire_after: timedelta | None = None
    files: tuple[FileRule, ...] = ()
    several_a_day: bool = False
    expected: Expected | None = None
    private: bool = False
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()


class Wait(Definition, frozen=True):
    """An event to wait for. Waits with the same `group` were written under one `any`, and one of them is enough."""

    event: str
    auto_submit: Literal["never", "always", "only_one"] = "never"
    clears: bool = False
    clear_comment: str | None = None
    when: str | None = None
    window: WindowCondition | None = None
    key: str | None = None
    group: int | None = None


class Raise(Definition, frozen=True):
    """An event to raise on a job's `status`, or a run's `Completed` or `Failed`. Left out, that means success."""

    event: str
    status: str | None = None
    comment: str | None = None
    when: str | None = None
    window: WindowCondition | None = None
    data: Any = None


class Frequency(DayRule, frozen=True):
    name: str


class Retries(Definition, frozen=True):
    """Each delay is `backoff` times the one before. `on` lists the exit codes to retry, and may hold `timeout`."""

    count: int
    delay: timedelta = timedelta(0)
    backoff: float = 1.0
    max_delay: timedelta | None = None
    on: tuple[int | str, ...] | None = None


class Comparison(Definition, frozen=True):
    operator: Operator
    value: str
    end: str | None = None


class Trigger(Definition, frozen=True):
    """A command that a job fires, on exactly one of `status`, `exit_description` and `expression`."""

    command: Command
    status: str | None = None
    exit_description: Comparison | None = None
    expression: str | None = None
    frequency: str | None = None


class AppCode(Definition, frozen=True):
    """Where a function of an App is: the folder to import from, or a script. `version` changes with its source."""

    path: str
    version: str


class Task(Definition, frozen=True):
    """One of `run`, `python` and `download` to carry out. `to`, `max_size` and `timeout` belong to a download."""

    run: str | tuple[str, ...] | None = None
    python: str | None = None
    inline: bool = False
    download: str | None = None
    to: str | None = None
    max_size: int = 10_000_000_000
    timeout: timedelta = timedelta(hours=1)
    service: bool = False
    input_from: str | None = None
    env: dict[str, str] = {}
    ok_exit_codes: tuple[int, ...] | None = None
    shell: tuple[str, ...] | None = None
    app: AppCode | None = None


class PhaseStep(Definition, frozen=True):
    """A `run_job` or a `stop`, around a phase. `stop` is `Job/task`, or `task` for a service of this job."""

    run_job: str | None = None
    blocking: bool = False
    stop: str | None = None


class Phase(Definition, frozen=True):
    name: str
    tasks: dict[str, Task] = {}
    execute: Literal["on_success", "regardless", "on_failure"] = "on_success"
    clear_error: bool = False
    enabled: bool = True
    before: tuple[PhaseStep, ...] = ()
    after: tuple[PhaseStep, ...] = ()


class Recipient(Definition, frozen=True):
    """A `notify` target that is also sent the last `output` lines that the job printed."""

    target: str
    output: int = 0


class Approval(Definition, frozen=True):
    """How many different people must approve a job. `by` holds globs for their names; without it, anyone may."""

    count: int = 1
    by: tuple[str, ...] = ()


class JobDefinition(Definition, frozen=True):
    """What a job runs, and when. `planned_end_at` is a `planned_end` that was written as a time of day."""

    phases: tuple[Phase, ...] = ()
    parameters: dict[str, str | None] = {}
    env: dict[str, str] = {}
    directory: str = "."
    agent: str | None = None
    run_as: str | None = None
    queue: str = DEFAULT_QUEUE
    priority: int = 0
    ok_exit_codes: tuple[int, ...] = (0,)
    retries: Retries | None = None
    wait: tuple[Wait, ...] = ()
    raises: tuple[Raise, ...] = field(default=(), name="raise")
    frequencies: tuple[Frequency, ...] = ()
    late_to_start_after: timedelta | None = None
    latest_start_after: timedelta | None = None
    planned_end: timedelta | None = None
    planned_end_at: time | None = None
    late_to_finish_after: timedelta | None = None
    max_run_time: timedelta | None = None
    timeout: timedelta | None = None
    shell: tuple[str, ...] | None = None
    triggers: tuple[Trigger, ...] = ()
    notify: tuple[str | Recipient, ...] = ()
    calendar: str | None = None
    due: time | None = None
    approval: Approval | None = None
    in_order: bool = False
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    uses: dict[str, Amount] = {}
    parameter_types: dict[str, dict[str, Any]] = {}
    scope: tuple[str, ...] = ()


class Profile(Definition, frozen=True):
    phases: dict[str, bool] = {}
    parameters: dict[str, str] = {}


class After(Definition, frozen=True):
    job: str
    outcome: Outcome = "ok"


class ForEach(Definition, frozen=True, kw_only=True):
    """Makes a job for each item of an earlier job's result, with the item in the parameter `as`, `limit` at a time."""

    job: str
    result: str | None = None
    parameter: str = field(name="as")
    limit: int | None = None


class WorkflowJob(Definition, frozen=True):
    """A job's place in a workflow. `job` names its definition, where that is not the name it has here.

    `due` takes the place of the definition's, in this workflow.
    """

    after: tuple[After, ...] = ()
    parameters: dict[str, str] = {}
    profile: str | None = None
    job: str | None = None
    for_each: ForEach | None = None
    not_before: time | None = None
    due: time | None = None


class WorkflowDefinition(Definition, frozen=True):
    jobs: dict[str, WorkflowJob]
    properties: dict[str, str] = {}
    on_completion: tuple[Command, ...] = ()
    wait: tuple[Wait, ...] = ()
    raises: tuple[Raise, ...] = field(default=(), name="raise")
    calendar: str | None = None
    due: time | None = None
    in_order: bool = False
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()

    @property
    def job_definitions(self) -> list[str]:
        return [member.job or name for name, member in self.jobs.items()]


class Schedule(DayRule, frozen=True):
    """The times to `submit` a job or `build` a workflow. `parameters` become a built run's properties."""

    cron: str | tuple[str, ...]
    submit: str | None = None
    build: str | None = None
    missed: Literal["once", "all", "skip"] = "once"
    timezone: str | None = None
    parameters: dict[str, str] = {}
    profile: str | None = None
    overlap: Literal["wait", "skip", "allow"] = "wait"
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    clock_changes: Literal["follow", "once"] | None = None
    scope: tuple[str, ...] = ()


# The fields of a schedule that say when it fires.
SCHEDULE_TIMING = ("cron", "timezone", "clock_changes", *DayRule.__struct_fields__)


class Stream(Definition, frozen=True):
    """Entries go out to `webhook` or `nats`; or raises come in from `nats`, as `actor` and within `scope`."""

    webhook: str | None = None
    secret: str | None = None
    nats: str | None = None
    subject: str | None = None
    types: tuple[str, ...] = ()
    direction: Literal["out", "in"] = "out"
    actor: str | None = None
    scope: tuple[str, ...] = ()

    @property
    def is_inbound(self) -> bool:
        return self.direction == "in"


class Definitions(Definition, frozen=True):
    timezone: str = "UTC"
    day_starts: time = time(0)
    targets: dict[str, str] = {}
    alerts: tuple[str, ...] = ()
    properties: dict[str, str] = {}
    calendars: dict[str, Calendar] = {}
    windows: dict[str, Window] = {}
    queues: dict[str, QueueDefinition] = {}
    agent_groups: dict[str, tuple[str, ...]] = {}
    events: dict[str, EventDefinition] = {}
    jobs: dict[str, JobDefinition] = {}
    profiles: dict[str, Profile] = {}
    workflows: dict[str, WorkflowDefinition] = {}
    schedules: dict[str, Schedule] = {}
    streams: dict[str, Stream] = {}
    resources: dict[str, Resource] = {}
