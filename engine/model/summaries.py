"""Answers of a bounded size, for dashboards."""

from datetime import datetime

from latchlog.engine.model.entries import Entry
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.views import (
    AgentView,
    AlertView,
    DefinitionStatus,
    EventView,
    QueueView,
    RunView,
    ScheduleView,
    View,
)

MOST_IN_QUEUE = 500
MOST_RECENT = 1_000


class Summary(View, frozen=True):
    """`job_counts` is over the jobs that a status lists. Each list is cut short: it holds the newest `alerts`, the
    oldest `raised` events and open `runs`, and the `schedules` that are held or suspended and then the soonest.

    `time` is the moment shown, and `end` the log's present end."""

    position: int
    paused: bool
    timezone: str
    definitions_position: int
    job_counts: dict[Status, int]
    alert_count: int
    alerts: list[AlertView]
    raised: list[EventView]
    run_count: int
    runs: list[RunView]
    queues: dict[str, QueueView]
    schedules: dict[str, ScheduleView]
    agents: dict[str, AgentView]
    time: datetime | None = None
    end: int = 0


class EventStanding(View, frozen=True, omit_defaults=True):
    """An event definition: how it stands, and what a raise or a clear must give."""

    name: str
    status: DefinitionStatus
    pending: int
    raised_at: datetime | None = None
    keyed: bool = False
    require_raise_comment: bool = False
    require_clear_comment: bool = False


class EventQueue(View, frozen=True):
    """The oldest live events of a definition, over all its keys."""

    definition: EventStanding
    raised: list[EventView]
    pending: list[EventView]


class WordedEntry(View, frozen=True):
    text: str
    entry: Entry


class Recent(View, frozen=True):
    """Oldest first: all that passes the filter from position `first` to `last`. Go on with `first` as `before`."""

    entries: list[WordedEntry]
    first: int
    last: int
