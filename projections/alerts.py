"""Open alerts, the causes that they count, and what has yet to be told of them."""

from latchlog.engine.model import entries as e
from latchlog.projections.events import arm_expiries
from latchlog.projections.folds import fold
from latchlog.projections.state import Announcement, State
from latchlog.projections.waiters import discard

# While an alert of this kind is open, no event expires.
CLOCK_LEAP = "clock_leap"
DATES_MISSED = "dates_missed"


def topic_of(alert: e.AlertRaised) -> str:
    """Names the alerts of one kind about one definition, which share their messages."""
    return f"{alert.kind},{alert.about}"


@fold(e.AlertRaised)
def _raised(state: State, entry: e.AlertRaised) -> None:
    id = entry.position
    state.alerts[id] = entry
    state.alerted.setdefault(entry.subject, {})[entry.kind] = id
    if entry.item is not None:
        state.alert_causes[id] = {entry.item: entry.text}
    if announcement := state.announcements.get(topic_of(entry)):
        announcement.untold[entry.item or entry.subject] = entry.text
    if entry.kind == CLOCK_LEAP:
        state.expiry_suspended = True


@fold(e.AlertCauseAdded)
def _cause_added(state: State, entry: e.AlertCauseAdded) -> None:
    state.alert_causes[entry.id][entry.item] = entry.text
    if announcement := state.announcements.get(topic_of(state.alerts[entry.id])):
        announcement.untold[entry.item] = entry.text


@fold(e.AlertCauseEnded)
def _cause_ended(state: State, entry: e.AlertCauseEnded) -> None:
    del state.alert_causes[entry.id][entry.item]
    if announcement := state.announcements.get(topic_of(state.alerts[entry.id])):
        announcement.untold.pop(entry.item, None)


@fold(e.AlertsAnnounced)
def _announced(state: State, entry: e.AlertsAnnounced) -> None:
    state.announcements[entry.topic] = Announcement(time=entry.time, quiet=entry.quiet_until - entry.time)
    state.timers.cancel("announce", entry.topic)


@fold(e.AlertClosed)
def _closed(state: State, entry: e.AlertClosed) -> None:
    alert = state.alerts.pop(entry.id)
    discard(state.alerted, alert.subject, alert.kind)
    causes = state.alert_causes.pop(entry.id, None) or [alert.subject]
    if announcement := state.announcements.get(topic_of(alert)):
        for cause in causes:
            announcement.untold.pop(cause, None)
        announcement.closed_since = True
        announcement.acknowledged_since |= entry.acknowledged
    if alert.kind == CLOCK_LEAP:
        state.expiry_suspended = False
        arm_expiries(state)
