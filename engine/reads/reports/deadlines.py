"""The deadlines that jobs, runs and expected events missed, or were at risk of missing."""

from contextlib import aclosing
from datetime import date, datetime

from msgspec.structs import replace

from latchlog.engine.log.feed import Selection
from latchlog.engine.log.index import term
from latchlog.engine.log.reading import CachingReader, entries_at
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model import entries as e
from latchlog.engine.model.records import Job, Run
from latchlog.engine.model.reports import DeadlineKind, MissedDeadline
from latchlog.engine.model.statuses import (
    FAILED,
    FINISHED,
    LATE_TO_FINISH,
    LATE_TO_START,
    MISSED_LATEST_START,
    SUCCEEDED,
    Status,
)
from latchlog.engine.ports import LogReader
from latchlog.engine.reads.reports.period import selected
from latchlog.engine.rules.alerting.expected_events import OVERDUE
from latchlog.projections.summary import Labelled, is_labelled

_TYPES = (
    *("job.status_changed", "job.overran", "job.timed_out"),
    *("timer.fired", "risk.changed", "alert.raised", "alert.cause_added"),
)
_LATE_STATUSES: dict[Status, DeadlineKind] = {
    LATE_TO_START: "late_to_start",
    MISSED_LATEST_START: "latest_start",
    LATE_TO_FINISH: "late_to_finish",
}
# Few of the log's statuses, timers and alerts are about deadlines.
_TERMS = [
    *(term("job.status_changed", status) for status in _LATE_STATUSES),
    term("timer.fired", "end_due"),
    term("alert.raised", OVERDUE),
    *(term("type", each) for each in ("job.overran", "job.timed_out", "risk.changed", "alert.cause_added")),
]
MOST_STEPS_TO_A_TIMER = 8


async def missed_deadlines(source: ReadSource, selection: Selection, labelled: Labelled) -> list[MissedDeadline]:
    log = CachingReader(source.log)
    rows: dict[object, MissedDeadline] = {}
    async for entry in selected(source, replace(selection, types=_TYPES), terms=_TERMS):
        if isinstance(entry, e.JobStatusChanged) and entry.status not in _LATE_STATUSES:
            continue
        if isinstance(entry, e.AlertRaised | e.AlertCauseAdded):
            row = await _of_event(log, entry, labelled)
        else:
            row = await _of_waiter(source, log, entry, labelled)
        if row is not None:
            # A planned end is told by a timer and again by a status, and a risk may come and go.
            rows.setdefault((row.kind, row.subject, row.subject_id, row.date, row.due), row)
    return await _with_arrivals(source, list(rows.values()))


async def _of_waiter(source: ReadSource, log: LogReader, entry: e.Entry, labelled: Labelled) -> MissedDeadline | None:
    kind: DeadlineKind
    if isinstance(entry, e.JobStatusChanged):
        kind, id = _LATE_STATUSES[entry.status], entry.job
    elif isinstance(entry, e.JobOverran | e.JobTimedOut):
        kind, id = "max_run_time" if isinstance(entry, e.JobOverran) else "timeout", entry.job
    elif isinstance(entry, e.RiskChanged) and entry.at_risk:
        kind, id = "at_risk", entry.waiter
    elif isinstance(entry, e.TimerFired) and entry.kind == "end_due":
        kind, id = "due", int(entry.subject)
    else:
        return None
    timer = await _timer_behind(log, entry)
    due = entry.due if isinstance(entry, e.RiskChanged) else (timer.due if timer else entry.time)
    has_own_timer = timer is not None and (timer.kind, timer.subject) == (kind, str(id))

    def row(waiter: Job | Run) -> MissedDeadline | None:
        if not is_labelled(labelled, "jobs" if isinstance(waiter, Job) else "workflows", waiter.definition):
            return None
        planned_end = waiter.late_at if isinstance(waiter, Job) else None
        is_planned_end = kind == "late_to_finish" or (kind == "due" and due == planned_end)
        # A job that is made or looked at too late, as after an outage, doesn't wait for its timer to say so.
        passed = None if has_own_timer else _start_deadline(waiter, kind, passed_by=entry.time)
        return MissedDeadline(
            position=entry.position,
            time=entry.time,
            kind="late_to_finish" if is_planned_end else kind,
            subject=waiter.definition,
            subject_id=id,
            date=waiter.date,
            due=planned_end if is_planned_end and planned_end else passed or due,
            ended_at=waiter.ended_at,
            status=str(waiter.status),
        )

    both = await source.record(id, lambda waiter: (row(waiter), _rerun_since(waiter, entry.position)))
    found, later = both or (None, [])
    if found is not None and later:
        found = _as_it_ended_then(found, await entries_at(log, later))
    # An agent that was away may report an end that came in time.
    was_met = isinstance(entry, e.TimerFired) and found and found.ended_at and found.ended_at <= due
    return None if was_met else found


def _start_deadline(waiter: Job | Run, kind: DeadlineKind, passed_by: datetime) -> datetime | None:
    """A job's deadline of that kind, if it is one for starting. A restart may since have removed or put it off."""
    if not isinstance(waiter, Job):
        return None
    delay = {"late_to_start": waiter.spec.late_to_start_after, "latest_start": waiter.spec.latest_start_after}.get(kind)
    return None if delay is None else min(waiter.requested + delay, passed_by)


def _rerun_since(waiter: Job | Run, position: int) -> list[int]:
    """The later positions of a job or run that was run again, whose record so tells only of its last time."""
    was_rerun = waiter.attempt > 1 if isinstance(waiter, Job) else waiter.completed_before
    return [each for each in waiter.positions if each > position] if was_rerun else []


def _as_it_ended_then(row: MissedDeadline, later: list[e.Entry]) -> MissedDeadline:
    """A limit on running time ends with its attempt. Any other deadline is met, late, by the first success."""
    is_of_attempt = row.kind in ("max_run_time", "timeout")
    for entry in later:
        if isinstance(entry, e.RunClosed) and entry.status == "Completed":
            return replace(row, ended_at=entry.time, status=entry.status)
        if isinstance(entry, e.JobRestarted) and is_of_attempt:  # A retry follows a failure with no status between.
            return replace(row, ended_at=entry.time, status=str(FAILED))
        if isinstance(entry, e.JobStatusChanged) and entry.status in (FINISHED if is_of_attempt else SUCCEEDED):
            return replace(row, ended_at=entry.at or entry.time, status=str(entry.status))
    return row


async def _of_event(
    log: LogReader, entry: e.AlertRaised | e.AlertCauseAdded, labelled: Labelled
) -> MissedDeadline | None:
    if entry.item is None or not entry.item.startswith("date:"):
        return None
    (alert,) = [entry] if isinstance(entry, e.AlertRaised) else await entries_at(log, [entry.id])
    if not isinstance(alert, e.AlertRaised) or alert.kind != OVERDUE:
        return None
    event = alert.subject.removeprefix("events.")
    if not is_labelled(labelled, "events", event):
        return None
    timer = await _timer_behind(log, entry)
    return MissedDeadline(
        position=entry.position,
        time=entry.time,
        kind="event_overdue",
        subject=event,
        subject_id=None,
        date=date.fromisoformat(entry.item.removeprefix("date:")),
        due=timer.due if timer else entry.time,
        ended_at=None,
        status="Missing",
    )


async def _timer_behind(log: LogReader, entry: e.Entry) -> e.TimerFired | None:
    """The timer that led to an entry. After an outage it was due well before it fired."""
    cause = entry
    for _ in range(MOST_STEPS_TO_A_TIMER):
        if cause.cause is not None:
            (cause,) = await entries_at(log, [cause.cause])
    return cause if isinstance(cause, e.TimerFired) else None


async def _with_arrivals(source: ReadSource, rows: list[MissedDeadline]) -> list[MissedDeadline]:
    """Adds when each overdue event came, which may be after the period."""
    awaited = {(row.subject, row.date): index for index, row in enumerate(rows) if row.kind == "event_overdue"}
    if awaited:
        after = rows[min(awaited.values())].position
        async with aclosing(selected(source, Selection(types=["event.expectation_met"]), after)) as arrivals:
            async for arrival in arrivals:
                assert isinstance(arrival, e.ExpectedEventCame)
                if (index := awaited.pop((arrival.event, arrival.date), None)) is not None:
                    rows[index] = replace(rows[index], ended_at=arrival.time, status="Came")
                if not awaited:
                    break
    return rows
