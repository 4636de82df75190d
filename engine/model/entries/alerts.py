"""Entries about messages, alerts and notifications."""

from datetime import datetime

from latchlog.engine.model.entries.base import (
    BaseEntry,
    Wording,
)
from latchlog.engine.model.records import (
    OutputTail,
    Resolved,
)


class MessagePosted(BaseEntry, frozen=True, tag="message.posted"):
    """A message for those who read the log."""

    text: str
    level: str
    code: str | None = None


class TroubleReported(BaseEntry, frozen=True, tag="trouble.reported"):
    """Something outside needs an operator, such as a watched folder that is gone. Without `text`, it is over."""

    kind: str
    subject: str
    text: str | None = None


class AlertRaised(BaseEntry, frozen=True, tag="alert.raised"):
    """A new alert, whose id is this entry's position. `subject` reads like `job:12` or `event:40`.

    `about` names a definition, like `jobs.Load`, and `owner` and `tags` are that definition's.
    An alert with an `item` counts its causes, and that is the first.
    """

    kind: str
    subject: str
    text: Wording
    about: str | None = None
    item: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()


class AlertCauseAdded(BaseEntry, frozen=True, tag="alert.cause_added"):
    """An open alert counts one more cause. `item` names it, like `job:12`."""

    id: int
    item: str
    text: Wording


class AlertCauseEnded(BaseEntry, frozen=True, tag="alert.cause_ended"):
    """A cause of an alert is over, and others remain."""

    id: int
    item: str


class AlertsAnnounced(BaseEntry, frozen=True, tag="alert.announced"):
    """One message tells of `count` new causes of one kind and definition. Later ones wait until `quiet_until`."""

    topic: str
    count: int
    quiet_until: datetime


class AlertClosed(BaseEntry, frozen=True, tag="alert.closed"):
    """An alert was acknowledged, or its cause ended."""

    id: int
    acknowledged: bool = False


class NotificationRequested(BaseEntry, frozen=True, tag="notification.requested"):
    """Asks for a notification, whose id is this entry's position. `to`, `cc` and `bcc` are e-mail addresses."""

    target: str
    url: Resolved
    subject: Wording
    text: Wording
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()
    output: tuple[OutputTail, ...] = ()


class NotificationEnded(BaseEntry, frozen=True, tag="notification.ended"):
    """A notification was sent or, with `error`, given up."""

    id: int
    error: Wording | None = None
