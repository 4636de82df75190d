"""Which business dates need a file of an event, judged by the jobs that clear it."""

from collections.abc import Hashable, Iterator
from datetime import date, datetime, timedelta
from itertools import islice, takewhile
from typing import NamedTuple

from latchlog.engine.model.definitions import Definitions, Schedule
from latchlog.engine.model.owners import job_owner, workflow_owner
from latchlog.engine.model.records import NO_KEY, Job, Run
from latchlog.engine.model.statuses import EVENT_WAIT
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.time.cron import times_after
from latchlog.engine.rules.time.days import business_date, is_built
from latchlog.projections.state import EventStatus, State

DAY = timedelta(days=1)
MOST_LOOKED_AT = 100
# Enough of a schedule's times to see a whole week, and to find the next days of a job that runs on few of them.
TIMES_KEPT = 9
MOST_TIMES_SEARCHED = 100


class Due(NamedTuple):
    """The next `dates` whose jobs are still to be made, and the zone that they are counted in."""

    dates: list[date]
    timezone: str | None = None


class _Taker(NamedTuple):
    """A job or run that clears the event. Those of several owners share one file if their `start` is the same."""

    owner: str
    start: Hashable


def dates_due(d: Decision, status: EventStatus) -> Due | None:
    """None unless jobs take at most one file a day."""
    spec = status.spec
    definitions = d.state.definitions
    if status.automatic or spec.several_a_day:
        return None
    if not status.consumers.schedules:
        # Nothing else gives a sign of how often it is due.
        today = business_date(definitions, d.now)
        return Due([today, today + DAY]) if spec.keyed == "date" or spec.expected is not None else None
    schedules = [definitions.schedules[name] for name in status.consumers.schedules]
    takers: dict[date, list[_Taker]] = {}
    upcoming = set()
    for schedule in schedules:
        # Today's first time may have passed, so the search starts earlier.
        for day, time, found in islice(_takers_after(definitions, status, schedule, d.now - 2 * DAY), TIMES_KEPT):
            takers.setdefault(day, []).extend(found)
            if time > d.now:
                upcoming.add(day)
    is_daily = upcoming and all(map(_share_one_file, takers.values()))
    return Due(sorted(upcoming), schedules[0].timezone) if is_daily else None


def dates_in_line(d: Decision, event: str) -> list[date]:
    """The dates that are already owed a file, in the order in which they get the Raised one and each Pending one."""
    state = d.state
    status = state.events[event]
    ids = (id for owner in status.consumers.owners for id in islice(state.owned.get(owner, ()), MOST_LOOKED_AT))
    dates = {each.date for each in map(state.record, ids) if _is_in_line(state, event, each)}
    for name in status.consumers.schedules:
        if (backfill := state.backfills.get(name)) and (rest := backfill.dates[backfill.begun :]):
            is_stuck = _is_overtaken(state, status, max(backfill.open, default=state.position), rest[0])
            dates.update(() if is_stuck else rest)
        if (put_off := state.schedules[name].next) is not None and put_off <= d.now:  # As by a hold or a pause.
            schedule = state.definitions.schedules[name]
            times = _takers_after(state.definitions, status, schedule, put_off - timedelta(seconds=1))
            dates.update(day for day, _, _ in takewhile(lambda each: each[1] <= d.now, times))
    return sorted(dates)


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
    return waiter.gate is EVENT_WAIT or not _is_overtaken(state, status, waiter.id, waiter.date)


def _is_overtaken(state: State, status: EventStatus, id: int, day: date) -> bool:
    """Whether a file that came after the job or run `id` was made has been used, for its date or a later one."""
    later = (file for file in status.first_files.values() if file.date >= day and (file.id or 0) > id)
    return not all(is_untaken(state, status, file.id) for file in later)


def _takers_after(
    definitions: Definitions, status: EventStatus, schedule: Schedule, moment: datetime
) -> Iterator[tuple[date, datetime, list[_Taker]]]:
    """The schedule's times that make a job or run which clears the event."""
    for time in islice(times_after(definitions, schedule, moment), MOST_TIMES_SEARCHED):
        day = business_date(definitions, time, schedule.timezone)
        made = _made_by(definitions, schedule, day, time)
        if takers := [each for each in made if each.owner in status.consumers.owners]:
            yield day, time, takers


def _made_by(definitions: Definitions, schedule: Schedule, day: date, time: datetime) -> Iterator[_Taker]:
    if schedule.build is None:
        if is_built(definitions, schedule.submit or "", day):
            yield _Taker(job_owner(schedule.submit or ""), time)
        return
    workflow = definitions.workflows[schedule.build]
    members = {name: member for name, member in workflow.jobs.items() if is_built(definitions, member.job or name, day)}
    if members:
        yield _Taker(workflow_owner(schedule.build), time)
    for name, member in members.items():
        taker = _Taker(job_owner(member.job or name), (time, member.after, member.not_before))
        yield from [taker, taker] if member.for_each else [taker]


def _share_one_file(takers: list[_Taker]) -> bool:
    return len({each.start for each in takers}) == 1 and len({each.owner for each in takers}) == len(takers)
