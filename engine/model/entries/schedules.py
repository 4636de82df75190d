"""Entries about schedules and their backfills."""

from datetime import date, datetime
from typing import Literal

from latchlog.engine.model.entries.base import (
    BaseEntry,
)
from latchlog.engine.model.records import (
    Day,
)


class ScheduleEntry(BaseEntry, frozen=True):
    schedule: str


class SchedulePlanned(ScheduleEntry, frozen=True, tag="schedule.planned"):
    """A schedule's next time was worked out."""

    next: datetime | None


class ScheduleFired(ScheduleEntry, frozen=True, tag="schedule.fired"):
    """A schedule fired. `scheduled` is absent when it was triggered by hand."""

    scheduled: datetime | None
    next: datetime | None


class ScheduleMissed(ScheduleEntry, frozen=True, tag="schedule.missed"):
    """The times from `first` to `until` were not run. `count` is absent if there were too many to count."""

    first: datetime
    until: datetime
    count: int | None
    next: datetime | None


class ScheduleDeclined(ScheduleEntry, frozen=True, tag="schedule.declined"):
    """A schedule fired, but no frequency matched the business date."""

    date: Day


class ScheduleOverlapped(ScheduleEntry, frozen=True, tag="schedule.overlapped"):
    """A schedule fired, but made nothing: the time was merged into the job or run `waiter`, or skipped for it."""

    outcome: Literal["merged", "skipped"]
    waiter: int


class BackfillStarted(ScheduleEntry, frozen=True, tag="backfill.started"):
    """A new backfill, whose id is this entry's position."""

    dates: tuple[date, ...]
    max_open: int
    force: bool = False


class BackfillAdvanced(ScheduleEntry, frozen=True, tag="backfill.advanced"):
    """A backfill came to its next date, and waits for the job or run `waiter`. Without one, the date needs none."""

    date: Day
    waiter: int | None = None


class BackfillEnded(ScheduleEntry, frozen=True, tag="backfill.ended"):
    """A backfill completed or was cancelled."""

    status: Literal["Completed", "Cancelled"]


class ScheduleModeChanged(ScheduleEntry, frozen=True, tag="schedule.mode_changed"):
    """A schedule was held, released, suspended or resumed."""

    held: bool
    suspended: bool
    until: datetime | None = None
