"""Whether an event has one file a day, and which business date a file with no key is for.

The date is judged from the file's name, the jobs that wait, the schedules and the sender's habits. It serves only to
notice two files for one date, so a wrong judgement asks a person, and never gives a job another file.
"""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import islice
from posixpath import basename

from latchlog.engine.model.records import NO_KEY, Job, Run
from latchlog.engine.model.statuses import EVENT_WAIT
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.time.cron import times_after
from latchlog.engine.rules.time.days import business_date
from latchlog.projections.file_dates import DATES_KEPT
from latchlog.projections.state import EventStatus, State

DAY = timedelta(days=1)
MOST_LOOKED_AT = 100
# A sender's usual time of day is that of at least half of its last few files, give or take this much.
USUAL_TIMES_KEPT = 5
USUAL_MARGIN = timedelta(hours=2)
_DATE_IN_NAME = re.compile(r"(?<![0-9])(20[0-9]{2})[-_.]?([0-9]{2})[-_.]?([0-9]{2})")


def dates_due(d: Decision, status: EventStatus) -> list[date]:
    """The next dates, from today, that need a file. There are none unless jobs take at most one a day."""
    spec = status.spec
    definitions = d.state.definitions
    today = business_date(definitions, d.now)
    if status.automatic or spec.several_a_day:
        return []
    if not status.consumers.schedules:
        # Nothing else gives a sign of how often it is due.
        return [today, today + DAY] if spec.keyed == "date" or spec.expected is not None else []
    # Today's time may have passed, so the search starts earlier.
    schedules = [definitions.schedules[name] for name in status.consumers.schedules]
    times = {time for each in schedules for time in islice(times_after(definitions, each, d.now - 2 * DAY), 5)}
    days = sorted(business_date(definitions, each) for each in times)
    return [day for day in days if day >= today] if len(set(days)) == len(days) else []


def date_of_taker(state: State, event: str) -> date | None:
    """The date of the job or run that will get the event's newest file, if that is already waiting."""
    status = state.events[event]
    ids = (id for owner in status.consumers.owners for id in islice(state.owned.get(owner, ()), MOST_LOOKED_AT))
    dates = {each.date for each in map(state.record, ids) if _is_in_line(state, event, each)}
    # Oldest first, these dates get the Raised file and then each Pending one.
    ahead = len(status.pending.get(NO_KEY, ()))
    return next(iter(sorted(dates)[ahead:]), None)


def date_of_file(d: Decision, status: EventStatus, path: str, due: list[date], taker: date | None) -> date:
    """The date in its name, or else that of a job that it is late for, or else the next that is `due`."""
    today = business_date(d.state.definitions, d.now)
    named = _date_in_name(basename(path), today)
    # Today's date in a name may tell only when the file was written.
    if named not in (None, today):
        return named
    if taker is not None and taker < due[0]:
        return taker
    return due[1] if len(due) > 1 and _is_on_time_for_the_next(d, status, due[0]) else due[0]


def is_untaken(state: State, status: EventStatus, id: int | None) -> bool:
    """Whether the event of a file that is counted or held is Raised or Pending, and no job or run has it."""
    if (occurrence := state.occurrences.get(id or 0)) is not None:
        return not occurrence.cleared and not occurrence.takers
    pending = status.pending.get(NO_KEY)
    return id is not None and pending is not None and id >= pending[0].id


def _is_in_line(state: State, event: str, waiter: Job | Run) -> bool:
    """Whether one of the files that are Raised or Pending is for this waiter."""
    status = state.events[event]
    if waiter.gate is None:
        return False
    if event in waiter.taken:
        return NO_KEY in status.raised and waiter.id in status.raised[NO_KEY].takers
    # One that is stuck at an earlier gate, while others have used its date's file, has been overtaken.
    first = status.first_files.get(waiter.date)
    return waiter.gate is EVENT_WAIT or first is None or is_untaken(state, status, first.id)


def _date_in_name(name: str, today: date) -> date | None:
    """The latest, as of a span. One that is far from today is some other number."""
    dates = []
    for parts in _DATE_IN_NAME.findall(name):
        with suppress(ValueError):
            dates.append(date(*map(int, parts)))
    return max((each for each in dates if abs((each - today).days) < DATES_KEPT), default=None)


def _is_on_time_for_the_next(d: Decision, status: EventStatus, day: date) -> bool:
    """Whether the date's file is long used, and this one comes at the usual time.

    That is so where files come the evening before their jobs, and the last was late or came just after midnight.
    """
    first = status.first_files.get(day)
    if first is None or is_untaken(d.state, status, first.id) or d.now - first.time <= 2 * USUAL_MARGIN:
        return False
    recent = islice(reversed(status.first_files.values()), USUAL_TIMES_KEPT)
    are_alike = [_is_same_time_of_day(d.now, each.time) for each in recent]
    return 2 * sum(are_alike) >= len(are_alike)


def _is_same_time_of_day(one: datetime, other: datetime) -> bool:
    apart = (one - other) % DAY
    return min(apart, DAY - apart) <= USUAL_MARGIN
