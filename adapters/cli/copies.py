"""Exporting, backing up, restoring and archiving the log."""

import getpass
import os
from collections.abc import Sequence
from datetime import datetime

import click

from latchlog.adapters.cli.address import home, is_remote
from latchlog.adapters.cli.audit import checkpoint_option, checkpoints_in, finish, opened_audits
from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.options import given_store, json_option
from latchlog.adapters.cli.progress import progress_bar
from latchlog.adapters.cli.terminal import counted, print_json, say
from latchlog.adapters.cli.values import PAST_TIME


@click.command()
@click.argument("file")
@click.option("--until", type=click.IntRange(1), metavar="POSITION", help="End with the commit that holds this entry.")
@json_option
@asynchronous
async def export(file: str, until: int | None, as_json: bool) -> None:
    """Write the log, with its chain, as JSON Lines.

    A FILE that ends in .gz is compressed. One that exists is replaced only if it is an earlier export of this log."""
    async with opened_audits(copying="export") as audits:
        with progress_bar("Exporting", until or (await audits.checkpoint()).position) as progress:
            head = await audits.export(file, until=until, progress=progress)
    if as_json:
        print_json(head)
    else:
        say(f"Exported {counted(head.position, 'entry', 'entries')} to {file}, ending in {head.hash}.")


@click.command()
@click.argument("file")
@json_option
@asynchronous
async def backup(file: str, as_json: bool) -> None:
    """Copy the log while the engine runs.

    The copy is a valid log.db. A FILE that exists is replaced only if it is an earlier backup of this log."""
    async with opened_audits(copying="backup") as audits:
        await audits.backup_plan()  # First, so that a token that may not back up is told of that.
        with progress_bar("Backing up", (await audits.checkpoint()).position) as progress:
            result = await audits.backup(file, progress=progress)
    if as_json:
        print_json(result)
        return
    say(f"Backed up the log to {file}, up to position {result.position}.")
    if result.keep:
        say("Keep these files of the home with it:" + "".join(f"\n  {name}" for name in result.keep))


@click.command()
@click.argument("file")
@checkpoint_option
@json_option
@asynchronous
async def restore(file: str, checkpoints: Sequence[str], as_json: bool) -> None:
    """Put a backup in place of the log. The engine starts paused.

    The engine must be stopped. The log that is replaced is kept in the home."""
    from latchlog.adapters.audit import restoring

    if is_remote() or given_store():
        raise click.ClickException("restore works on a home's own log, not at a URL; run it there, with --home")
    heads = checkpoints_in(checkpoints)
    with progress_bar("Restoring", 100) as progress:
        result = await restoring.restore(file, home(), _local_user(), heads, progress)
    if as_json:
        print_json(result)
    else:
        say(f"Restored the log up to position {result.position}.")
        if result.replaced is not None:
            say(f"The log it replaced is in {result.replaced}.")
        say("Every token but the admin's is revoked: create them again, and restart the agents with theirs.")
        say("The engine will start paused. Check what ran after the backup, and then run latchlog resume.")
    finish(result.notes, as_json, ok=True)


@click.command()
@click.option("--before", type=PAST_TIME, required=True, help="Archive what is older than this time.")
@json_option
@asynchronous
async def archive(before: datetime, as_json: bool) -> None:
    """Compress old history. It stays part of the log."""
    async with connected() as engine:
        with progress_bar("Archiving", 1) as progress:
            result = await engine.archive(before, progress=progress)
    if as_json:
        print_json(result)
    elif not result.entries:
        say("Nothing more is old enough to archive.")
    elif result.file is None:
        say(f"Archived {counted(result.entries, 'entry', 'entries')} in the database ({result.size:,} bytes).")
    else:
        say(f"Archived {counted(result.entries, 'entry', 'entries')} in {result.file} ({result.size:,} bytes).")
        say("That file is now part of the log: keep it with your backups.")


def _local_user() -> str:
    try:
        return f"user:{ascii(getpass.getuser())[1:-1]}"
    except (KeyError, OSError):
        return f"user:{os.getuid()}"
