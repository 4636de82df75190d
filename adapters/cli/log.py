"""`latchlog log`: the entries, for people, programs or spreadsheets."""

import csv
import sys
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any

import click
import msgspec

from latchlog.adapters.cli.engines import across_restarts, asynchronous, connected, reading
from latchlog.adapters.cli.options import given_store, json_option
from latchlog.adapters.cli.tables import Row, Table
from latchlog.adapters.cli.terminal import counted, plain, print_json
from latchlog.adapters.cli.values import ID, PAST_TIME
from latchlog.adapters.protocol.reads import Reads
from latchlog.engine.model.entries import ENGINE, DefinitionsApplied, Entry

Printer = Callable[[Sequence[Entry]], None]

CSV_COLUMNS = ("position", "time", "type", "actor", "cause", "event", "job", "definition", "status", "comment")
# Fields that the table has a column for, or that only the engine has a use for.
_UNSHOWN = {"type", "position", "time", "actor", "cause", "origin", "record", "steps", "versions", "signature"}
_UNSHOWN |= {"digest", "output", "defaulted", "at", "request_id"}
# Fields whose value explains itself, in the order they are shown.
_BARE = ("event", "definition", "workflow", "schedule", "queue", "status", "text")
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


@click.command()
@click.option("--after", type=ID, default=0, metavar="POSITION", help="Only entries beyond this position.")
@click.option("--type", "types", multiple=True, metavar="GLOB", help="Only these types, as in 'job.*'. Repeatable.")
@click.option("--job", type=ID, help="Only entries about this job.")
@click.option("--event", metavar="NAME", help="Only entries about this event definition.")
@click.option("--actor", metavar="NAME", help="Only what this actor did.")
@click.option("--since", type=PAST_TIME, help="From this time, or this long ago.")
@click.option("--until", type=PAST_TIME, help="Before this time, or this long ago.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after N entries.")
@click.option("-f", "--follow", is_flag=True, help="Go on with new entries, across restarts of the engine.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV in which no cell is a formula.")
@json_option
@asynchronous
async def log(after: int, limit: int | None, follow: bool, as_csv: bool, as_json: bool, **filters: Any) -> None:
    """Print the log's entries, oldest first."""
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    if follow and given_store():
        raise click.UsageError("--follow needs an engine, and --store reads without one; set LATCHLOG_URL instead")
    printer: Printer | None = None
    cursor = None
    left = limit or sys.maxsize

    async def read(engine: Reads) -> None:
        nonlocal printer, cursor, left
        async with aclosing(engine.batches(cursor, after=after, follow=follow, **filters)) as batches:
            async for batch in batches:
                printer = printer or (_print_json if as_json else _csv_printer() if as_csv else _table_printer())
                printer(batch.entries[:left])
                sys.stdout.flush()
                cursor = batch.cursor
                left -= len(batch.entries)
                if left <= 0:
                    return

    if follow:
        async with connected() as engine:
            await engine.me()
        await across_restarts(read)
    else:
        async with reading() as source:
            await read(source)


def _print_json(entries: Sequence[Entry]) -> None:
    for entry in entries:
        print_json(entry)


def _table_printer() -> Printer:
    table = Table("pos", "time", "type".ljust(20), "detail")
    return lambda entries: table.add(map(_row, entries))


def _row(entry: Entry) -> Row:
    if isinstance(entry, DefinitionsApplied):
        sizes = [counted(len(entry.definitions.events), "event"), counted(len(entry.definitions.jobs), "job")]
        parts = [", ".join(sizes), *_described({"source": entry.source, "comment": entry.comment})]
    else:
        fields = msgspec.to_builtins(entry)
        command = fields.pop("command", {})
        parts = [command.get("type", ""), *_described(command), *_described(fields)]
    by = "" if entry.actor == ENGINE else f"by {entry.actor}"
    return entry.position, entry.time, entry.type, " ".join(filter(None, [*parts, by]))


def _described(fields: dict[str, Any]) -> list[str]:
    shown = {name: value for name, value in fields.items() if name not in _UNSHOWN and value is not None}
    bare = [_value(shown.pop(name)) for name in _BARE if name in shown]
    return bare + [f"{name}={_value(value)}" for name, value in shown.items()]


def _value(value: object) -> str:
    is_word = isinstance(value, str) and value and not any(mark in value for mark in ' "=')
    return str(value) if is_word else msgspec.json.encode(value).decode()


def _csv_printer() -> Printer:
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*CSV_COLUMNS, "details"])
    return lambda entries: writer.writerows(map(_csv_row, entries))


def _csv_row(entry: Entry) -> list[object]:
    fields = msgspec.to_builtins(entry)
    cells = [fields.pop(column, None) for column in CSV_COLUMNS]
    return [*map(_inert, cells), _inert(msgspec.json.encode(fields).decode() if fields else None)]


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = plain(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
