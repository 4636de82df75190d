"""`latchlog log`: the entries, for people, programs or spreadsheets."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

import click
import msgspec

from latchlog.adapters.cli.engines import across_restarts, asynchronous, connected, reading
from latchlog.adapters.cli.log_csv import print_csv_heading, print_csv_rows
from latchlog.adapters.cli.options import csv_option, export_option, given_store, json_option, one_format
from latchlog.adapters.cli.tables import Row, Table
from latchlog.adapters.cli.terminal import counted, print_json_lines
from latchlog.adapters.cli.values import ID, PAST_TIME
from latchlog.adapters.protocol.reads import Reads
from latchlog.engine.model.commits import decode, encode_lines
from latchlog.engine.model.entries import ENGINE, DefinitionsApplied, Entry
from latchlog.engine.model.projects import DEFAULT_PROJECT, SECTIONS
from latchlog.engine.model.summaries import MOST_RECENT

# Prints stored lines. It may ask the engine what they leave out.
Printer = Callable[[bytes, Reads], Awaitable[None]]

# Fields that the table has a column for, or that only the engine has a use for.
_UNSHOWN = {"type", "position", "time", "actor", "cause", "origin", "record", "steps", "versions", "signature"}
_UNSHOWN |= {"digest", "output", "defaulted", "at", "request_id", "ahead"}
# Fields whose value explains itself, in the order they are shown.
_BARE = ("event", "definition", "workflow", "schedule", "queue", "status", "text")


@click.command()
@click.option("--after", type=ID, default=0, metavar="POSITION", help="Only entries beyond this position.")
@click.option("--type", "types", multiple=True, metavar="GLOB", help="Only these types, as in 'job.*'. Repeatable.")
@click.option("--job", type=ID, help="Only entries about this job.")
@click.option("--event", metavar="NAME", help="Only entries about this event definition.")
@click.option("--actor", metavar="NAME", help="Only what this actor did.")
@click.option("--since", type=PAST_TIME, help="From this time, or this long ago.")
@click.option("--until", type=PAST_TIME, help="Before this time, or this long ago.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after N entries.")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Begin with the newest N entries.")
@click.option("-f", "--follow", is_flag=True, help="Go on with new entries, across restarts of the engine.")
@export_option
@csv_option
@json_option
@asynchronous
async def log(
    after: int,
    limit: int | None,
    last: int | None,
    follow: bool,
    file: str | None,
    as_csv: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Print the log's entries, oldest first."""
    one_format(as_csv=as_csv, as_json=as_json)
    if follow and given_store():
        raise click.UsageError("--follow needs an engine, and --store reads without one; set LATCHLOG_URL instead")
    if follow and file:
        raise click.UsageError("an export doesn't grow, so there is nothing to --follow")
    printer: Printer | None = None
    cursor = None
    left = limit

    async def show(data: bytes, engine: Reads) -> None:
        nonlocal printer, left
        printer = printer or _start_printing(as_json=as_json, as_csv=as_csv)
        if left is not None:
            data = b"".join(data.splitlines(keepends=True)[:left])
            left -= data.count(b"\n")
        await printer(data, engine)
        sys.stdout.flush()

    async def read_on(engine: Reads) -> None:
        nonlocal cursor
        async with aclosing(engine.batches(cursor, after=after, **filters)) as batches:
            async for batch in batches:
                await show(encode_lines(batch.entries), engine)
                cursor = batch.cursor
                if left == 0:
                    return

    if follow:
        async with connected() as client:
            await client.me()
            after = await _start_of_newest(client, last, after, filters)
        return await across_restarts(read_on)
    async with reading(export=file) as engine:
        after = await _start_of_newest(engine, last, after, filters)
        async with aclosing(engine.lines(after, **filters)) as pages:
            async for data in pages:
                await show(data, engine)
                if left == 0:
                    return
        await show(b"", engine)  # CSV has its headings even if nothing matched.


async def _start_of_newest(engine: Reads, count: int | None, after: int, filters: dict[str, Any]) -> int:
    """The position beyond which the filters pass `count` entries. With fewer, or no count, it is `after`."""
    bounds: dict[str, Any] = {"after": after}
    while count:
        page = await engine.recent(limit=min(count, MOST_RECENT), **bounds, **filters)
        count -= len(page.entries)
        if not count:
            return page.entries[0].entry.position - 1
        if page.first <= after + 1:
            break
        bounds["before"] = page.first
    return after


def _start_printing(*, as_json: bool, as_csv: bool) -> Printer:
    if as_csv:
        print_csv_heading()
        return print_csv_rows
    return _print_json if as_json else _table_printer()


async def _print_json(data: bytes, engine: Reads) -> None:
    print_json_lines(data)


def _table_printer() -> Printer:
    table = Table("pos", "time", "type".ljust(24), "detail")

    async def print_rows(data: bytes, engine: Reads) -> None:
        table.add(map(_row, decode(data)))

    return print_rows


def _row(entry: Entry) -> Row:
    if isinstance(entry, DefinitionsApplied):
        sizes = [counted(len(entry.definitions.events), "event"), counted(len(entry.definitions.jobs), "job")]
        summary = ", ".join(sizes)
        if entry.partial:
            changed = sum(len(getattr(entry.definitions, section)) for section in SECTIONS)
            summary = f"{changed:,} added or changed, {sum(map(len, entry.removed.values())):,} removed"
        project = None if entry.project == DEFAULT_PROJECT else entry.project
        details = {"project": project, "source": entry.source, "overlay": entry.overlay, "comment": entry.comment}
        parts = [summary, *_described(details)]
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
