"""Erasing private events."""

import click

from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.options import json_option
from latchlog.adapters.cli.terminal import counted, print_json, say


@click.command()
@click.argument("event", metavar="NAME")
@click.option("--key", help="Only what was sent under this key. Default: every key.")
@click.option("--comment", help="Why. It is logged in the clear.")
@json_option
@asynchronous
async def erase(event: str, key: str | None, comment: str | None, as_json: bool) -> None:
    """Destroy a private event's data and comments, for good.

    The output of the jobs that took it goes too."""
    async with connected() as engine:
        erased = await engine.erase(event, key=key, comment=comment)
    subject = event if key is None else f"{event}/{key}"
    if as_json:
        print_json(erased)
    elif erased.keys:
        say(f"Erased {subject}, destroying {counted(erased.keys, 'encryption key')} (position {erased.position}).")
        say("Not reached: the key's own text, jobs' results, what was streamed or sent, and backups of the keys.")
    else:
        say(f"{subject} was erased already (position {erased.position}).")
