"""Commands about where the log is kept, and who shares it."""

from pathlib import Path

import click

from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.options import json_option
from latchlog.adapters.cli.progress import progress_bar
from latchlog.adapters.cli.tables import print_table
from latchlog.adapters.cli.terminal import counted, print_json, say


@click.command()
@click.argument("source")
@click.argument("target")
@json_option
@asynchronous
async def copy(source: str, target: str, as_json: bool) -> None:
    """Copy a log between SQLite and PostgreSQL.

    SOURCE and TARGET are each a home or a postgresql:// URL. Hashes, tokens and encrypted secrets are kept. Run it
    again to go on where it ended. No engine starts on TARGET until it has been run with SOURCE stopped.

    SOURCE may also be an export, which gives a home to read with `why`, `log`, `status` and the rest."""
    from latchlog.adapters.audit.migrating import copy_log

    with progress_bar("Copying", 1) as progress:
        copied = await copy_log(source, target, progress)
    if as_json:
        print_json(copied)
        return
    say(f"Copied {counted(copied.entries, 'entry', 'entries')}, up to position {copied.position} ({copied.hash}).")
    if Path(source).is_file():
        say("The copy is for reading; no engine will start on it.")
    elif not copied.finished:
        say("An engine is still running on the source. Stop it and copy again to finish.")


@click.command()
@click.option("--forget", metavar="ID", help="Drop a node that is gone for good, and the admin token of its home.")
@json_option
@asynchronous
async def nodes(forget: str | None, as_json: bool) -> None:
    """List the engines that share the log, and show which leads."""
    async with connected() as engine:
        found = await engine.nodes() if forget is None else [await engine.forget_node(forget)]
    if as_json:
        for node in found:
            print_json(node)
    elif forget is not None:
        say(f"Forgot node {forget}")
    else:
        rows = [
            (node.id, node.machine, "leader" if node.leads else "standby" if node.answers else "silent", node.url)
            for node in found
        ]
        print_table(("id", "machine", "role", "url"), rows)
