"""A second file for one business date, where jobs take one a day.

Such a file is most likely a correction, so it raises the `file_repeated` alert. Under a key that is its date, no other
date's job can take it. With no key the next date's job would, and every later date would be one file behind. So it is
held: it keeps its place in the queue, and nothing takes it but a restart with new events.

If the date's first file has yet to be taken, either may be the right one, so that is held too. When only one of them
is left, it counts as the date's file again.
"""

from datetime import date
from itertools import chain

from latchlog.engine.model.commands import RaiseEvent, ReleaseEvent
from latchlog.engine.model.entries import FileCounted, FileHeld, FileReleased
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.naming import event_label
from latchlog.engine.model.quoting import quoted
from latchlog.engine.model.records import NO_KEY
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.alerting.held_files import REPEATED, alert_held, repeat_subject
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.due_dates import Due, dates_due, dates_in_line, is_untaken
from latchlog.engine.rules.events.file_dates import date_in_name, date_of_file, files_by_date
from latchlog.engine.rules.events.waits import offer_released
from latchlog.engine.rules.time.date_keys import date_in, stored_key
from latchlog.engine.rules.time.days import business_date
from latchlog.projections.file_dates import digest_in
from latchlog.projections.state import EventStatus, Occurrence, State


def count_file(d: Decision, file: RaiseEvent, id: int) -> None:
    """Notes the first file of each date, and deals with any other. Its event `id` has yet to be offered to jobs."""
    key = file.key and stored_key(d.state.definitions, file.event, file.key)
    day = date_in(key) if key else None
    due = dates_due(d, d.state.events[file.event]) if day or not key else None
    if due and key and day:
        _count_keyed(d, file, id, key, day)
    elif due:
        _count_unkeyed(d, file, id, due)


def count_promoted(d: Decision, status: EventStatus, file: Occurrence) -> None:
    """A keyed file becomes its date's own if the one ahead of it has ended unused."""
    day = date_in(file.key)
    if day is not None and day not in status.first_files and dates_due(d, status):
        d.emit(FileCounted, file.event, day, digest_in(file.data), file.id)


def release_files(d: Decision, command: ReleaseEvent) -> None:
    status = d.state.events.get(command.event)
    if status is None:
        raise unknown("event", command.event, d.state.events)
    ids = status.held.keys() if command.id is None else status.held.keys() & {command.id}
    if not ids:
        raise Refused("not_allowed", f"{event_label(command.event, None, command.id)} is not held")
    d.accept(command)
    for id in sorted(ids):
        _release(d, command.event, id, by_command=True)
    review_held(d, command.event)


def release_if_several_are_normal(d: Decision) -> None:
    """Follows new definitions, in which an event with held files may be declared to have several a day."""
    for event, status in d.state.events.items():
        if status.held and (status.spec.several_a_day or status.automatic):
            for id in sorted(status.held):
                _release(d, event, id, by_command=False)
            review_held(d, event)


def review_held(d: Decision, event: str) -> None:
    """Releases a file that has lost its rivals, and closes the alert if that leaves nothing to choose."""
    status = d.state.events[event]
    for id in _without_rivals(d.state, status) if status.held else ():
        _release(d, event, id, by_command=False)
    if not status.held or _in_doubt(d.state, event) is None:
        resolve(d, repeat_subject(event, None))


def end_repeat(d: Decision, event: str, key: str | None) -> None:
    """Follows an operator's choice among a key's files. A job that merely takes the second leaves the alert open."""
    if key and (subject := repeat_subject(event, key)) in d.state.alerted and not _differ(d.state.events[event], key):
        resolve(d, subject)


def _differ(status: EventStatus, key: str) -> bool:
    """Whether the files that wait under a key differ from each other, or from the one in use."""
    day = date_in(key)
    digests = {status.first_files[day].digest} if day in status.first_files else set()
    for event in chain([status.raised.get(key)], status.pending.get(key, ())):
        if event is not None and event.actor == "file":
            digests.add(digest_in(event.data))
            if len(digests) > 1:
                return True
    return False


def _count_keyed(d: Decision, file: RaiseEvent, id: int, key: str, day: date) -> None:
    status = d.state.events[file.event]
    first = status.first_files.get(day)
    is_awaited = id in d.state.occurrences and key in status.waiters
    if first is None:
        d.emit(FileCounted, file.event, day, _digest(file), id)
    elif first.digest != _digest(file) and not is_awaited:
        text = (
            f"{_second_file(file, id, day)}, and no job has taken it; "
            "load it with `latchlog job restart ID --new-events` on that date's job, whether it waits or has ended, "
            "and `--downstream` to repeat the jobs after it; "
            "or clear or withdraw the one that is not wanted, if no job has it"
        )
        alert(d, REPEATED, repeat_subject(file.event, key), text, about=f"events.{file.event}")


def _count_unkeyed(d: Decision, file: RaiseEvent, id: int, due: Due) -> None:
    state, event = d.state, file.event
    status = state.events[event]
    in_line = dates_in_line(d, event)
    ahead = max(0, len(status.pending.get(NO_KEY, ())) - _surplus(status))
    taker = in_line[ahead] if ahead < len(in_line) else None
    known = files_by_date(status)
    named = date_in_name(str(file.data.get("path", "")), business_date(state.definitions, d.now), known)
    day = date_of_file(d, known, named, due, in_line, taker)
    first = status.first_files.get(day)
    is_repeat = day in known
    is_awaited = taker is not None and taker <= day
    if is_repeat and not is_awaited:
        if first and first.id and first.digest != _digest(file) and is_untaken(state, status, first.id):
            d.emit(FileHeld, event, first.id, day, first.digest, named=first.named)
        d.emit(FileHeld, event, id, day, _digest(file), named=named)
        alert_held(d, event, id, f"{_second_file(file, id, day)}, so it is held")
        return
    if not is_repeat:
        d.emit(FileCounted, event, day, _digest(file), id, named=named, awaited=is_awaited and NO_KEY in status.waiters)
    if (held := _in_doubt(state, event)) is not None:  # Its alert may have been acknowledged and forgotten.
        alert_held(d, event, held, f"{_path(file)} waits behind {event_label(event, None, held)}, a file that is held")


def _surplus(status: EventStatus) -> int:
    """How many held files no job in line will get. A date that has only held files will use one of them."""
    head = status.raised.get(NO_KEY)
    is_being_loaded = head is not None and head.id in status.held and bool(head.claims)
    return len(status.held) - is_being_loaded - len(status.held_by_date.keys() - status.first_files.keys())


def _release(d: Decision, event: str, id: int, *, by_command: bool) -> None:
    status = d.state.events[event]
    file = status.held[id]
    cause = d.cause
    d.cause = (d.act if by_command else d.emit)(FileReleased, event, id).position
    if file.date not in status.first_files:
        d.emit(FileCounted, event, file.date, file.digest, id, named=file.named)
    if id in d.state.occurrences:
        offer_released(d, status, d.state.occurrences[id])
    d.cause = cause


def _without_rivals(state: State, status: EventStatus) -> list[int]:
    """The held files that are all that their dates have left."""
    alone = (ids for day, ids in status.held_by_date.items() if len(ids) == 1 and day not in status.first_files)
    return [id for ids in alone for id in ids if is_untaken(state, status, id)]


def _in_doubt(state: State, event: str) -> int | None:
    """A held file that no restarted job is about to clear: the Raised one if it is such, and otherwise the newest."""
    status = state.events[event]
    head = status.raised.get(NO_KEY)
    if head is not None and head.id in status.held and not head.claims:
        return head.id
    return next((id for id in reversed(status.held) if head is None or id != head.id), None)


def _second_file(file: RaiseEvent, id: int, day: date) -> str:
    return f"{_path(file)} is a second file of {event_label(file.event, None, id)} for {day}"


def _path(file: RaiseEvent) -> str:
    return quoted(str(file.data["path"])) if "path" in file.data else "a file"


def _digest(file: RaiseEvent) -> str:
    return digest_in(file.data)
