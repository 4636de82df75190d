"""Events that are `expected` by a time of day: the `event_overdue` alert when one has not come.

Each arrival counts for one business date. That is its key, if the key is a date that is overdue or still ahead.
Otherwise it is today or, in the last hours before tomorrow's time, tomorrow: a file that is expected by 02:00 may come
the evening before.
"""

from datetime import date, datetime, timedelta

from latchlog.engine.model.definitions import Definitions, Expected
from latchlog.engine.model.entries import AlertClosed, ExpectedEventCame, TimerSet
from latchlog.engine.rules.alerting.alerts import put_off_messages
from latchlog.engine.rules.alerting.counted_alerts import add_cause, end_cause
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.time.days import business_date, day_start, matches, next_time_of_day

OVERDUE = "event_overdue"
EARLIEST = timedelta(hours=12)
# After a longer outage, the days before these go unreported.
LONGEST_CAUGHT_UP = timedelta(days=31)
# How long the folders are given after a start, on top of `settle`, to show a file that came in the outage.
FIRST_SCAN = timedelta(minutes=1)
_DAY = timedelta(days=1)


def plan_expected(d: Decision, before: Definitions) -> None:
    """Follows new definitions. An alert closes if its event is no longer expected."""
    definitions = d.state.definitions
    same_days = (before.timezone, before.day_starts) == (definitions.timezone, definitions.day_starts)
    for name, event in definitions.events.items():
        old = before.events.get(name)
        is_planned = same_days and old is not None and old.expected == event.expected
        if event.expected is not None and not is_planned:
            _set_timer(d, name, event.expected, after=d.now)
    for name in before.events:
        id = d.state.alerted.get(f"events.{name}", {}).get(OVERDUE)
        if id is not None and _expected(d, name) is None:
            d.emit(AlertClosed, id)


def plan_all_expected(d: Decision) -> None:
    """Counts each event's next time from now, as the clock was set back. A time that is due stays."""
    for name, event in d.state.definitions.events.items():
        due = d.state.timers.due("event_expected", name)
        if event.expected is not None and due is not None and due > d.now:
            _set_timer(d, name, event.expected, after=d.now)


def check_expected(d: Decision, name: str, due: datetime) -> None:
    """The time has come round, as it does every day."""
    expected = _expected(d, name)
    if expected is None:
        return
    definitions = d.state.definitions
    day = business_date(definitions, due)
    if matches(definitions, expected, day) and day not in d.state.arrived.get(name, ()):
        text = f"{name} was expected by {expected.by:%H:%M} ({definitions.timezone}) for {day}, and has not come"
        if not d.state.ready and (rules := definitions.events[name].files):
            put_off_messages(d, OVERDUE, f"events.{name}", FIRST_SCAN + max(rule.settle for rule in rules))
        add_cause(d, OVERDUE, f"events.{name}", f"date:{day}", text)
    _set_timer(d, name, expected, after=max(due, d.now - LONGEST_CAUGHT_UP))


def note_arrival(d: Decision, name: str, expected: Expected, key: str | None) -> None:
    state = d.state
    about = f"events.{name}"
    id = state.alerted.get(about, {}).get(OVERDUE)
    overdue = {} if id is None else state.alert_causes[id]
    keyed_date = date.fromisoformat(key) if key and state.events[name].spec.keyed == "date" else None
    today = business_date(state.definitions, d.now)
    if keyed_date is not None and (keyed_date > today or f"date:{keyed_date}" in overdue):
        day = keyed_date
    elif f"date:{today}" not in overdue and _time_on(state.definitions, expected, today + _DAY) - d.now <= EARLIEST:
        day = today + _DAY
    else:
        day = today
    if day not in state.arrived.get(name, ()):
        d.emit(ExpectedEventCame, name, day)
    if keyed_date is not None:
        end_cause(d, OVERDUE, about, f"date:{day}")
    elif id is not None:  # Nothing says which day it is for, so it ends the wait for all.
        d.emit(AlertClosed, id)


def _expected(d: Decision, name: str) -> Expected | None:
    event = d.state.definitions.events.get(name)
    return None if event is None else event.expected


def _time_on(definitions: Definitions, expected: Expected, day: date) -> datetime:
    return next_time_of_day(definitions, day_start(definitions, day), expected.by)


def _set_timer(d: Decision, name: str, expected: Expected, after: datetime) -> None:
    due = next_time_of_day(d.state.definitions, after + timedelta(microseconds=1), expected.by)
    d.emit(TimerSet, "event_expected", name, due=due)
