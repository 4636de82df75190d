"""A second file for one business date, where jobs take one a day.

Such a file is most likely a correction, so it raises the `file_repeated` alert. Under a key that is its date, no other
date's job can take it. With no key the next date's job would, and every later date would be one file behind. So it is
held: it keeps its place in the queue, and nothing takes it but a restart with new events.

If the date's first file has yet to be taken, either may be the right one, so that is held too. When only one of them
is left, it counts as the date's file again.
"""

from collections import Counter
from datetime import date

from latchlog.engine.model.commands import RaiseEvent, ReleaseEvent
from latchlog.engine.model.entries import FileCounted, FileHeld, FileReleased
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.naming import event_label
from latchlog.engine.model.quoting import quoted
from latchlog.engine.model.records import NO_KEY
from latchlog.engine.rules.alerting.alerts import alert, resolve
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.file_dates import date_of_file, date_of_taker, dates_due, is_untaken
from latchlog.engine.rules.events.waits import offer_released
from latchlog.engine.rules.time.date_keys import date_in, stored_key
from latchlog.projections.state import EventStatus, State

REPEATED = "file_repeated"


def count_file(d: Decision, file: RaiseEvent, id: int) -> None:
    """Notes the first file of each date, and deals with any other. Its event `id` has yet to be offered to jobs."""
    key = file.key and stored_key(d.state.definitions, file.event, file.key)
    day = date_in(key) if key else None
    due = dates_due(d, d.state.events[file.event]) if day or not key else []
    if due and key and day:
        _count_keyed(d, file, id, key, day)
    elif due:
        _count_unkeyed(d, file, id, due)


def release_files(d: Decision, command: ReleaseEvent) -> None:
    status = d.state.events.get(command.event)
    if status is None:
        raise unknown("event", command.event, d.state.events)
    ids = [id for id in status.held if command.id in (None, id)]
    if not ids:
        raise Refused("not_allowed", f"{event_label(command.event, None, command.id)} is not held")
    d.accept(command)
    for id in sorted(ids):
        _release(d, command.event, id, by_command=True)
    review_held(d, command.event)


def review_held(d: Decision, event: str) -> None:
    """Releases a file that has lost its rivals, and closes the alert if that leaves nothing to choose."""
    status = d.state.events[event]
    for id in _without_rivals(d.state, status) if status.held else ():
        _release(d, event, id, by_command=False)
    if not status.held or _first_in_doubt(d.state, event) is None:
        resolve(d, _subject(event, None))


def end_repeat(d: Decision, event: str, key: str | None) -> None:
    """An operator has chosen between the files of a key. A job that merely takes the second leaves the alert open."""
    if key:
        resolve(d, _subject(event, key))


def _count_keyed(d: Decision, file: RaiseEvent, id: int, key: str, day: date) -> None:
    status = d.state.events[file.event]
    first = status.first_files.get(day)
    is_awaited = id in d.state.occurrences and key in status.waiters
    if first is None:
        d.emit(FileCounted, file.event, day, _digest(file), id)
    elif first.digest != _digest(file) and not is_awaited:
        text = (
            f"{_second_file(file, id, day)}, and no job has taken it; "
            "restart that date's job with new events, or clear or withdraw the one that is not wanted"
        )
        alert(d, REPEATED, _subject(file.event, key), text, about=f"events.{file.event}")


def _count_unkeyed(d: Decision, file: RaiseEvent, id: int, due: list[date]) -> None:
    state, event = d.state, file.event
    status = state.events[event]
    taker = date_of_taker(state, event)
    day = date_of_file(d, status, file.data.get("path", ""), due, taker)
    first = status.first_files.get(day)
    is_repeat = first is not None or any(each.date == day for each in status.held.values())
    is_awaited = taker is not None and taker <= day
    if is_repeat and not is_awaited:
        if first and first.id and first.digest != _digest(file) and is_untaken(state, status, first.id):
            d.emit(FileHeld, event, first.id, day, first.digest)
        d.emit(FileHeld, event, id, day, _digest(file))
        _alert_held(d, event, f"{_second_file(file, id, day)}, so it is held")
        return
    if not is_repeat:
        d.emit(FileCounted, event, day, _digest(file), id)
    if (held := _first_in_doubt(state, event)) is not None:  # Its alert may have been acknowledged and forgotten.
        _alert_held(d, event, f"{_path(file)} waits behind {event_label(event, None, held)}, a file that is held")


def _alert_held(d: Decision, event: str, cause: str) -> None:
    text = (
        f"{cause}; clear or withdraw the file that is not wanted, restart a job with new events to load a correction, "
        "or release the event if all its files are wanted in turn"
    )
    alert(d, REPEATED, _subject(event, None), text, about=f"events.{event}")


def _release(d: Decision, event: str, id: int, *, by_command: bool) -> None:
    status = d.state.events[event]
    file = status.held[id]
    cause = d.cause
    d.cause = (d.act if by_command else d.emit)(FileReleased, event, id).position
    if file.date not in status.first_files:
        d.emit(FileCounted, event, file.date, file.digest, id)
    if id in d.state.occurrences:
        offer_released(d, status, d.state.occurrences[id])
    d.cause = cause


def _without_rivals(state: State, status: EventStatus) -> list[int]:
    """The held files that are all that their dates have left."""
    in_want = {id: file.date for id, file in status.held.items() if file.date not in status.first_files}
    counts = Counter(in_want.values())
    return [id for id, day in in_want.items() if counts[day] == 1 and is_untaken(state, status, id)]


def _first_in_doubt(state: State, event: str) -> int | None:
    """The oldest held file, not counting one that a restart has taken."""
    status = state.events[event]
    head = status.raised.get(NO_KEY)
    return min((id for id in status.held if head is None or id != head.id or not head.takers), default=None)


def _subject(event: str, key: str | None) -> str:
    return f"repeated:{event},{key}" if key else f"repeated:{event}"


def _second_file(file: RaiseEvent, id: int, day: date) -> str:
    return f"{_path(file)} is a second file of {event_label(file.event, None, id)} for {day}"


def _path(file: RaiseEvent) -> str:
    return quoted(str(file.data["path"])) if "path" in file.data else "a file"


def _digest(file: RaiseEvent) -> str:
    return str(file.data.get("digest", ""))
