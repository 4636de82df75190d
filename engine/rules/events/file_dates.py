"""Which business date's job a file with no key is for.

The date is judged from the file's name, the jobs that wait, the schedules and the sender's habits. It serves only to
notice two files for one date, so a wrong judgement asks a person, and never gives a job another file.

Senders name files for the job's date, the day before or the day after. So a date in a name is compared only with
those in other names.
"""

import re
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise
from posixpath import basename

from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.due_dates import DAY, Due
from latchlog.engine.rules.time.days import business_date, day_start
from latchlog.engine.rules.time.zones import local_time, zone
from latchlog.projections.file_dates import DATES_KEPT
from latchlog.projections.state import DatedFile, EventStatus

# A sender's habits are those of its last few files.
HABIT_FILES = 7
LEAST_HABIT_FILES = 3
_DATE_IN_NAME = re.compile(r"(?<![0-9])(20[0-9]{2})[-_.]?([0-9]{2})[-_.]?([0-9]{2})")


def files_by_date(status: EventStatus) -> dict[date, DatedFile]:
    """A file for each date that has any, counted or held."""
    return {day: status.held[next(reversed(ids))] for day, ids in status.held_by_date.items()} | status.first_files


def date_in_name(path: str, today: date, known: dict[date, DatedFile]) -> date | None:
    """The latest, as of a span. One that is far from today is some other number, unless old files come in order."""
    dates = []
    for parts in _DATE_IN_NAME.findall(basename(path)):
        with suppress(ValueError):
            dates.append(date(*map(int, parts)))
    newest = max(known, default=date.min)
    return max((day for day in dates if abs((day - today).days) < DATES_KEPT or newest < day < today), default=None)


def date_of_file(
    d: Decision, known: dict[date, DatedFile], named: date | None, due: Due, in_line: list[date], taker: date | None
) -> date:
    """`taker` is the date, among those `in_line`, that the file's place in the queue gives it to."""
    wanting = taker or next((day for day in in_line if day not in known), None)
    if named is not None and not _tells_only_when_it_was_sent(d, known, due, named):
        if named_alike := [day for day, file in known.items() if file.named == named]:
            return max(named_alike)
        # A file with no date in its name may have been taken for this one.
        if wanting is None and (guessed := known.get(due.dates[0])) and guessed.named is None:
            return guessed.date
        day = wanting or min(named, due.dates[0])
        while day in known:
            day += DAY
        return day
    if wanting is not None and wanting <= due.dates[0]:
        return wanting
    day = next((day for day in due.dates if day not in known), due.dates[-1])
    last = max((each for each in known if each < day), default=None)
    return day if last is None or _is_on_time(d, known, due, day, last) else last


def _tells_only_when_it_was_sent(d: Decision, known: dict[date, DatedFile], due: Due, named: date) -> bool:
    """Whether the date in a name is today's, from a sender that mostly names files for the day on which they come."""
    definitions = d.state.definitions

    def is_day_of(moment: datetime, day: date) -> bool:
        by_the_clock = local_time(moment, zone(due.timezone or definitions.timezone)).date()
        return day in (by_the_clock, business_date(definitions, moment, due.timezone))

    recent = [known[day] for day in sorted(known)[-HABIT_FILES:]]
    are_alike = [is_day_of(file.time, file.named) for file in recent if file.named]
    return is_day_of(d.now, named) and 2 * sum(are_alike) >= len(are_alike)


def _is_on_time(d: Decision, known: dict[date, DatedFile], due: Due, day: date, last: date) -> bool:
    """Whether a file that comes now is for `day`, and is no second one for `last`, the date before it."""

    def start(day: date) -> datetime:
        return day_start(d.state.definitions, day, due.timezone)

    period = min((later - earlier for earlier, later in pairwise(due.dates)), default=day - last)
    # A file whose job is still to come may be the very one that is out of place.
    dates = sorted(each for each in known if each < due.dates[0])
    if not dates:
        return d.now >= start(day)
    # Days off are left out, since Monday's file may come on Friday evening or on Saturday.
    earliest_dates = dates[:1] + [min(later, earlier + period) for earlier, later in pairwise(dates)]
    recent = [(known[each], earliest) for each, earliest in zip(dates, earliest_dates, strict=True)][-HABIT_FILES:]
    usual = min(file.time - start(earliest) for file, earliest in recent)
    # Where the job always waits, it would take a wrong file before the right one came to show that up.
    if len(recent) >= LEAST_HABIT_FILES and all(file.awaited for file, _ in recent):
        return d.now >= start(day) + usual - period / (HABIT_FILES + 1)
    return d.now >= min(start(day), start(min(day, last + period)) + usual - period / (len(recent) + 1))
