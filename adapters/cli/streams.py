"""Looking at and rewinding the webhook and NATS streams."""

import click

from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.options import json_option
from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.tables import print_table
from latchlog.adapters.cli.terminal import print_json, say

stream = Actions("stream", help="List or rewind the webhook and NATS streams.")


@stream.command("list")
@json_option
@asynchronous
async def list_streams(as_json: bool) -> None:
    """List the streams, with their lag and last error."""
    async with connected() as engine:
        views = await engine.streams()
    if as_json:
        for view in views:
            print_json(view)
    else:
        headings = ("name", "kind", "direction", "status", "position", "lag", "error")
        print_table(headings, [[getattr(view, heading) for heading in headings] for view in views])


@stream.command()
@click.argument("name")
@click.option(
    "--after",
    required=True,
    type=click.IntRange(0),
    metavar="POSITION",
    help="The last position not to deliver; for raises coming in, a JetStream sequence.",
)
@json_option
@asynchronous
async def rewind(name: str, after: int, as_json: bool) -> None:
    """Make a stream go on after a position: an earlier one repeats, a later one skips."""
    async with connected() as engine:
        view = await engine.rewind_stream(name, after)
    if as_json:
        print_json(view)
    else:
        say(f"{name} goes on after {after}")
