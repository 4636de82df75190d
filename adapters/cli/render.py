"""The engine's answers, laid out for people."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import islice
from pathlib import PurePath

import msgspec

from latchlog.adapters.cli.tables import Row, cell, print_table, with_local_times
from latchlog.adapters.cli.terminal import counted, plain, say
from latchlog.engine.model.durations import format_duration
from latchlog.engine.model.naming import first_few
from latchlog.engine.model.statuses import (
    ACTIVE,
    APPROVAL_WAIT,
    DEPENDENCY_WAIT,
    MISSED_LATEST_START,
    QUEUED,
    SCHEDULED,
)
from latchlog.engine.model.views import (
    BackfillView,
    EventView,
    JobView,
    QueueView,
    RunView,
    ScheduleView,
    ShareView,
    StatusView,
)

MOST_ROWS_IN_STATUS = 30
MOST_JOBS_IN_CELL = 3
_EVIDENT_REASONS = ("completed", "bad_exit", "skipped", "cancelled")

JOB_HEADINGS = ("id", "job", "status", "started", "detail")
RUN_HEADINGS = ("id", "workflow", "date", "status", "detail")
APPROVAL_HEADINGS = ("id", "job", "date", "asked by", "lacks", "approved by", "parameters")
EVENT_HEADINGS = ("id", "status", "time", "by", "detail")
TASK_HEADINGS = ("phase", "task", "status", "took", "detail")


def job_row(job: JobView) -> Row:
    # What tells it from the other jobs of its definition in its run.
    place = _joined(
        f"as {job.member}" if job.member not in (None, job.definition) else None, job.item and f"item {job.item}"
    )
    return job.id, job.definition, job.status, job.started_at, _joined(place, job_detail(job))


def approval_row(job: JobView) -> Row:
    parameters = _joined(*(f"{name}={value}" for name, value in job.parameters.items()))
    approvers = _joined(*(each.actor for each in job.approvals))
    return job.id, job.definition, job.date, _joined(*job.requesters), job.approvals_lacking, approvers, parameters


def job_detail(job: JobView) -> str:
    if job.status is MISSED_LATEST_START:
        return "only an operator can start it"
    if job.gate is SCHEDULED:
        return f"attempt {job.attempt} is due" if job.attempt > 1 else f"at {cell(job.requested)}"
    if job.held_until is not None:
        return f"until {cell(job.held_until)}"
    if job.gate is DEPENDENCY_WAIT and job.run is None:
        return "after an earlier date"
    if job.gate is DEPENDENCY_WAIT and job.after:
        return f"after {', '.join(str(each.job) for each in job.after)}"
    if job.waiting_for and job.gate is not DEPENDENCY_WAIT:
        return _needs(job)
    if job.gate is DEPENDENCY_WAIT:
        return "waits for its run, or an earlier date"
    if job.gate is APPROVAL_WAIT:
        return f"has {len(job.approvals)} of {len(job.approvals) + job.approvals_lacking} approvals"
    if job.gate is QUEUED:
        return _joined(f"in queue {job.queue}", f"uses {', '.join(job.uses)}" if job.uses else None)
    if job.status in ACTIVE:
        return "over its max run time" if job.overran else ""
    reason = None if job.reason in (None, *_EVIDENT_REASONS) else str(job.reason).replace("_", " ")
    only_services = {task.stopped for phase in job.phases for task in phase.tasks} == {True}
    return _joined(reason, _outcome(job.exit_code, job.description, only_services))


def run_row(run: RunView) -> Row:
    done = f"{run.jobs - run.unfinished - run.failed:,} of {run.jobs:,} done"
    detail = _joined(
        # The jobs that were cancelled with a run have finished, but are not done.
        counted(run.jobs, "job") if run.status == "Cancelled" else done,
        f"{run.failed:,} failed" if run.failed else None,
        _held(run),
        # The estimate takes a failed job to be restarted at once, which is no promise to show.
        f"should end {cell(run.expected_end)}" if run.expected_end and not run.failed else None,
        f"due {cell(run.due)}" if run.due else None,
        "at risk" if run.at_risk else None,
        "after an earlier date" if run.gate is DEPENDENCY_WAIT else None,
        _needs(run) if run.waiting_for else None,
    )
    return run.id, run.workflow, run.date, run.status, detail


def event_row(event: EventView) -> Row:
    detail = _joined(
        event.key and f"key {event.key}",
        _file_name(event),
        event.comment,
        "held as a repeated file" if event.held else None,
        f"taken by {', '.join(map(str, event.taken_by))}" if event.taken_by else None,
    )
    return event.id, event.status, event.time, event.actor, detail


def _file_name(event: EventView) -> str | None:
    path = event.data.get("path") if event.actor == "file" and isinstance(event.data, dict) else None
    return f"file {PurePath(path).name}" if isinstance(path, str) else None


def task_rows(job: JobView, now: datetime) -> Iterable[Row]:
    for phase in job.phases:
        if phase.error or not phase.tasks:
            yield phase.name, None, phase.status, None, phase.error
        for task in phase.tasks:
            outcome = _outcome(task.exit_code, task.description, task.stopped)
            detail = "from an earlier attempt" if task.reused else outcome
            # Nobody saw a lost task end.
            duration = None if task.status == "Unknown" else took(task.started_at, task.ended_at or now)
            yield phase.name, task.name, task.status, duration, detail


def took(start: datetime | None, end: datetime | None) -> str:
    if start is None or end is None:
        return ""
    seconds = max((end - start).total_seconds(), 0)
    return f"{seconds:.1f}s" if seconds < 10 else format_duration(timedelta(seconds=round(seconds)))


def job_summary(job: JobView) -> str:
    return _joined(f"Job {job.id}", f"{job.definition}: {job.status}", job_detail(job))


def print_job(job: JobView) -> None:
    say(job_summary(job))
    facts = [
        ("Date", job.date),
        ("Key", job.key != job.date.isoformat() and job.key),
        ("Attempt", job.attempt > 1 and job.attempt),
        ("Queue", job.queue),
        *(("Uses", f"{amount} of {name}") for name, amount in job.uses.items()),
        ("Agent", job.agent),
        ("Frequency", job.frequency),
        ("Profile", job.profile),
        ("Run", job.run and f"{job.run}, of {job.workflow}"),
        ("Member", job.member != job.definition and job.member),
        ("Item", job.item),
        ("Result", job.result is not None and msgspec.json.encode(job.result).decode()),
        ("Parent", job.parent),
        ("Held", job.held and (f"until {cell(job.held_until)}" if job.held_until else True)),
        ("Requested", job.requested),
        ("Started", job.started_at),
        ("Ended", job.ended_at),
        *(("After", each) for each in _predecessors(job)),
        *(("Took", _joined(f"{event.event} {event.id}", event.comment)) for event in job.events),
        *(("Parameter", f"{name}={value}") for name, value in job.parameters.items()),
        *(("Approved", f"by {each.actor}, {cell(each.time)}: {each.comment}") for each in job.approvals),
        ("Actions", ", ".join(job.actions).replace("_", "-")),
    ]
    for label, value in facts:
        if value:
            print(f"  {label:<11}{cell(value)}")
    if job.phases:
        print()
        print_table(TASK_HEADINGS, task_rows(job, datetime.now().astimezone()))


def _predecessors(job: JobView) -> Iterable[str]:
    """A line for each outcome that it waits for, since a fan-out may give it thousands of predecessors."""
    by_outcome: dict[str, list[str]] = {}
    for each in job.after:
        by_outcome.setdefault(each.outcome, []).append(str(each.job))
    for outcome, ids in by_outcome.items():
        yield f"{'job' if len(ids) == 1 else 'jobs'} {first_few(ids)} ({outcome})"


def _events(status: StatusView) -> Iterable[Row]:
    comments = {event.event: event.comment for event in reversed(status.raised)}
    held = {event.event: "held as a repeated file" for event in status.raised if event.held}
    keys: dict[str, list[str]] = {}
    for raised in status.raised:
        if raised.key is not None:
            keys.setdefault(raised.event, []).append(raised.key)
    for name, event in sorted(status.events.items(), key=lambda item: item[1].status != "Raised"):
        keys_raised = f"for {first_few(keys[name])}" if name in keys else None
        yield name, event.status, f"{event.pending:,}", _joined(keys_raised, held.get(name), comments.get(name))


def _queues(status: StatusView) -> Iterable[Row]:
    for name, queue in status.queues.items():
        detail = _joined(_held(queue), queue.window and f"window {queue.window}")
        yield name, queue.active, queue.limit, queue.queued, detail


def _resources(status: StatusView) -> Iterable[Row]:
    for name, each in status.resources.items():
        capacity = each.capacity if each.capacity == each.defined else f"{each.capacity} (defined: {each.defined})"
        more = each.waiting_count - len(each.waiting[:MOST_JOBS_IN_CELL])
        waiting = _joined(_shares(each.waiting[:MOST_JOBS_IN_CELL]), f"{more:,} more" if more else None)
        yield name, each.used, capacity, _shares(each.holders), waiting


def _shares(shares: list[ShareView]) -> str:
    return ", ".join(f"{share.definition} ({share.job})" for share in shares)


def _schedules(status: StatusView) -> Iterable[Row]:
    for name, each in status.schedules.items():
        backfill = each.backfill if each.backfill and each.backfill.status in ("Running", "Blocked") else None
        progress = backfill_progress(backfill) if backfill else None
        yield name, each.next, _joined("suspended" if each.suspended else None, _held(each), progress)


def backfill_progress(backfill: BackfillView) -> str:
    dates = {
        "failed on": [f"{day} ({id})" for id, day in backfill.failed.items()],
        "at": [f"{day} ({id})" for id, day in backfill.open.items() if id not in backfill.failed],
        "skipped": [str(day) for day in backfill.skipped],
        "cancelled": [str(day) for day in backfill.cancelled],
    }
    return _joined(
        f"backfill from {backfill.first} to {backfill.last} {backfill.status.lower()}",
        f"{backfill.done:,} of {backfill.total:,} dates done",
        *(f"{how} {first_few(days)}" for how, days in dates.items() if days),
    )


def _agents(status: StatusView) -> Iterable[Row]:
    for name, each in status.agents.items():
        yield name, each.status + ", held" * each.held, each.jobs, each.since, each.machine


def _alerts(status: StatusView) -> Iterable[Row]:
    return (
        (alert.id, alert.time, with_local_times(alert.text) + (f" [{alert.owner}]" if alert.owner else ""))
        for alert in status.alerts
    )


def _properties(status: StatusView) -> Iterable[Row]:
    return ((name, "(secret)" if value is None else value) for name, value in status.properties.items())


# Each section's headings, its rows, and the command that lists it in full.
_SECTIONS: dict[str, tuple[tuple[str, ...], Callable[[StatusView], Iterable[Row]], str]] = {
    "events": (("event", "status", "pending", "detail"), _events, "status --all"),
    "jobs": (JOB_HEADINGS, lambda status: map(job_row, status.jobs), "jobs"),
    "runs": (RUN_HEADINGS, lambda status: map(run_row, status.runs), "runs"),
    "queues": (("queue", "active", "limit", "queued", "detail"), _queues, "queue list"),
    "resources": (("resource", "used", "capacity", "held by", "waiting"), _resources, "resource list"),
    "schedules": (("schedule", "next", "detail"), _schedules, "schedule list"),
    "agents": (("agent", "status", "jobs", "since", "machine"), _agents, "status --all"),
    "alerts": (("alert", "time", "text"), _alerts, "alert list"),
    "properties": (("property", "value"), _properties, "property list"),
}


def print_section(status: StatusView, section: str, most_rows: int | None = None) -> None:
    headings, rows, command = _SECTIONS[section]
    print_table(headings, islice(rows(status), most_rows))
    if most_rows is not None and len(getattr(status, section)) > most_rows:
        print(f"... and more: see latchlog {command}")


def print_status(status: StatusView, *, everything: bool = False) -> None:
    print(f"Position {status.position}" + (", paused: latchlog resume ends that" if status.paused else ""))
    for section in _SECTIONS:
        if getattr(status, section) and section != "properties":
            print()
            print_section(status, section, None if everything else MOST_ROWS_IN_STATUS)


def _outcome(exit_code: int | None, description: str, stopped: bool) -> str:
    """The exit code of a service that was told to stop is the signal's doing, and says nothing."""
    ending = f"exit {exit_code}" if exit_code else None
    return _joined("stopped" if stopped else ending, None if description == str(exit_code) else description)


def _held(view: RunView | QueueView | ScheduleView) -> str | None:
    if view.held_until is not None:
        return f"held until {cell(view.held_until)}"
    return "held" if view.held else None


def _needs(waiter: JobView | RunView) -> str:
    choices = {event: " or ".join(events) for events in waiter.any_of for event in events}
    return "needs " + ", ".join(dict.fromkeys(choices.get(event, event) for event in waiter.waiting_for))


def _joined(*parts: str | None) -> str:
    return plain(", ".join(filter(None, parts)))
