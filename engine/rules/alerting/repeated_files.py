"""The `file_repeated` alert: a second file for one business date, where jobs take one a day.

Such a file is most likely a correction. Left alone, that date keeps the wrong data and, unless the event is keyed by
date, the next date's job takes the file, so that every later date is one file behind.

Several files a day are normal where each submits its own job, or a job is waiting for it, or schedules run its jobs
more than daily. An event that has no key by date, no `expected` and no schedule gives no sign of how often it is due.
"""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice

from latchlog.engine.model.definitions import Definitions, Schedule, Wait
from latchlog.engine.model.entries import FileArrived, FileCounted
from latchlog.engine.model.naming import event_label
from latchlog.engine.model.owners import job_owner, workflow_owner
from latchlog.engine.model.records import NO_KEY
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.time.cron import times_after
from latchlog.engine.rules.time.date_keys import date_in, stored_key
from latchlog.engine.rules.time.days import business_date

REPEATED = "file_repeated"
MOST_LOOKED_AT = 100


def count_file(d: Decision, file: FileArrived, id: int) -> None:
    """Notes the first file of each date, and alerts on a later one that nothing has taken. It raised the event `id`."""
    state = d.state
    definitions = state.definitions
    if state.events[file.event].automatic:
        return
    key = file.key and stored_key(definitions, file.event, file.key)
    day = date_in(key) if key else _date_without_key(d, file.event)
    if day is None:
        return
    digest = str(file.data.get("digest", ""))
    first_digest = state.first_files.get(file.event, {}).get(day)
    if first_digest is None:
        d.emit(FileCounted, file.event, day, digest)
        return
    is_taken = id in state.occurrences and state.occurrences[id].takers
    # No other date's job can take a copy that is keyed by date.
    is_harmless_copy = key and digest == first_digest
    subject = _subject(file.event, key)
    if is_taken or is_harmless_copy or state.alerted.get(subject) or not _is_taken_daily(d, file.event):
        return
    harm = "no job has taken it" if key else "a later date's job will take it"
    text = (
        f"{file.data.get('path', file.source)} is a second file of {event_label(file.event, None, id)} for {day}, "
        f"and {harm}; restart that date's job with new events, or clear or withdraw the one that is not wanted"
    )
    alert(d, REPEATED, subject, text, about=f"events.{file.event}")


def end_repeat(d: Decision, event: str, key: str | None) -> None:
    """An operator has chosen between the files. A job that merely takes the second leaves the alert open."""
    resolve(d, _subject(event, key))


def _subject(event: str, key: str | None) -> str:
    return f"repeated:{event},{key}" if key else f"repeated:{event}"


def _date_without_key(d: Decision, event: str) -> date:
    """The date of the event's newest file: today, unless it is late and an earlier date's job or run will use it."""
    state = d.state
    definitions = state.definitions
    status = state.events[event]
    today = business_date(definitions, d.now)
    head = status.raised.get(NO_KEY)
    owners = [job_owner(name) for name, job in definitions.jobs.items() if _clears(job.wait, event)]
    owners += [workflow_owner(name) for name, each in definitions.workflows.items() if _clears(each.wait, event)]
    waiters = (state.record(id) for owner in owners for id in islice(state.owned.get(owner, ()), MOST_LOOKED_AT))
    # Oldest first, these dates get the Raised file and then each Pending one.
    dates = {
        each.date
        for each in waiters
        if each.gate is not None and (event not in each.taken or (head is not None and each.id in head.takers))
    }
    place = len(status.pending.get(NO_KEY, ()))
    return min([today, *sorted(dates)[place:]])


def _clears(waits: Iterable[Wait], event: str) -> bool:
    return any(wait.event == event and wait.clears for wait in waits)


def _is_taken_daily(d: Decision, event: str) -> bool:
    definitions = d.state.definitions
    spec = definitions.events[event]
    schedules = list(_schedules_that_take(definitions, event))
    if not schedules:
        return spec.keyed == "date" or spec.expected is not None
    return not _fire_twice_a_day(d, schedules)


def _schedules_that_take(definitions: Definitions, event: str) -> Iterator[Schedule]:
    for schedule in definitions.schedules.values():
        workflow = definitions.workflows.get(schedule.build or "")
        names = [member.job or name for name, member in workflow.jobs.items()] if workflow else [schedule.submit or ""]
        waits = [wait for name in names if name in definitions.jobs for wait in definitions.jobs[name].wait]
        if _clears(waits, event) or (workflow and _clears(workflow.wait, event)):
            yield schedule


def _fire_twice_a_day(d: Decision, schedules: list[Schedule]) -> bool:
    times = {time for each in schedules for time in islice(times_after(d.state.definitions, each, d.now), 3)}
    days = [business_date(d.state.definitions, each) for each in times]
    return len(set(days)) < len(days)
