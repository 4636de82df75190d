"""Commands about events. `raise` runs in shell loops, so this module imports little."""

import json
from typing import Any

import click

from latchlog.adapters.cli.options import Parsed
from latchlog.adapters.cli.sending import carry_out, command_options


def _read_json(text: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"""it is not JSON ({error}); write it like '{{"rows": 3}}' or '"text"'""") from None
    return value


def _read_id(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError(f"{text[:80]!r} is not an event's id; latchlog events NAME lists them, and --all takes a name")
    return int(text)


key_option = click.option("--key", help="Which queue of a keyed event.")
data_option = click.option("--data", type=Parsed("json", _read_json), help="Any JSON, kept in the log.")


@click.command("raise")
@click.argument("event", metavar="NAME")
@key_option
@data_option
@command_options
def raise_event(event: str, **fields: Any) -> None:
    """Raise an event.

    If one is Raised already, this one is Pending behind it."""
    carry_out("event.raise", f"Raised {event}", event=event, **fields)


@click.command()
@click.argument("event", metavar="NAME")
@key_option
@data_option
@click.option("--id", type=int, help="Only if this is the Raised event.")
@command_options
def clear(event: str, **fields: Any) -> None:
    """Clear the Raised event, so that the next one is Raised."""
    carry_out("event.clear", f"Cleared {event}", event=event, **fields)


@click.command()
@click.argument("id", type=Parsed("id", _read_id), required=False)
@click.option("--all", "event", metavar="NAME", help="Withdraw every Pending event of this definition.")
@key_option
@command_options
def withdraw(id: int | None, event: str | None, **fields: Any) -> None:
    """Take back a Pending event, or all of a definition's."""
    if (id is None) == (event is None):
        raise click.UsageError("give either an event's ID or --all NAME")
    done = f"Withdrew event {id}" if event is None else f"Withdrew the Pending events of {event}"
    carry_out("event.withdraw", done, id=id, event=event, **fields)


@click.command()
@click.argument("event")
@click.option("--id", type=int, help="Only this one.")
@command_options
def release(event: str, **fields: Any) -> None:
    """Let jobs take an event's files that are held as repeats."""
    carry_out("event.release", f"Released {event}", event=event, **fields)
