"""Entries about events, their waits and the files that raise them."""

from typing import Any, Literal

from latchlog.engine.model.entries.base import (
    BaseEntry,
    Wording,
)
from latchlog.engine.model.records import (
    Day,
    Origin,
)


class EventEntered(BaseEntry, frozen=True):
    """What a raise records. `defaulted` says that the comment is the definition's, not the raiser's."""

    event: str
    key: str | None = None
    comment: str | None = None
    data: Any = None
    origin: Origin | None = None
    request_id: str | None = None
    defaulted: bool = False


class EventQueued(EventEntered, frozen=True, tag="event.queued"):
    """A new event, Pending behind others. `defaulted` says that the comment is the definition's."""


class EventRaised(EventEntered, frozen=True, tag="event.raised"):
    """A new event that found its queue empty or, with `id`, a Pending one whose turn came."""

    id: int | None = None


class EventCleared(BaseEntry, frozen=True, tag="event.cleared"):
    """A Raised event ended. `waiter` is the job or run that cleared what it had taken.

    `by_id` says that the command named the event's id.
    """

    event: str
    id: int
    key: str | None = None
    comment: str | None = None
    data: Any = None
    request_id: str | None = None
    defaulted: bool = False
    waiter: int | None = None
    expired: bool = False
    by_id: bool = False


class EventsWithdrawn(BaseEntry, frozen=True, tag="event.withdrawn"):
    """Withdraws the Pending event `id` or, without it, all `count` of the queue's."""

    event: str
    key: str | None = None
    id: int | None = None
    count: int = 1


class EventOwed(BaseEntry, frozen=True, tag="event.owed"):
    """The event owes `owner` one job or run."""

    event: str
    id: int
    owner: str


class DebtEnded(BaseEntry, frozen=True, tag="debt.ended"):
    """A submit that the event owed will not happen."""

    event: str
    id: int
    owner: str
    reason: Literal["cleared", "expired", "undefined"]


class SubmitPostponed(BaseEntry, frozen=True, tag="submit.postponed"):
    """A submit that the event owes is put off."""

    event: str
    id: int
    owner: str
    reason: Wording


class EventTaken(BaseEntry, frozen=True, tag="event.taken"):
    """A job or run took an event that it waited for. `donor` is the younger job it was taken from.

    `replaces` is the event that a restarted job held until now."""

    event: str
    id: int
    waiter: int
    donor: int | None = None
    replaces: int | None = None


class EventReturned(BaseEntry, frozen=True, tag="event.returned"):
    """A job or run no longer holds the event that it took."""

    event: str
    id: int
    waiter: int
    reason: Literal["not_started", "expired"]


class WaitWaived(BaseEntry, frozen=True, tag="wait.waived"):
    """A job or run goes on without an event that it waited for."""

    event: str
    waiter: int


class WaitKeyResolved(BaseEntry, frozen=True, tag="wait.key_resolved"):
    """A wait that names its own key is for the event under this one."""

    event: str
    waiter: int
    key: str


class ConditionEvaluated(BaseEntry, frozen=True, tag="condition.evaluated"):
    """A condition, the values it read and its result, which is absent if it erred.

    One for an automatic submit has the event's `id` and the `owner`; any other has the `waiter`.
    """

    purpose: Literal["wait", "submit", "raise", "trigger"]
    result: bool | None
    event: str | None = None
    id: int | None = None
    owner: str | None = None
    waiter: int | None = None
    expression: str | None = None
    window: str | None = None
    values: dict[str, Any] = {}
    error: Wording | None = None


class ExpectedEventCame(BaseEntry, frozen=True, tag="event.expectation_met"):
    """An event that is `expected` has come for a business date."""

    event: str
    date: Day


class EventsErased(BaseEntry, frozen=True, tag="event.erased"):
    """The encryption keys `key_ids` are to be destroyed: those of a private event's `key` or, without one, of all."""

    event: str
    key: str | None = None
    comment: str | None = None
    key_ids: tuple[str, ...] = ()


class FileArrived(BaseEntry, frozen=True, tag="file.arrived"):
    """A file rule found a file. Its `source` and content `signature` count once, until they are forgotten."""

    event: str
    source: str
    signature: str
    data: dict[str, Any]
    key: str | None = None
    comment: str | None = None


class FileCounted(BaseEntry, frozen=True, tag="file.counted"):
    """An event's first file for a business date has come, so any other for that date is a repeat.

    `named` is the date in its name, and `awaited` says that a job was waiting for it.
    """

    event: str
    date: Day
    digest: str
    id: int | None = None
    named: Day | None = None
    awaited: bool = False


class FileHeld(BaseEntry, frozen=True, tag="file.held"):
    """No job is to take the event `id`, since its file is not the only one for its date, until a person has chosen."""

    event: str
    id: int
    date: Day
    digest: str
    named: Day | None = None


class FileReleased(BaseEntry, frozen=True, tag="file.released"):
    """Jobs may take the event `id`, which was held."""

    event: str
    id: int


class FilesForgotten(BaseEntry, frozen=True, tag="file.forgotten"):
    """These files are gone, and count as new if they arrive again."""

    event: str
    sources: tuple[str, ...]
