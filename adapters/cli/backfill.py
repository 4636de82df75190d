"""`latchlog backfill`: start, preview, follow or cancel a schedule's backfill."""

from typing import Any

import click

from latchlog.adapters.cli.engines import asynchronous, reading
from latchlog.adapters.cli.render import backfill_progress
from latchlog.adapters.cli.sending import carry_out, command_options
from latchlog.adapters.cli.terminal import print_json, say
from latchlog.engine.model.errors import unknown


@click.command()
@click.argument("schedule")
@click.option("--from", "first", metavar="DATE", help="The first business date.")
@click.option("--to", "last", metavar="DATE", help="The last business date.")
@click.option("--max-open", type=click.IntRange(1), metavar="N", help="How many dates may run at once. Default: 1.")
@click.option("--force", is_flag=True, help="Also run the dates that have succeeded.")
@click.option("--dry-run", is_flag=True, help="List the dates, and change nothing.")
@click.option("--cancel", is_flag=True, help="Begin no more dates.")
@command_options
def backfill(
    schedule: str,
    first: str | None,
    last: str | None,
    max_open: int | None,
    force: bool,
    dry_run: bool,
    cancel: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Run a schedule's past dates, oldest first.

    With no dates, show how far its backfill has come."""
    is_starting = any((first is not None, last is not None, max_open, force, dry_run))
    if cancel and is_starting:
        raise click.UsageError("--cancel takes no other option of a backfill")
    if cancel:
        done = f"Cancelled the backfill of {schedule}"
        carry_out("schedule.cancel_backfill", done, as_json, schedule=schedule, **fields)
    elif not is_starting:
        _show_progress(schedule, as_json)
    elif first is None or last is None:
        raise click.UsageError("give both --from and --to")
    elif dry_run:
        _preview(schedule, first, last, force, as_json)
    else:
        fields |= {"schedule": schedule, "first": first, "last": last, "max_open": max_open, "force": force}
        carry_out("schedule.backfill", f"Began a backfill of {schedule}", as_json, **fields)


@asynchronous
async def _show_progress(schedule: str, as_json: bool) -> None:
    async with reading() as engine:
        schedules = (await engine.status(most_jobs=0)).schedules
    if schedule not in schedules:
        raise unknown("schedule", schedule, schedules)
    progress = schedules[schedule].backfill
    if progress is None:
        raise click.ClickException(f"{schedule} has had no backfill; start one with --from and --to")
    if as_json:
        print_json(progress)
    else:
        say(f"{schedule}: {backfill_progress(progress)}")


@asynchronous
async def _preview(schedule: str, first: str, last: str, force: bool, as_json: bool) -> None:
    async with reading() as engine:
        preview = await engine.backfill_preview(schedule, first, last, force=force)
    if as_json:
        print_json(preview)
        return
    for day in preview.dates:
        print(day)
    say(f"Nothing was begun. Dates to run: {len(preview.dates):,}; left out as succeeded: {len(preview.succeeded):,}.")
