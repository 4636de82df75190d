"""Entries about jobs and their queues."""

from datetime import datetime
from typing import Literal

from latchlog.engine.model.entries.base import (
    BaseEntry,
)
from latchlog.engine.model.records import (
    Day,
    Dependency,
    Origin,
    Rescheduled,
)
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.stored import StoredJob


class JobEntry(BaseEntry, frozen=True):
    job: int


class JobSubmitted(BaseEntry, frozen=True, tag="job.submitted"):
    """A new job, whose id is this entry's position. If an event submitted it, `cause` is that event's id.

    `orphaned_handler` says that it waits on the failure of a job that was not built.
    `unresolved` names the parameters whose values come from the definitions and hold tokens.
    `defaulted` names all whose values come from there. `member` is the name that a workflow built it under.
    A job that a fan-out made for an `item` has the definition of the job that it is a `copy_of`.
    With `start_asked`, that one was being started by hand, so neither `requested` nor a past deadline stops this one.
    """

    definition: str
    key: str
    date: Day
    requested: datetime
    origin: Origin
    parameters: dict[str, str] = {}
    held: bool = False
    frequency: str | None = None
    profile: str | None = None
    enabled: dict[str, bool] | None = None
    run: int | None = None
    after: tuple[Dependency, ...] = ()
    orphaned_handler: bool = False
    parent: int | None = None
    late_at: datetime | None = None
    unresolved: tuple[str, ...] = ()
    defaulted: tuple[str, ...] = ()
    member: str | None = None
    schedule: str | None = None
    copy_of: int | None = None
    item: str | None = None
    start_asked: bool = False


class ParametersResolved(JobEntry, frozen=True, tag="job.parameters_resolved"):
    """The tokens in a job's `unresolved` parameters got their values."""

    parameters: dict[str, str]


class JobStatusChanged(JobEntry, frozen=True, tag="job.status_changed"):
    """A job has a new status. `at` is when a task's report says it happened, and `origin` replaces the job's."""

    definition: str
    status: Status
    reason: str | None = None
    at: datetime | None = None
    exit_code: int | None = None
    description: str | None = None
    comment: str | None = None
    origin: Origin | None = None


class JobGateChanged(JobEntry, frozen=True, tag="job.gate_changed"):
    """A job moved to another gate and kept its status: it is `LateToStart`, or is taking an edited definition."""

    gate: Status


class JobHoldChanged(JobEntry, frozen=True, tag="job.hold_changed"):
    """A job was held or released."""

    held: bool
    origin: Origin | None = None
    until: datetime | None = None
    rescheduled: Rescheduled | None = None


class JobPriorityChanged(JobEntry, frozen=True, tag="job.priority_changed"):
    """A job that has not started was given another priority."""

    priority: int


class JobRestarted(JobEntry, frozen=True, tag="job.restarted"):
    """A job begins a new attempt. `succeeded` names the tasks that it leaves out."""

    attempt: int
    origin: Origin
    due: datetime | None = None
    retry: bool = False
    succeeded: tuple[str, ...] = ()


class JobRedefined(JobEntry, frozen=True, tag="job.redefined"):
    """A restart gives a finished or waiting job the definition in force, which was `applied` at that position.

    `parameters` are those that the definition added or edited, and `unresolved` names those of them with tokens.
    """

    applied: int
    parameters: dict[str, str] = {}
    unresolved: tuple[str, ...] = ()
    late_at: datetime | None = None


class PredecessorsAdded(JobEntry, frozen=True, tag="job.predecessors_added"):
    """A job now waits for these jobs too, which came to its run after the build."""

    after: tuple[Dependency, ...]


class ParametersReset(JobEntry, frozen=True, tag="job.parameters_reset"):
    """For a restart, these parameters are as written again, since the results that they read may change."""

    names: tuple[str, ...]


class ItemAssigned(JobEntry, frozen=True, tag="job.item_assigned"):
    """A job of a fan-out was given an item, or has none since its item left the list."""

    item: str | None


class JobRecalled(JobEntry, frozen=True, tag="job.recalled"):
    """Brings a finished job back into memory to be acted on."""

    record: StoredJob


class JobKillRequested(JobEntry, frozen=True, tag="job.kill_requested"):
    """A job's tasks are to be killed."""


class ApprovalRequired(JobEntry, frozen=True, tag="job.approval_required"):
    """A job that was submitted or restarted needs approval, which none of `requesters` may give."""

    requesters: tuple[str, ...] = ()


class JobApproved(JobEntry, frozen=True, tag="job.approved"):
    """The entry's actor approved the job.

    The first approval fixes the `properties` that its tasks will be given, with each result under its token's text.
    """

    comment: str
    properties: dict[str, str] = {}


class RiskChanged(BaseEntry, frozen=True, tag="risk.changed"):
    """A job or run is now expected to miss its `due`, or no longer is."""

    waiter: int
    at_risk: bool
    expected_end: datetime
    due: datetime


class JobOverran(JobEntry, frozen=True, tag="job.overran"):
    """A job ran past its `max_run_time`."""


class JobTimedOut(JobEntry, frozen=True, tag="job.timed_out"):
    """It reached its `timeout`. That ends the attempt as a kill does, except that it may be retried."""


class JobSlotChanged(JobEntry, frozen=True, tag="job.slot_changed"):
    """A running job gave up its queue slot, asked for one again, or got it."""

    slot: Literal["released", "wanted", "retaken"]


class JobBlocked(JobEntry, frozen=True, tag="job.blocked"):
    """A Queued job waits for others to end, and its queue goes on. `semaphores` read like `schedule:Sync`."""

    semaphores: tuple[str, ...]


class JobUnblocked(JobEntry, frozen=True, tag="job.unblocked"):
    """A blocked job's turn has come, and its queue may start it."""


class QueueHoldChanged(BaseEntry, frozen=True, tag="queue.hold_changed"):
    """A queue was held or released."""

    queue: str
    held: bool
    until: datetime | None = None
