"""Submitting jobs, and the operator's actions on them."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from latchlog.adapters.cli.asking import with_reads
from latchlog.adapters.cli.engines import asynchronous, job_id, reading
from latchlog.adapters.cli.options import json_option
from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.sending import command_options, report, send
from latchlog.adapters.cli.terminal import print_json, say
from latchlog.adapters.cli.values import (
    DURATION,
    FUTURE_TIME,
    ID_OR_NAME,
    at_option,
    date_option,
    pairs_option,
    until_option,
)
from latchlog.engine.model.statuses import Status

if TYPE_CHECKING:
    from latchlog.adapters.protocol.reads import Reads

_STATUS = click.Choice([status.value for status in Status], case_sensitive=False)
# Each action's help, and what is said when it is done.
_ACTIONS = {
    "hold": ("Keep a job from starting.", "Held job {}"),
    "release": ("Lift a job's hold.", "Released job {}"),
    "start": ("Start a job now, whatever it waits for.", "Started job {}"),
    "waive": ("Let a job go without one of its events.", "Waived a wait of job {}"),
    "approve": ("Approve a job that waits for it. It needs --comment.", "Approved job {}"),
    "reject": ("End a job that waits for approval, as Failed. It needs --comment.", "Rejected job {}"),
    "cancel": ("End a job that is waiting or failed, as Cancelled.", "Cancelled job {}"),
    "skip": ("End a job that is waiting or failed, as Skipped.", "Skipped job {}"),
    "kill": ("End a running job's processes.", "Asked to kill job {}"),
    "abandon": ("Give up on a running job whose agent is lost.", "Abandoned job {}"),
    "restart": ("Run a finished job again, or update one that waits.", "Restarted job {}"),
    "reschedule": ("Hold a job for a time, and restart it for then if it has finished.", "Rescheduled job {}"),
    "set_priority": ("Change a waiting job's priority. The highest starts first.", "Set the priority of job {}"),
    "mark_ok": ("Mark a job as FinishedOk.", "Marked job {} as FinishedOk"),
    "mark_failed": ("Mark a job as Failed.", "Marked job {} as Failed"),
    "review": ("Mark a failed job as UnderReview.", "Marked job {} as UnderReview"),
    "fix": ("Mark a failed job as Fixed.", "Marked job {} as Fixed"),
}
_wait_option = click.option("--wait", is_flag=True, help="Wait for its end, and exit 0 only if that is OK.")
_OWN_OPTIONS = {
    "hold": [until_option],
    "restart": [
        click.option("--from-failed", is_flag=True, help="Leave out the tasks that succeeded."),
        click.option("--downstream", is_flag=True, help="Also rerun the jobs that follow it or had its old events."),
        click.option("--as-built", is_flag=True, help="Keep the definition it had, not the one now in force."),
        click.option("--new-events", is_flag=True, help="Take an event that has come since, such as a corrected file."),
        click.option("--dry-run", is_flag=True, help="List what would run and be raised again, and change nothing."),
        click.option("--hold", is_flag=True, help="Restart it held."),
        click.option("--start", is_flag=True, help="Then start it whatever it waits for, if `job start` could."),
        _wait_option,
    ],
    "reschedule": [
        click.option("--delay", type=DURATION, required=True, help="How long after --since."),
        click.option(
            "--since",
            type=click.Choice(["now", "start", "end", "due"], case_sensitive=False),
            help="A finished job's start or end, or the time that a job waits for. Default: now.",
        ),
        click.option("--hold", is_flag=True, help="Have a finished job wait for a release too."),
        click.option("--release", is_flag=True, help="End a hold that would last longer."),
    ],
    "set_priority": [click.argument("priority", type=int)],
    "waive": [click.option("--event", metavar="NAME", help="Which wait, if the job lacks several events.")],
}


@click.command()
@click.argument("job")
@pairs_option("--parameter", "parameters", "A parameter's value.")
@click.option("--key", help="The key of the keyed events it waits for and raises. Default: its date.")
@date_option
@click.option("--at", type=FUTURE_TIME, help="Not before this time, or this long from now.")
@click.option("--frequency", metavar="NAME", help="Which of its frequencies it is built for.")
@click.option("--profile", metavar="NAME", help="A run profile.")
@click.option("--hold", is_flag=True, help="Submit it held.")
@click.option("--enable", multiple=True, metavar="PHASE", help="Run this phase even if it is disabled.")
@click.option("--disable", multiple=True, metavar="PHASE", help="Skip this phase.")
@click.option("--workflow", metavar="NAME", help="Join this workflow's open run.")
@_wait_option
@click.option("--timeout", type=DURATION, help="Stop waiting after this long. The job goes on.")
@command_options
def submit(job: str, at: datetime | None, wait: bool, timeout: timedelta | None, as_json: bool, **fields: Any) -> None:
    """Submit a job."""
    if timeout is not None and not wait:
        raise click.UsageError("--timeout belongs with --wait")
    receipt = send("job.submit", job=job, at=at and at.isoformat(), **fields)
    if not (wait and as_json):
        report(receipt, f"Submitted {job}", as_json)
    if wait:
        from latchlog.adapters.cli.waiting import wait_for

        wait_for(receipt["id"], job, timeout, as_json)


@click.group(cls=Actions)
def job() -> None:
    """Show, hold, start, kill, restart or mark a job."""


@job.command()
@click.argument("target", metavar="JOB", type=ID_OR_NAME)
@at_option
@json_option
@with_reads
async def show(engine: "Reads", target: int | str, at: int | datetime | None, as_json: bool) -> None:
    """Show a job with its phases and tasks.

    JOB is an id, or the name of a job definition, for its newest job."""
    from latchlog.adapters.cli.render import print_job

    (print_json if as_json else print_job)(await engine.job(await job_id(engine, target, at), at=at))


@asynchronous
async def _preview_restart(target: int | str, as_json: bool, fields: dict[str, Any]) -> None:
    from latchlog.adapters.cli.tables import Table

    options = {name: fields[name] for name in ("downstream", "as_built", "new_events", "workflow", "date")}
    async with reading() as engine:
        preview = await engine.restart_preview(target, **options)
    if as_json:
        print_json(preview)
        return
    raised: dict[int, list[str]] = {}
    for each in preview.events:
        raised.setdefault(each.job, []).append(each.event)
    Table("id", "job", "status", "definition", "raises").add(
        (
            job.id,
            job.definition,
            job.status,
            "edited" if job.redefined else "as built",
            ", ".join(raised.get(job.id, ())),
        )
        for job in preview.jobs
    )
    say("Nothing was restarted." + (f" This would reopen run {preview.reopens}." if preview.reopens else ""))


def _add_action(action: str, help: str, done: str) -> None:
    @job.command(
        action.replace("_", "-"),
        help=f"{help}\n\nJOB is an id, or a name if only one such job fits.",
        # A priority may be negative.
        context_settings={"ignore_unknown_options": action == "set_priority"},
    )
    @click.argument("target", metavar="JOB", type=ID_OR_NAME)
    @click.option("--workflow", metavar="NAME", help="With a name: the job in this workflow's run.")
    @date_option
    @click.option("--if-attempt", type=int, metavar="N", help="Only if the job is at this attempt.")
    @click.option("--if-status", type=_STATUS, metavar="STATUS", help="Only if the job has this status.")
    @command_options
    def act(target: int | str, as_json: bool, wait: bool = False, dry_run: bool = False, **fields: Any) -> None:
        if dry_run:
            _preview_restart(target, as_json, fields)
            return
        if wait and isinstance(target, str):
            raise click.UsageError("--wait needs the job's id, not its name")
        if "delay" in fields:
            fields["delay"] = f"PT{fields['delay'].total_seconds():f}S"
        receipt = send(f"job.{action}", job=target, **fields)
        if not (wait and as_json):
            report(receipt, done.format(target), as_json)
        if wait:
            from latchlog.adapters.cli.waiting import wait_for

            wait_for(int(target), None, None, as_json)

    for option in _OWN_OPTIONS.get(action, ()):
        option(act)


for _action, _texts in _ACTIONS.items():
    _add_action(_action, *_texts)
