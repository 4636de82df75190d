"""A job's way through its gates to its start, and the ways it can end before that.

    Scheduled -> Held -> DependencyWait -> EventWait -> ApprovalWait -> Queued -> StartAttempted

`advance` walks a job through the gates from the first, and leaves it at the first that has a blocker (`blockers.py`).
It is safe to call at any time, so a rule that may have freed a job just queues an `Advance` step. A gate that doesn't
stop the job writes nothing, but every job is Queued, and from there `queues.py` starts it.

`job.gate` is where the job stands. Its status says the same, unless it is LateToStart or is taking an edit.
"""

from latchlog.engine.model.commands import BaseCommand
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.naming import alert_label
from latchlog.engine.model.records import Job
from latchlog.engine.model.statuses import (
    ACTIVE,
    APPROVAL_WAIT,
    EVENT_WAIT,
    FAILED,
    FINISHED_OK,
    HELD,
    LATE_TO_START,
    MISSED_LATEST_START,
    QUEUED,
    SCHEDULED,
    SKIPPED,
    START_ATTEMPTED,
    Status,
)
from latchlog.engine.rules.alerting.alerts import alert
from latchlog.engine.rules.alerting.job_alerts import about_job
from latchlog.engine.rules.blocking.blockers import before_event_gate
from latchlog.engine.rules.blocking.dependencies import has_passed_dependency_gate, is_ruled_out
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.events.lifecycle import clear_taken
from latchlog.engine.rules.events.waits import check_conditions, return_events, take_available, yield_to_older
from latchlog.engine.rules.jobs.approvals import ask_for_approval
from latchlog.engine.rules.jobs.fan_out import NO_ITEM, fan_out
from latchlog.engine.rules.jobs.lifecycle import set_status, wait_at
from latchlog.engine.rules.jobs.phases import proceed
from latchlog.engine.rules.parameters import resolve_parameters
from latchlog.projections.approvals import approvals_lacking
from latchlog.projections.outcomes import NOT_NEEDED


def advance(d: Decision, job: Job) -> None:
    """Moves a job on as far as it can go: through its gates or, once it is active, through its phases."""
    if job.gate is None:
        if job.status in ACTIVE:
            proceed(d, job)
        return
    blocker = next(before_event_gate(d.state, job), None)
    gate = None if blocker is None else blocker.gate
    if gate is SCHEDULED:
        return
    run = None if job.run is None else d.state.runs.get(job.run)
    in_started_run = run is not None and run.gate is None and gate is not HELD
    if in_started_run and not has_passed_dependency_gate(job) and is_ruled_out(d.state, job):
        return_events(d, job, "skipped")
        set_status(d, job, SKIPPED, NOT_NEEDED)
        return
    if gate is not None:
        wait_at(d, job, gate)
        if run is not None and in_started_run and run.unfinished == run.waiting:
            d.runs[run.id] = d.because
        return
    if job.for_each is not None and not has_passed_dependency_gate(job) and not takes_an_item(d, job):
        return
    if is_too_late(d, job):
        return
    if len(job.taken) < len(job.spec.wait) and not _passes_event_gate(d, job):
        return
    if job.spec.approval is None or not approvals_lacking(job):
        wait_at(d, job, QUEUED)
    elif job.gate is not APPROVAL_WAIT:
        if job.unresolved:  # Approvers must see the values that they agree to.
            resolve_parameters(d, job, starting=True)
        wait_at(d, job, APPROVAL_WAIT)
        ask_for_approval(d, job)


def takes_an_item(d: Decision, job: Job, *, start_asked: bool = False) -> bool:
    """Fans out, if that is still to do. Ends the job unless it then has an item."""
    run = d.state.runs.get(job.run or 0)
    try:
        if run is not None and job.for_each is not None:
            fan_out(d, run, job.member or "", job.for_each, start_asked=start_asked)
    except Refused as refusal:
        end_unstarted(d, job, FAILED, "initialization", None, str(refusal))
        return False
    if job.item is None:
        end_unstarted(d, job, SKIPPED, NO_ITEM, None)
    return job.item is not None


def is_too_late(d: Decision, job: Job) -> bool:
    """Whether it has missed its latest start. Applies the deadlines that are past, as their timers may yet be due."""
    if job.spec.late_to_start_after is None and job.spec.latest_start_after is None:
        return False
    if (d.state.timers.due("late_to_start", job.id) or d.now) < d.now:
        set_status(d, job, LATE_TO_START)
    if (d.state.timers.due("latest_start", job.id) or d.now) < d.now:
        miss_latest_start(d, job)
    return job.status is MISSED_LATEST_START


def miss_latest_start(d: Decision, job: Job) -> None:
    # One that has reached no gate was made too late, as after an outage.
    where = "" if job.gate is SCHEDULED else f" while it was {job.gate}"
    text = f"{alert_label(job)} for {job.date} missed its latest start{where}; start, skip or cancel it"
    set_status(d, job, MISSED_LATEST_START)
    alert(d, "missed_latest_start", f"job:{job.id}", text, about=about_job(job))


def start(d: Decision, job: Job, command: BaseCommand | None = None) -> None:
    if job.unresolved:
        resolve_parameters(d, job, starting=True)
    set_status(d, job, START_ATTEMPTED, command=command)
    if job.taken:
        clear_taken(d, job)
    proceed(d, job)


def end_unstarted(
    d: Decision, job: Job, status: Status, reason: str, command: BaseCommand | None, description: str | None = None
) -> None:
    """Ends a waiting job. A skip or a mark as OK clears its events as a start would; any other end returns them."""
    set_status(d, job, status, reason, command=command, description=description)
    if status is SKIPPED or status is FINISHED_OK:
        clear_taken(d, job)
    else:
        return_events(d, job, status)


def _passes_event_gate(d: Decision, job: Job) -> bool:
    error = check_conditions(d, job)
    if error is not None:
        end_unstarted(d, job, FAILED, "initialization", None, error)
        return False
    if take_available(d, job):
        return True
    wait_at(d, job, EVENT_WAIT)
    yield_to_older(d, job)
    return False
