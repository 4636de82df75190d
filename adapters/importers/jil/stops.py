"""The jobs that end a box early: for `box_terminator`, `box_failure` or a box's `term_run_time`.

No more of the box's jobs start, and those with `job_terminator` are killed. For a top box the run is cancelled. An
inner box shares its run with others, so its jobs are cancelled one by one, and its `BOX.succeeded` is marked as failed.
"""

from latchlog.adapters.importers.draft import Plain
from latchlog.adapters.importers.jil.selection import JilJob
from latchlog.adapters.importers.jil.statuses import Statuses
from latchlog.adapters.importers.jil.triggers import (
    UNSTARTED,
    act,
    on,
    status_is,
    submit,
    when,
)

_ROLES = {"TERMINATED": "terminate", "FAILURE": "fail"}


def stop_command(box: JilJob, status: str) -> Plain:
    """Submits the job that `write_stop` defines."""
    command = submit(f"{box.name}.{_ROLES[status]}")
    # Inside the run, the names in its commands can mean no other run's jobs.
    return command | {"workflow": box.top.name, "alone_if_closed": True} if box.boxes else command


def set_timer(box: JilJob) -> list[Plain]:
    """Holds `BOX.timer` for the box's `term_run_time`."""
    if not box.most_minutes:
        return []
    return [act("reschedule", f"{box.name}.timer") | {"delay": f"{box.most_minutes}m", "release": True}]


def end_timer(box: JilJob) -> list[Plain]:
    """Lets `BOX.timer` go at once, to find that the box has ended, so that the run can close."""
    return [act("reschedule", f"{box.name}.timer") | {"release": True}] if box.most_minutes else []


def write_alarm(statuses: Statuses, job: JilJob) -> None:
    """Alerts at once to a failure that has a handler. Its run would do so only when no timer is left in it."""
    description = f"Fails when {job.name} does, to raise an alert."
    [trigger] = on("Failed", [submit(statuses.helper(job, "alarm", description, on("FinishedOk", ["$JOB:BAD"])))])
    if trigger not in job.keys["triggers"]:
        job.keys["triggers"].append(trigger)


def write_stop(statuses: Statuses, box: JilJob, status: str) -> None:
    is_running = status_is(box.name, "RUNNING")
    triggers = []
    for job in box.descendants():
        if not job.is_box and _dies_with(job, box):
            triggers += when(f"{is_running} && {status_is(job.name, 'RUNNING')}", [act("kill", job.name)])
        if box.boxes:
            triggers += when(f"{is_running} && {status_is(job.name, *UNSTARTED)}", [act("cancel", job.name)])
    commands: list[str | Plain]
    if box.boxes:
        commands = [act("mark_failed", f"{box.name}.succeeded"), act("mark_ok", f"{box.name}.ended")]
        commands += end_timer(box)
    else:
        # Cancelling a run closes its alerts, so this job marks itself failed to leave one open.
        commands = [{"type": "workflow.cancel", "workflow": box.name}, "$JOB:BAD"]
    triggers += when(is_running, commands + statuses.on_end(box, status))
    statuses.helper(box, _ROLES[status], f"Ends the box {box.name} as {status}.", triggers, priority=1)


def _dies_with(job: JilJob, box: JilJob) -> bool:
    between = job.boxes[: job.boxes.index(box)]
    return all(each.dies_with_box for each in (job, *between))
