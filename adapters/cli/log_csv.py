"""The log's entries as CSV, with a column for each common field and the rest as JSON."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import msgspec

from latchlog.adapters.protocol.reads import Reads
from latchlog.adapters.protocol.spreadsheets import csv_lines, is_harmless
from latchlog.engine.model.commits import decode_with

CSV_COLUMNS = ("position", "time", "type", "actor", "cause", "event", "job", "definition", "status", "comment")
_objects = msgspec.json.Decoder(dict[str, Any])
_encode_objects = msgspec.json.Encoder().encode_lines


def print_csv_heading() -> None:
    print(csv_lines([[*CSV_COLUMNS, "details"]]), end="")


async def print_csv_rows(data: bytes, engine: Reads) -> None:
    """Prints a row for each stored line."""
    entries = decode_with(_objects, data)
    has_commands = b'"command":' in data
    if has_commands:
        await _fill_in_commands(entries, engine)
    print(csv_lines(_csv_rows(entries), is_harmless=not has_commands and is_harmless(data)), end="")


def _csv_rows(entries: list[dict[str, Any]]) -> Iterator[tuple[object, ...]]:
    """Takes the entries apart a column at a time, which is far quicker than a row at a time."""
    columns = {name: list(map(dict.pop, entries, repeat(name), repeat(""))) for name in CSV_COLUMNS}
    columns["cause"] = [cause or "" for cause in columns["cause"]]
    details = ["" if rest == "{}" else rest for rest in _encode_objects(entries).decode().split("\n")[:-1]]
    return zip(*columns.values(), details, strict=True)


async def _fill_in_commands(entries: list[dict[str, Any]], engine: Reads) -> None:
    """Gives each command's entry the event, job, definition and comment that belong in its columns."""
    lacking = {}
    for entry in entries:
        if not entry["type"].startswith("command.") or not (command := entry.get("command")):
            continue
        job = command.get("job")
        entry["job" if isinstance(job, int) else "definition"] = job
        entry |= {column: command[column] for column in ("event", "comment") if column in command}
        if entry["type"] == "command.accepted" and command["type"].startswith(("job.", "event.withdraw")):
            lacking[entry["position"]] = entry
    if lacking:  # A command gives a name or an id, and the engine knows the other.
        for done in await engine.report_interventions(after=min(lacking) - 1, before=max(lacking) + 1):
            is_about_job = done.action.startswith("job.")
            found = {"job": done.subject_id, "definition": done.subject} if is_about_job else {"event": done.subject}
            lacking.get(done.position, {}).update(found)
