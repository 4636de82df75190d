"""`latchlog calendar`."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click
import msgspec

from latchlog.adapters.cli.asking import with_reads
from latchlog.adapters.cli.options import json_option
from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.sending import carry_out, command_options
from latchlog.adapters.cli.tables import print_table
from latchlog.adapters.cli.terminal import print_json, warn
from latchlog.adapters.cli.values import at_option

if TYPE_CHECKING:
    from latchlog.adapters.protocol.reads import Reads

calendar = Actions("calendar", help="List calendars, or add and remove holidays.")
dates_argument = click.argument("dates", nargs=-1, required=True, metavar="DATE...")


@calendar.command("list")
@at_option
@json_option
@with_reads
async def list_calendars(engine: "Reads", at: int | datetime | None, as_json: bool) -> None:
    """List the calendars, with the holidays that commands have added and removed."""
    calendars = await engine.calendars(at=at)
    if as_json:
        for name, view in calendars.items():
            print_json({"name": name, **msgspec.to_builtins(view)})
    elif not calendars:
        warn("There are no calendars.")
    else:
        rows = [
            (name, view.defined.market or view.defined.country, _listed(view.added), _listed(view.removed))
            for name, view in calendars.items()
        ]
        print_table(("calendar", "based on", "holidays added", "holidays removed"), rows)


@calendar.command()
@click.argument("name")
@dates_argument
@command_options
def add(name: str, dates: tuple[str, ...], **fields: Any) -> None:
    """Make dates holidays. They stay so through an apply, unless that edits the same dates."""
    carry_out("calendar.add", f"Added {', '.join(dates)} to {name}", calendar=name, dates=dates, **fields)


@calendar.command()
@click.argument("name")
@dates_argument
@command_options
def remove(name: str, dates: tuple[str, ...], **fields: Any) -> None:
    """Make dates holidays no longer, a market's or country's too. A weekend stays a weekend."""
    carry_out("calendar.remove", f"Removed {', '.join(dates)} from {name}", calendar=name, dates=dates, **fields)


def _listed(days: list[Any]) -> str | None:
    return ", ".join(map(str, days)) or None
