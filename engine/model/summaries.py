"""Answers of a bounded size, for dashboards."""

from datetime import datetime, timedelta

from latchlog.engine.model import statuses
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
STALE_AFTER = timedelta(hours=1)

_LATE = {Status.LATE_TO_START, Status.MISSED_LATEST_START, Status.STILL_ATTEMPTING_START, Status.LATE_TO_FINISH}
# Every status is in one group, and a late job's is in `late` too.
STATUS_GROUPS = {
    "failed": sorted(statuses.TROUBLED),
    "late": sorted(_LATE),
    "running": sorted(statuses.ACTIVE),
    "waiting": sorted(statuses.NOT_STARTED),
    "done": sorted(statuses.FINISHED - statuses.TROUBLED),
}


class Summary(View, frozen=True):
    """`job_counts` is over the jobs that a status lists. Each list is cut short: it holds the newest `alerts`, the
    oldest `raised` events and open `runs`, and the `schedules` that are held or suspended and then the soonest.

    `stale_count` is how many events have been Raised for over an hour. `status_groups` says which statuses count as
    failed, late, running, waiting and done. `time` is the moment shown, and `end` the log's present end."""

    position: int
    paused: bool
    timezone: str
    definitions_position: int
    job_counts: dict[Status, int]
    status_groups: dict[str, list[Status]]
    alert_count: int
    alerts: list[AlertView]
    stale_count: int
    raised: list[EventView]
    run_count: int
    runs: list[RunView]
    queues: dict[str, QueueView]
    schedule_count: int
    schedules: dict[str, ScheduleView]
    agents: dict[str, AgentView]
    time: datetime | None = None
    end: int = 0


class EventStanding(View, frozen=True, omit_defaults=True):
    """An event definition: how it stands, and what a raise or a clear must give.

    `raised_at` and `raised_id` are those of its oldest Raised event."""

    name: str
    status: DefinitionStatus
    pending: int
    raised_at: datetime | None = None
    keyed: bool = False
    require_raise_comment: bool = False
    require_clear_comment: bool = False
    raised_id: int | None = None


class EventQueue(View, frozen=True):
    """The oldest live events of a definition, over the keys asked for.

    The counts are of all under those keys. `pending_keys` is how many of the keys have Pending events."""

    definition: EventStanding
    raised: list[EventView]
    pending: list[EventView]
    raised_count: int
    pending_count: int
    pending_keys: int


class Total(View, frozen=True):
    """How many items a list has."""

    count: int


class DefinitionLabels(View, frozen=True, omit_defaults=True):
    """A definition's project, owner and tags. A job's include those that it has from its workflows."""

    section: str
    name: str
    project: str
    owner: str | None = None
    tags: tuple[str, ...] = ()


class WordedEntry(View, frozen=True):
    text: str
    entry: Entry


class Recent(View, frozen=True):
    """Oldest first: all that passes the filter from position `first` to `last`. Go on with `first` as `before`."""

    entries: list[WordedEntry]
    first: int
    last: int
