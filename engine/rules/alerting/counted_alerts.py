"""Alerts that count their causes, so that many jobs of one definition make one alert.

The alert is about a definition, named like `jobs.Load`. A cause is any name that is unique within it, like `job:12`.
The alert closes with its last cause. Acknowledging it forgets them all, so the next cause raises a new one.
"""

from collections.abc import Iterable

from latchlog.engine.model.entries import AlertCauseAdded, AlertCauseEnded, AlertClosed
from latchlog.engine.rules.alerting.alerts import announce, open_alert
from latchlog.engine.rules.decision import Decision


def add_cause(d: Decision, kind: str, about: str, cause: str, text: str) -> None:
    """Counts a cause in the definition's open alert of this kind, or raises one. A cause is counted only once."""
    add_causes(d, kind, about, [cause], text)


def add_causes(d: Decision, kind: str, about: str, causes: Iterable[str], text: str) -> None:
    """Counts causes that end one by one, but are told of together in one text."""
    id = d.state.alerted.get(about, {}).get(kind)
    new = [cause for cause in causes if id is None or cause not in d.state.alert_causes[id]]
    if not new:
        return
    if id is None:
        id = open_alert(d, kind, about, text, about=about, first_cause=new.pop(0)).position
    for cause in new:
        d.emit(AlertCauseAdded, id, item=cause, text=text)
    announce(d, d.state.alerts[id], text)


def end_cause(d: Decision, kind: str, about: str, cause: str) -> None:
    """Stops counting a cause, if it is counted."""
    id = d.state.alerted.get(about, {}).get(kind)
    if id is None or cause not in d.state.alert_causes[id]:
        return
    if len(d.state.alert_causes[id]) == 1:
        d.emit(AlertClosed, id)
    else:
        d.emit(AlertCauseEnded, id, item=cause)
