"""The rows of a definition's history and of the reports."""

from datetime import datetime
from typing import Any, Literal

from latchlog.engine.model.records import Day
from latchlog.engine.model.views import View

DeadlineKind = Literal[
    "at_risk", "due", "late_to_start", "latest_start", "late_to_finish", "max_run_time", "timeout", "event_overdue"
]


class FieldChange(View, frozen=True):
    """`path` leads into the stored definition, like `wait.0.event`. Null stands for a default, or for nothing."""

    path: str
    before: Any
    after: Any


class DefinitionChange(View, frozen=True):
    """What one apply did to a definition, which is named like `jobs.Load`."""

    position: int
    time: datetime
    actor: str
    definition: str
    change: Literal["added", "changed", "removed"]
    comment: str | None
    source: str | None
    differences: list[FieldChange]


class Intervention(View, frozen=True):
    """One thing done from outside. `action` is a command's type, or that of the entry if it needs no command.

    `subject` names what it was done to, and `subject_id` is that job, run, event or alert. `details` holds the rest.
    """

    position: int
    time: datetime
    actor: str
    action: str
    subject: str | None
    subject_id: int | None
    comment: str | None
    details: dict[str, Any]

    @property
    def id(self) -> int:
        return self.position


class JobStatistics(View, frozen=True):
    """The attempts of one definition that ended in a period. A retry is an attempt, and a mark by hand is none.

    The durations are those of the attempts that succeeded. `trend` compares the median of their later half with that
    of the earlier: 0.25 is a quarter slower. It needs four of them.
    """

    definition: str
    attempts: int
    succeeded: int
    failed: int
    success_rate: float
    p50_seconds: float | None
    p90_seconds: float | None
    p99_seconds: float | None
    max_seconds: float | None
    trend: float | None


class MissedDeadline(View, frozen=True):
    """A deadline that was missed or, for `at_risk`, expected to be. `subject` names the job, workflow or event.

    `ended_at` is when the job or run ended or the event came, if it has, and `status` is how it then stood, or else
    stands now. A later rerun of work that had succeeded changes neither.
    """

    position: int
    time: datetime
    kind: DeadlineKind
    subject: str
    subject_id: int | None
    date: Day
    due: datetime
    ended_at: datetime | None
    status: str
