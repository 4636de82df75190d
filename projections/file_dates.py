"""Which file counts for each business date of an event, and which files are held as repeats."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from msgspec.structs import replace

from latchlog.engine.model import entries as e
from latchlog.engine.model.definitions import Definitions, Schedule, Wait
from latchlog.engine.model.owners import job_owner, work_owner, workflow_owner
from latchlog.engine.model.records import Job, Run, TakenEvent
from latchlog.projections.folds import fold
from latchlog.projections.state import Consumers, DatedFile, EventStatus, State

DATES_KEPT = 32


def consumers_of(definitions: Definitions) -> dict[str, Consumers]:
    """For each defined event that a wait clears, who uses it up."""
    cleared = {job_owner(name): _cleared_by(job.wait) for name, job in definitions.jobs.items()}
    cleared |= {workflow_owner(name): _cleared_by(workflow.wait) for name, workflow in definitions.workflows.items()}
    owners: dict[str, list[str]] = {}
    for owner, events in cleared.items():
        for event in events:
            owners.setdefault(event, []).append(owner)
    schedules: dict[str, list[str]] = {}
    for name, schedule in definitions.schedules.items() if owners else ():
        for event in {event for owner in _owners_run_by(definitions, schedule) for event in cleared.get(owner, ())}:
            schedules.setdefault(event, []).append(name)
    return {
        event: Consumers(tuple(each), tuple(schedules.get(event, ())))
        for event, each in owners.items()
        if event in definitions.events
    }


def forget_file(status: EventStatus, id: int, *, was_taken: bool) -> None:
    """The event has ended. If nothing took it, its date is still in want of a file."""
    if id in status.held:
        _unhold(status, id)
    if not was_taken:
        _uncount(status, id)


def count_for_taker(status: EventStatus, id: int, taker: Job | Run) -> None:
    """A file counts for the date of the job or run that used it, whatever was judged when it came."""
    file = next((file for file in status.first_files.values() if file.id == id), None)
    if file is None:
        return
    day = taker.date
    # It stays with any files that are held as its repeats, which would otherwise be their date's only ones.
    if file.date in status.held_by_date or (day > file.date and day in status.first_files):
        day = file.date
    del status.first_files[file.date]
    status.first_files[day] = replace(file, date=day, job=taker.id if isinstance(taker, Job) else None)


def compare_with_taken(status: EventStatus, taken: TakenEvent) -> None:
    """Under a key that is its date, the next file is a correction if it differs from the one that was taken last."""
    day = next((day for day in reversed(status.first_files) if day.isoformat() == taken.key), None)
    if day is not None:
        status.first_files[day] = replace(status.first_files[day], digest=digest_in(taken.data))


def digest_in(data: Any) -> str:
    """That of an event's file, or nothing if it has none."""
    return str(data.get("digest", "")) if isinstance(data, dict) else ""


@fold(e.FileCounted)
def _counted(state: State, entry: e.FileCounted) -> None:
    status = state.events[entry.event]
    status.last_position = entry.position
    status.first_files[entry.date] = DatedFile(
        entry.id, entry.date, entry.digest, entry.time, named=entry.named, awaited=entry.awaited
    )
    # A held file is released once its date has no other, so no date is forgotten meanwhile.
    while len(status.first_files) > DATES_KEPT and not status.held:
        del status.first_files[next(iter(status.first_files))]


@fold(e.FileHeld)
def _held(state: State, entry: e.FileHeld) -> None:
    status = state.events[entry.event]
    status.last_position = entry.position
    status.held[entry.id] = DatedFile(entry.id, entry.date, entry.digest, entry.time, named=entry.named)
    status.held_by_date.setdefault(entry.date, {})[entry.id] = None
    _uncount(status, entry.id)


@fold(e.FileReleased)
def _released(state: State, entry: e.FileReleased) -> None:
    status = state.events[entry.event]
    status.last_position = entry.position
    day = _unhold(status, entry.id)
    # A file that is wanted after all shows that the sender does not always keep its job waiting.
    if day in status.first_files:
        status.first_files[day] = replace(status.first_files[day], awaited=False)


def _unhold(status: EventStatus, id: int) -> date:
    day = status.held.pop(id).date
    del status.held_by_date[day][id]
    if not status.held_by_date[day]:
        del status.held_by_date[day]
    return day


def _uncount(status: EventStatus, id: int) -> None:
    for day in [day for day, file in status.first_files.items() if file.id == id]:
        del status.first_files[day]


def _cleared_by(waits: Iterable[Wait]) -> list[str]:
    return [wait.event for wait in waits if wait.clears]


def _owners_run_by(definitions: Definitions, schedule: Schedule) -> list[str]:
    workflow = definitions.workflows.get(schedule.build or "")
    return [work_owner(schedule), *map(job_owner, workflow.job_definitions if workflow else ())]
