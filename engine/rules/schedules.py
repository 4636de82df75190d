"""Firing schedules, and what becomes of the times they miss."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, takewhile

from msgspec.structs import replace

from latchlog.engine.model.commands import (
    BuildWorkflow,
    HoldSchedule,
    ReleaseSchedule,
    ResumeSchedule,
    ScheduleAction,
    SuspendSchedule,
    TriggerSchedule,
)
from latchlog.engine.model.entries import (
    ScheduleDeclined,
    ScheduleFired,
    ScheduleMissed,
    ScheduleModeChanged,
    SchedulePlanned,
    TimerSet,
)
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.records import Source
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.builds import build, has_jobs, is_built
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.parameters import parameters_for, resolved, with_tokens
from latchlog.engine.rules.submits import create_job
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.time.cron import latest_time, times_after
from latchlog.engine.rules.time.days import business_date

MOST_CAUGHT_UP = 100
MOST_COUNTED = 1_000
# A time that the running engine reaches later than this, as after a clock jump, counts as missed.
MISSED_AFTER = timedelta(minutes=1)
_INSTANT = timedelta(microseconds=1)


def fire_due(d: Decision, name: str, *, starting: bool = False) -> None:
    """Deals with the times that have come, unless something postpones them."""
    state = d.state
    status = state.schedules[name]
    policy = state.definitions.schedules[name].missed
    first = status.next
    if first is None or state.paused:
        return
    if first > d.now:
        if not state.timers.is_set("schedule", name):  # It was postponed, and then the clock was set back.
            d.emit(TimerSet, "schedule", name, due=first)
    elif status.suspended:
        _log_missed(d, name, d.now)
    elif not status.held:
        missed = starting or not state.ready or d.now - first > MISSED_AFTER
        for _ in range({"once": 1, "all": MOST_CAUGHT_UP, "skip": 0}[policy] if missed else 1):
            if status.next is None or status.next > d.now:
                break
            _fire(d, name, status.next)
        if missed:
            _log_missed(d, name, d.now)


def plan(d: Decision, name: str) -> None:
    """Counts a schedule's next time from now."""
    planned, upcoming = d.state.schedules[name].next, _next_after(d, name, d.now)
    if planned is not None and planned <= d.now:
        d.emit(ScheduleMissed, name, first=planned, until=d.now, count=None, next=upcoming)
    elif upcoming != planned:
        d.emit(SchedulePlanned, name, upcoming)


def act_on_schedule(d: Decision, command: ScheduleAction) -> None:
    name = command.schedule
    status = d.state.schedules.get(name)
    if status is None:
        raise unknown("schedule", name, d.state.schedules)
    if isinstance(command, TriggerSchedule) and d.state.paused:
        raise Refused("not_allowed", "the engine is paused and fires no schedule; resume it first")
    d.accept(command)
    if isinstance(command, TriggerSchedule):
        _fire(d, name, None)
        return
    was_held, was_suspended = status.held, status.suspended
    held = isinstance(command, HoldSchedule) or (was_held and not isinstance(command, ReleaseSchedule))
    suspended = isinstance(command, SuspendSchedule) or (was_suspended and not isinstance(command, ResumeSchedule))
    d.act(ScheduleModeChanged, name, held, suspended)
    if suspended or was_suspended:
        _log_missed(d, name, d.now)
    elif was_held and not held and status.next is not None and status.next <= d.now:
        definitions = d.state.definitions
        latest = latest_time(definitions, definitions.schedules[name], status.next, d.now) or status.next
        _log_missed(d, name, latest - _INSTANT)
        if not d.state.paused:
            _fire(d, name, latest)
    fire_due(d, name)


def _fire(d: Decision, name: str, scheduled: datetime | None) -> None:
    definitions = d.state.definitions
    actor = d.actor
    source = d.source
    spec = definitions.schedules[name]
    requested = scheduled or d.now
    upcoming = d.state.schedules[name].next if scheduled is None else _next_after(d, name, scheduled)
    write = d.act if scheduled is None else d.emit
    d.cause = write(ScheduleFired, name, scheduled=scheduled, next=upcoming).position
    day = business_date(definitions, requested)
    origin = replace(d.origin(), date=day)
    if spec.build is not None and has_jobs(definitions, spec.build, day):
        d.actor, d.source = f"schedule:{name}", Source(f"schedule:{name}", origin)
        values = spec.parameters | resolved(Scope(d.state, d.now, day), spec.parameters, with_tokens(spec.parameters))
        build(d, BuildWorkflow(spec.build, properties=dict(values)), requested)
        d.actor, d.source = actor, source
    elif spec.submit is not None and is_built(definitions, spec.submit, day):
        parameters = parameters_for(definitions, spec.submit, spec.parameters, spec.profile)
        job = create_job(
            d, spec.submit, origin, requested, day, parameters, actor=f"schedule:{name}", profile=spec.profile
        )
        d.steps.append(Advance(job.id, job.id))
    else:
        d.emit(ScheduleDeclined, name, day)


def _log_missed(d: Decision, name: str, until: datetime) -> None:
    """Logs the times up to `until` as not run."""
    first = d.state.schedules[name].next
    if first is None or first > until:
        return
    times = [first, *islice(takewhile(lambda time: time <= until, _times_after(d, name, first)), MOST_COUNTED)]
    counted = len(times) <= MOST_COUNTED
    last = times[-1] if counted else until
    count = len(times) if counted else None
    d.emit(ScheduleMissed, name, first=first, until=last, count=count, next=_next_after(d, name, until))


def _next_after(d: Decision, name: str, moment: datetime) -> datetime | None:
    """The next time that the schedule has not fired before, as it may have if the clock was set back."""
    while (upcoming := next(_times_after(d, name, moment), None)) is not None:
        span_end = max(
            (last for first, last in d.state.schedules[name].fired if first <= upcoming <= last), default=None
        )
        if span_end is None:
            break
        moment = span_end
    return upcoming


def _times_after(d: Decision, name: str, moment: datetime) -> Iterator[datetime]:
    return times_after(d.state.definitions, d.state.definitions.schedules[name], moment)
