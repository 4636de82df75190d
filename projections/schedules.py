"""When each schedule next fires, and whether it is held or suspended."""

from datetime import datetime

from latchlog.engine.model.entries import (
    ScheduleFired,
    ScheduleMissed,
    ScheduleModeChanged,
    ScheduleOverlapped,
    SchedulePlanned,
)
from latchlog.projections.folds import fold
from latchlog.projections.holds import time_hold
from latchlog.projections.state import ScheduleStatus, State

MOST_SPANS = 16


@fold(SchedulePlanned, ScheduleMissed)
def _planned(state: State, entry: SchedulePlanned | ScheduleMissed) -> None:
    state.schedules[entry.schedule].unbroken = False
    state.schedules[entry.schedule].behind = 0
    _plan(state, entry.schedule, entry.next)


@fold(ScheduleFired)
def _fired(state: State, entry: ScheduleFired) -> None:
    if entry.scheduled is None:
        return
    schedule = state.schedules[entry.schedule]
    if schedule.unbroken and schedule.fired[-1][1] < entry.scheduled:
        schedule.fired[-1] = (schedule.fired[-1][0], entry.scheduled)
    else:
        schedule.fired = [*schedule.fired[1 - MOST_SPANS :], (entry.scheduled, entry.scheduled)]
    schedule.unbroken = True
    schedule.behind = schedule.behind + 1 if entry.next is not None and entry.next <= entry.time else 0
    _plan(state, entry.schedule, entry.next)


@fold(ScheduleOverlapped)
def _overlapped(state: State, entry: ScheduleOverlapped) -> None:
    """Changes nothing: `schedule.fired` has already planned the next time."""


@fold(ScheduleModeChanged)
def _mode_changed(state: State, entry: ScheduleModeChanged) -> None:
    schedule = state.schedules[entry.schedule]
    if entry.held and not schedule.held:
        schedule.was_behind_before_hold = _is_behind(schedule, entry.time)
    elif schedule.held and not entry.held:
        end = min(schedule.held_until or entry.time, entry.time)
        schedule.released_at = end if _is_behind(schedule, end) else None
    schedule.held, schedule.suspended = entry.held, entry.suspended
    time_hold(state, schedule, f"schedule:{entry.schedule}", entry.until)


def _is_behind(schedule: ScheduleStatus, moment: datetime) -> bool:
    return schedule.next is not None and schedule.next <= moment


def _plan(state: State, name: str, next: datetime | None) -> None:
    schedule = state.schedules[name]
    schedule.next = next
    if schedule.released_at is not None and not _is_behind(schedule, schedule.released_at):
        schedule.released_at = None
    if schedule.jumped_to is not None and not _is_behind(schedule, schedule.jumped_to):
        schedule.jumped_to = None
    if next is None:
        state.timers.cancel("schedule", name)
    else:
        state.timers.set("schedule", name, next)
