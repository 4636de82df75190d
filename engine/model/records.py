"""What the projections know of an event, a job and a run. An id is the position of the entry that made the thing."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from latchlog.engine.model.definitions import ForEach, JobDefinition, Outcome, WorkflowDefinition
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.structs import quick_to_set

# The key of the one queue that an event definition without `keyed` has.
NO_KEY = ""

Day = date
TaskStatus = Literal["StartAttempted", "Running", "FinishedOk", "Failed", "Unknown"]
PhaseStatus = Literal["Running", "FinishedOk", "Failed", "Skipped", "Unknown"]
RunStatus = Literal["Open", "Completed", "Cancelled"]
StopReason = Literal["killed", "stopped", "job_failed"]
# What a reschedule has a job wait for. Only a time of day follows the clock when that is set.
Rescheduled = Literal["span", "time_of_day"]


class Origin(Struct, frozen=True, omit_defaults=True, gc=False):
    """The outside cause that something descends from, how many automatic steps away, and its business date.

    `requesters` brought it about, and so may not approve it. They are noted only where some job needs approval."""

    root: int
    depth: int = 0
    date: Day | None = None
    requesters: tuple[str, ...] = ()

    def replacing(self, earlier: "Origin") -> "Origin":
        """This origin as the new one of a job or run. Whoever asked for that before has still asked for it."""
        if not earlier.requesters:
            return self
        return Origin(self.root, self.depth, self.date, tuple(dict.fromkeys(earlier.requesters + self.requesters)))


class Source(Struct, frozen=True, omit_defaults=True):
    """What fired a command: the actor to record, its origin, and the job and run that blank fields mean.

    `scope` is that of its definition, and limits what the command may name."""

    actor: str
    origin: Origin
    job: int | None = None
    definition: str | None = None
    run: int | None = None
    workflow: str | None = None
    scope: tuple[str, ...] = ()


class Secret(Struct, frozen=True, gc=False):
    """Stands for a secret's value, which only effects may look up."""

    name: str
    version: str


# Text with its tokens resolved: plain, or in pieces where it holds secrets.
Resolved = str | tuple[str | Secret, ...]


class TakenEvent(Struct, frozen=True, omit_defaults=True, gc=False):
    id: int
    event: str
    key: str | None = None
    comment: str | None = None
    data: Any = None


class Dependency(Struct, frozen=True, omit_defaults=True, gc=False):
    job: int
    outcome: Outcome = "ok"


class Output(Struct, frozen=True, omit_defaults=True, gc=False):
    """The size and SHA-256 of a task's stored output, and how much was dropped from its middle."""

    size: int
    digest: str
    dropped: int = 0


class OutputTail(Struct, frozen=True, gc=False):
    """Asks for the last lines of the output that is stored under a task's `id`."""

    task: str
    id: str
    lines: int


class GivenApproval(Struct, frozen=True, gc=False):
    actor: str
    time: datetime
    comment: str


@quick_to_set
class TaskRun(Struct, omit_defaults=True, gc=False):
    """One task of an attempt, with `arguments` and `env` as resolved. Only `node` may launch it, under its `id`."""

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


@quick_to_set
class PhaseRun(Struct, omit_defaults=True, gc=False):
    """One phase of an attempt. `steps` counts the `before` and `after` steps taken; `error` says why one failed."""

    name: str
    status: PhaseStatus
    tasks: dict[str, TaskRun] = {}
    steps: int = 0
    error: str | None = None


class Waiter(Struct, kw_only=True, omit_defaults=True, gc=False):
    """What jobs and runs share: both pass gates and take events.

    `owner` is `job:NAME` or `workflow:NAME`. `gate` is where it waits, even while its status says it is late.
    `excused` names the waits that don't apply or were waived, `checked` those whose conditions were evaluated.
    `parameters` are a job's parameters or a run's properties. `positions` are those of the entries about it.
    """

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
    # The keys that its waits name, by event, as resolved at its event gate.
    wait_keys: dict[str, str] | None = None
    raised: tuple[int, ...] = ()
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # The schedule that made it. The jobs of a run have none.
    schedule: str | None = None


@quick_to_set
class Job(Waiter, kw_only=True, tag="job", tag_field="kind"):
    """One submission of a job definition. A field that is added here is added to `StoredJob` too."""

    spec: JobDefinition
    status: Status
    reason: str | None = None
    frequency: str | None = None
    profile: str | None = None
    enabled: dict[str, bool] | None = None
    run: int | None = None
    workflow: str | None = None
    # Its name in the workflow. A job that joined the run has none.
    member: str | None = None
    # The fan-out that it belongs to, and the item that it has been given.
    for_each: ForEach | None = None
    item: str | None = None
    after: tuple[Dependency, ...] = ()
    unfinished_predecessors: int = 0
    # How many jobs wait for its failure, and how many of them have yet to succeed.
    handlers: int = 0
    handlers_left: int = 0
    orphaned_handler: bool = False
    # What it keeps of a run that has closed.
    run_properties: dict[str, str] | None = None
    run_events: tuple[TakenEvent, ...] = ()
    # The parameters that still hold their tokens.
    unresolved: tuple[str, ...] = ()
    # The parameters that the definitions gave it, as written there. A restart follows an edit to one of these.
    defaults: dict[str, str] | None = None
    triggered: tuple[int, ...] = ()
    parent: int | None = None
    child: int | None = None
    attempt: int = 1
    retries: int = 0
    late_at: datetime | None = None
    has_slot: bool = False
    phases: list[PhaseRun] = []
    # The tasks and steps that a restart from failure leaves out, as `phase/name`.
    succeeded: tuple[str, ...] = ()
    # Those of them that this attempt began with.
    left_out: tuple[str, ...] = ()
    # What its tasks gave as their results, by `phase/name`.
    results: dict[str, Any] | None = None
    error_flag: bool = False
    killed: bool = False
    # The index of the first phase that began after a kill, and whether a second kill has ended the clean-up.
    cleanup_from: int | None = None
    cleanup_killed: bool = False
    lost: bool = False
    overran: bool = False
    # Its timeout, and nobody else, killed this attempt.
    timed_out: bool = False
    # The agent that has the present attempt.
    agent: str | None = None
    assigned_at: datetime | None = None
    # The deadlines that passed, and are judged once its agent has reported.
    overdue: dict[str, datetime] = {}
    exit_code: int | None = None
    description: str = ""
    # Who submitted or restarted a job that needs approval, and who has approved it since.
    requesters: tuple[str, ...] = ()
    approvals: tuple[GivenApproval, ...] = ()
    approved_properties: dict[str, str] | None = None
    # Set if `held_until` comes from a reschedule, and not from a hold.
    rescheduled: Rescheduled | None = None
    # Its definition's priority, if a command has put another in `spec`.
    defined_priority: int | None = None


@quick_to_set
class Run(Waiter, kw_only=True, tag="run", tag_field="kind"):
    """One build of a workflow, for a business date. A field that is added here is added to `StoredRun` too."""

    spec: WorkflowDefinition
    status: RunStatus
    jobs: list[int] = []
    # The same, by the name that `after` knows them under.
    members: dict[str, list[int]] = {}
    # For each name that has fanned out, the attempt of the job whose result gave the items.
    fanned_out: dict[str, int] = {}
    # The id of that job, where it is not the first of its name.
    later_sources: dict[str, int] = {}
    # For each job, the jobs that wait for it and on which outcome.
    dependants: dict[int, list[Dependency]] = {}
    unfinished: int = 0
    # How many of its jobs are at the dependency gate.
    waiting: int = 0
    # Its jobs whose failure is not handled.
    troubled: dict[int, None] = {}
    failed: bool = False
    # It completed before it was reopened, so its `raise` and `on_completion` have fired.
    completed_before: bool = False


@lru_cache(maxsize=64)
def glob_for_part(text: str) -> str:
    """A glob for the names that contain the text, in any case. SQLite's own matching knows only ASCII's cases."""

    def either_case(character: str) -> str:
        forms = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
        return f"[{''.join(forms)}]" if len(forms) > 1 or character in "*?[" else character

    return f"*{''.join(map(either_case, text))}*"


class RecordQuery(Struct, frozen=True, kw_only=True):
    """Selects jobs or runs with ids between `after` and `before`: the oldest `limit` of them, or the newest.

    The definition is one of those `among`, and `name_contains` is part of its name, in any case. The business dates
    are both included."""

    kind: Literal["job", "run"] = "job"
    definition: str | None = None
    among: frozenset[str] | None = None
    statuses: tuple[str, ...] = ()
    run: int | None = None
    name_contains: str = ""
    from_date: date | None = None
    to_date: date | None = None
    after: int = 0
    before: int = 2**63 - 1
    limit: int = 1_000
    newest: bool = False

    def matches(self, record: Job | Run) -> bool:
        return (
            record.__struct_config__.tag == self.kind
            and self.after < record.id < self.before
            and self.definition in (None, record.definition)
            and (self.among is None or record.definition in self.among)
            and (not self.statuses or record.status in self.statuses)
            and (self.run is None or (isinstance(record, Job) and record.run == self.run))
            and (not self.name_contains or fnmatchcase(record.definition, glob_for_part(self.name_contains)))
            and (self.from_date is None or record.date >= self.from_date)
            and (self.to_date is None or record.date <= self.to_date)
        )

    def select(self, records: Iterable[Job | Run]) -> list[Job | Run]:
        """Those of the records that it selects, oldest first."""
        found = sorted(filter(self.matches, records), key=lambda record: record.id)
        return found[-self.limit :] if self.newest else found[: self.limit]

    def count(self, records: Iterable[Job | Run]) -> Counter[str]:
        """How many of the records match, by definition."""
        return Counter(record.definition for record in records if self.matches(record))
