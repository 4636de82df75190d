"""Firing schedules, and what becomes of the times they miss."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import islice, takewhile

from msgspec.structs import replace

from latchlog.engine.model.commands import (
    HoldSchedule,
    ReleaseSchedule,
    ResumeSchedule,
    ScheduleAction,
    SuspendSchedule,
    TriggerSchedule,
)
from latchlog.engine.model.definitions import Definitions, Schedule
from latchlog.engine.model.entries import (
    ScheduleDeclined,
    ScheduleFired,
    ScheduleMissed,
    ScheduleModeChanged,
    SchedulePlanned,
    TimerSet,
)
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.steps import Advance
from latchlog.engine.rules.alerting.missed_dates import Reason, alert_missed_dates
from latchlog.engine.rules.blocking.overlap import absorbs_time
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.jobs.submits import create_job
from latchlog.engine.rules.lookup import end_of_hold
from latchlog.engine.rules.parameters import parameters_for, resolved, with_tokens
from latchlog.engine.rules.runs.builds import check_build, create_run, has_jobs
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.time.cron import dates_from, latest_time, times_after
from latchlog.engine.rules.time.days import business_date, day_start, is_built
from latchlog.projections.definitions import REMOVED_SCHEDULES_KEPT
from latchlog.projections.state import Backfill, RemovedSetting

MOST_CAUGHT_UP = 100
MOST_COUNTED = 1_000
MOST_DATES_ALERTED = 366
# A time that the running engine reaches later than this, as after a clock jump, counts as missed.
MISSED_AFTER = timedelta(minutes=1)
_INSTANT = timedelta(microseconds=1)


def fire_due(d: Decision, name: str, *, starting: bool = False) -> None:
    """Deals with the next time if it has come, unless something postpones it.

    It fires one time at most. The timer for the next is then already due, and takes its turn among the others.
    """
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
    elif status.held:
        return
    elif starting or not state.ready or d.now - first > MISSED_AFTER or (policy == "all" and status.behind):
        _catch_up(d, name, first)
    else:
        _fire(d, name, first)


def plan(d: Decision, name: str) -> None:
    """Counts a schedule's next time from now."""
    planned, upcoming = d.state.schedules[name].next, _next_after(d, name, d.now)
    if planned is not None and planned <= d.now:
        d.emit(ScheduleMissed, name, first=planned, until=d.now, count=None, next=upcoming)
    elif upcoming != planned:
        d.emit(SchedulePlanned, name, upcoming)


def plan_after_edit(d: Decision, name: str) -> None:
    """Counts an edited schedule's next time from now. That drops a time which waited out an outage or a pause."""
    definitions = d.state.definitions
    status = d.state.schedules[name]
    dropped = status.next
    reason = _why_behind(d, name, d.now)
    plan(d, name)
    if dropped is not None and dropped <= d.now and not status.held:
        zone = definitions.schedules[name].timezone
        since = day_start(definitions, business_date(definitions, dropped, zone), zone)
        _alert_unserved_dates(d, name, since, d.now, reason=reason)


def alert_dates_while_removed(d: Decision, name: str, due: datetime) -> None:
    """For a schedule that is back, as after a mistaken apply. It would have fired next at `due`."""
    if timedelta(0) <= d.now - due < REMOVED_SCHEDULES_KEPT:
        _alert_unserved_dates(d, name, due, d.now, reason="removal")


def put_mode_back(d: Decision, name: str, left: RemovedSetting) -> None:
    """Holds or suspends a schedule that is back, as it was when it was removed."""
    held = left.is_held_at(d.now)
    if held or left.suspended:
        d.emit(ScheduleModeChanged, name, held, left.suspended, until=left.held_until if held else None)
    if left.suspended or left.next is None or left.next > d.now:
        return
    owed = _owed_after_hold(d.state.definitions, name, left.next, d.now if held else left.held_until or d.now)
    if not held:
        alert_dates_while_removed(d, name, owed or left.next)
    elif owed is not None:
        d.emit(SchedulePlanned, name, owed)


def pass_over_lost_times(d: Decision, name: str) -> None:
    """Gives up the times since the end of a restored log, because the history that was lost may have run them."""
    if d.state.schedules[name].suspended:
        _log_missed(d, name, d.now)
    else:
        _log_outage(d, name, d.now, reason="restore")


def act_on_schedule(d: Decision, command: ScheduleAction) -> int | None:
    name = command.schedule
    status = d.state.schedules.get(name)
    if status is None:
        raise unknown("schedule", name, d.state.schedules)
    if isinstance(command, TriggerSchedule):
        return _trigger(d, command)
    until = end_of_hold(d, command) if isinstance(command, HoldSchedule | ReleaseSchedule) else status.held_until
    d.accept(command)
    held = isinstance(command, HoldSchedule) or (status.held and not isinstance(command, ReleaseSchedule))
    suspended = isinstance(command, SuspendSchedule) or (status.suspended and not isinstance(command, ResumeSchedule))
    change_mode(d, name, held=held, suspended=suspended, until=until, as_of=d.now)
    return None


def change_mode(
    d: Decision, name: str, *, held: bool, suspended: bool, until: datetime | None, as_of: datetime
) -> None:
    """A hold that ended in an outage is released `as_of` then, so the times since count as missed in the outage."""
    status = d.state.schedules[name]
    was_held, was_suspended = status.held, status.suspended
    d.act(ScheduleModeChanged, name, held, suspended, until)
    if suspended or was_suspended:
        _log_missed(d, name, d.now)
    elif was_held and not held and status.next is not None and status.next <= as_of:
        owed = _owed_after_hold(d.state.definitions, name, status.next, as_of) or status.next
        _log_missed(d, name, owed - _INSTANT)
        if not d.state.paused:
            _fire(d, name, owed)
    fire_due(d, name)


def _owed_after_hold(definitions: Definitions, name: str, first: datetime, end: datetime) -> datetime | None:
    """The time that a release fires: the latest, or for work that goes in order the latest of the first date.

    Any dates after that are then caught up as after an outage."""
    spec = definitions.schedules[name]
    if spec.missed != "skip" and (end - first).days < MOST_CAUGHT_UP and _goes_in_order(definitions, name):
        end = min(end, _end_of_date(definitions, first, spec.timezone))
    return latest_time(definitions, spec, first, end)


def _end_of_date(definitions: Definitions, moment: datetime, zone: str | None) -> datetime:
    return day_start(definitions, business_date(definitions, moment, zone) + timedelta(days=1), zone) - _INSTANT


def has_work(definitions: Definitions, spec: Schedule, day: date) -> bool:
    """Whether a frequency lets the schedule make anything for the business date."""
    if spec.build is not None:
        return has_jobs(definitions, spec.build, day)
    return is_built(definitions, spec.submit or "", day)


def make_work(d: Decision, name: str, day: date, requested: datetime, backfill: Backfill | None = None) -> int:
    """Makes the schedule's job or run for a business date, and returns its id."""
    definitions = d.state.definitions
    spec = definitions.schedules[name]
    origin = replace(d.origin(), date=day)
    planned = None
    if backfill is not None:
        origin = replace(origin, requesters=d.requesters(backfill.actor))
        _, planned = next(dates_from(definitions, spec, day_start(definitions, day, spec.timezone)), (day, None))
    actor = d.actor
    d.actor = f"schedule:{name}"
    if spec.build is not None:
        scope = Scope(
            d.state, d.now, day, calendar=definitions.workflows[spec.build].calendar or spec.calendar, globs=spec.scope
        )
        values = spec.parameters | resolved(scope, spec.parameters, with_tokens(spec.parameters))
        id = create_run(d, spec.build, origin, day, requested, properties=values, schedule=name, planned=planned).id
    else:
        job = spec.submit or ""
        parameters = parameters_for(definitions, job, spec.parameters, spec.profile)
        id = create_job(
            d, job, origin, requested, day, parameters, actor=d.actor, profile=spec.profile, schedule=name
        ).id
    d.actor = actor
    d.steps.append(Advance(id, id))
    return id


def _trigger(d: Decision, command: TriggerSchedule) -> int | None:
    """Fires the schedule now. From outside that is a manual build, and from a trigger one more time of the schedule."""
    state = d.state
    name = command.schedule
    spec = state.definitions.schedules[name]
    day = business_date(state.definitions, d.now, spec.timezone)
    if state.paused:
        raise Refused("not_allowed", "the engine is paused and fires no schedule; resume it first")
    if d.source is None and spec.build is not None:
        check_build(d, spec.build, day, force=command.force)
    elif d.source is None and not has_work(state.definitions, spec, day):
        raise Refused("not_allowed", f"no frequency of {spec.submit} matches {day}; submit it to run it anyway")
    d.accept(command)
    d.act(ScheduleFired, name, scheduled=None, next=state.schedules[name].next)
    return _make_unless_absorbed(d, name, d.now, always=d.source is None)


def _catch_up(d: Decision, name: str, first: datetime) -> None:
    """Applies the schedule's `missed` to its next time, which passed in an outage."""
    policy = d.state.definitions.schedules[name].missed
    if policy == "all" and d.state.schedules[name].behind < MOST_CAUGHT_UP:
        _fire(d, name, first, always=True)
    elif policy != "once":
        _log_outage(d, name, d.now)
    elif (chosen := _earliest_that_can_start(d, name, first)) > first:
        _log_outage(d, name, chosen - _INSTANT)
    elif _goes_in_order(d.state.definitions, name) and (d.now - first).days < MOST_CAUGHT_UP:
        _catch_up_one_date(d, name, first)
    else:
        _fire(d, name, first)
        _log_outage(d, name, d.now)


def _goes_in_order(definitions: Definitions, name: str) -> bool:
    """Whether the schedule's workflow, or any job that it makes, is `in_order`."""
    spec = definitions.schedules[name]
    if spec.build is None:
        return definitions.jobs[spec.submit or ""].in_order
    workflow = definitions.workflows[spec.build]
    return workflow.in_order or any(definitions.jobs[job].in_order for job in workflow.job_definitions)


def _catch_up_one_date(d: Decision, name: str, first: datetime) -> None:
    """Fires once for the business date, and leaves later dates their turn. One that had nothing would be overtaken."""
    definitions = d.state.definitions
    zone = definitions.schedules[name].timezone
    day = business_date(definitions, first, zone)
    has_fired = any(business_date(definitions, last, zone) == day for _, last in d.state.schedules[name].fired[-1:])
    _fire(d, name, first, always=not has_fired)
    _log_missed(d, name, min(d.now, _end_of_date(definitions, first, zone)))


def _earliest_that_can_start(d: Decision, name: str, first: datetime) -> datetime:
    """If none can, it is the first that makes anything, whose job then alerts that it missed its latest start."""
    definitions = d.state.definitions
    spec = definitions.schedules[name]
    jobs = [spec.submit or ""] if spec.build is None else definitions.workflows[spec.build].job_definitions
    too_late = None
    for day, time in islice(dates_from(definitions, spec, first), MOST_COUNTED):
        if time > d.now:
            break
        due = [definitions.jobs[job] for job in jobs if is_built(definitions, job, day)]
        if not due:
            continue
        too_late = too_late or time
        oldest = max([time, *(d.now - job.latest_start_after for job in due if job.latest_start_after is not None)])
        found = _next_after(d, name, oldest - _INSTANT)
        if found is not None and found <= d.now and business_date(definitions, found, spec.timezone) == day:
            return found
    return too_late or first


def _fire(d: Decision, name: str, scheduled: datetime, *, always: bool = False) -> None:
    d.cause = d.emit(ScheduleFired, name, scheduled=scheduled, next=_next_after(d, name, scheduled)).position
    _make_unless_absorbed(d, name, scheduled, always=always)


def _make_unless_absorbed(d: Decision, name: str, requested: datetime, *, always: bool) -> int | None:
    """With `always`, this very time was asked for, so it is neither merged nor skipped."""
    definitions = d.state.definitions
    spec = definitions.schedules[name]
    day = business_date(definitions, requested, spec.timezone)
    if not has_work(definitions, spec, day):
        d.emit(ScheduleDeclined, name, day)
    elif always or not absorbs_time(d, name, day):
        return make_work(d, name, day, requested)
    return None


def _log_outage(d: Decision, name: str, until: datetime, *, reason: Reason | None = None) -> None:
    """Logs the times up to `until` as not run, and alerts on the business dates that they leave with nothing."""
    first = d.state.schedules[name].next
    if first is not None and first <= until:
        reason = reason or _why_behind(d, name, until)
        _log_missed(d, name, until)
        _alert_unserved_dates(d, name, first, until, reason=reason)


def _why_behind(d: Decision, name: str, until: datetime) -> Reason:
    """What kept the schedule from firing its times up to `until`."""
    status = d.state.schedules[name]

    def has_times_since(moment: datetime) -> bool:
        upcoming = _next_after(d, name, moment)
        return upcoming is not None and upcoming <= until

    if status.released_at is not None:
        return "hold_and_outage" if status.was_behind_before_hold or has_times_since(status.released_at) else "hold"
    return "outage" if status.jumped_to is None or has_times_since(status.jumped_to) else "jump"


def _alert_unserved_dates(d: Decision, name: str, first: datetime, until: datetime, *, reason: Reason) -> None:
    """Alerts on the dates of those times for which the schedule has made nothing, and has no time left."""
    definitions = d.state.definitions
    spec = definitions.schedules[name]
    status = d.state.schedules[name]
    neighbours = [status.next, *(last for _, last in status.fired[-1:])]
    served = {business_date(definitions, time, spec.timezone) for time in neighbours if time is not None}
    # Where several schedules build the workflow, a date's run may be another's.
    builders = sum(each.build == spec.build for each in definitions.schedules.values())
    built = d.state.built.get(spec.build or "", ()) if builders == 1 else ()
    passed = takewhile(lambda pair: pair[1] <= until, islice(dates_from(definitions, spec, first), MOST_DATES_ALERTED))
    days = [day for day, _ in passed if day not in served and day not in built and has_work(definitions, spec, day)]
    alert_missed_dates(d, name, days, reason)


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
        span_ends = [last for first, last in d.state.schedules[name].fired if first <= upcoming <= last]
        if not span_ends:
            break
        moment = max(span_ends)
    return upcoming


def _times_after(d: Decision, name: str, moment: datetime) -> Iterator[datetime]:
    return times_after(d.state.definitions, d.state.definitions.schedules[name], moment)
