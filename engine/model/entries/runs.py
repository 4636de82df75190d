"""Entries about the runs of workflows."""

from datetime import datetime

from latchlog.engine.model.commands import Command
from latchlog.engine.model.entries.base import (
    BaseEntry,
)
from latchlog.engine.model.records import (
    Day,
    Origin,
    RunStatus,
    Source,
)
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.stored import StoredRun


class RunBuilt(BaseEntry, frozen=True, tag="run.built"):
    """A new run of a workflow, whose id is this entry's position."""

    workflow: str
    key: str
    date: Day
    requested: datetime
    origin: Origin
    properties: dict[str, str] = {}
    held: bool = False
    schedule: str | None = None


class RunEntry(BaseEntry, frozen=True):
    run: int


class RunGateChanged(RunEntry, frozen=True, tag="run.gate_changed"):
    """A run moved to another gate. Without one, it has passed them all and its jobs may go."""

    gate: Status | None


class RunHoldChanged(RunEntry, frozen=True, tag="run.hold_changed"):
    """A run was held or released."""

    held: bool
    origin: Origin | None = None
    until: datetime | None = None


class RunFailed(RunEntry, frozen=True, tag="run.failed"):
    """The first of the run's jobs to fail with no handler. The run stays open."""

    job: int


class RunClosed(RunEntry, frozen=True, tag="run.closed"):
    """A run completed or was cancelled."""

    workflow: str
    status: RunStatus


class RunFannedOut(RunEntry, frozen=True, tag="run.fanned_out"):
    """The run's jobs named `member` take their `count` items from that attempt of the job `source`."""

    member: str
    source: int
    attempt: int
    count: int


class RunReopened(RunEntry, frozen=True, tag="run.reopened"):
    """A closed run is open again, for a restart or a mark. Its jobs have been recalled."""

    record: StoredRun


class BuildPostponed(BaseEntry, frozen=True, tag="build.postponed"):
    """An automatic build waits for the open run `run` to close."""

    run: int
    command: Command
    source: Source


class BuildResumed(BaseEntry, frozen=True, tag="build.resumed"):
    """The oldest build that was put off for this date is tried again."""

    workflow: str
    date: Day
