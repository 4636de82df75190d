"""`latchlog history` and `latchlog report`."""

import sys
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import click
import msgspec

from latchlog.adapters.cli.engines import asynchronous, reading
from latchlog.adapters.cli.options import F, csv_option, export_option, json_option, one_format
from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.tables import Row, Table, cell
from latchlog.adapters.cli.terminal import plain, print_json, say
from latchlog.adapters.cli.values import PAST_TIME
from latchlog.adapters.protocol.spreadsheets import report_heading, report_lines
from latchlog.engine.model.durations import format_duration
from latchlog.engine.model.reports import DefinitionChange, FieldChange, Intervention, JobStatistics, MissedDeadline
from latchlog.engine.model.views import View
from latchlog.engine.reads.paging import pages

PAGE_ROWS = 10_000

report = Actions("report", help="Report on a period: interventions, jobs or deadlines.")


class _Printer:
    """Prints rows as a table, as JSON, or as CSV with a column for each field."""

    def __init__(self, kind: type[View], headings: Sequence[str], row: Callable[[Any], Row], **formats: bool) -> None:
        one_format(**formats)
        self._row = row
        self._table = Table(*headings)
        self._formats = formats
        self._csv_heading = report_heading(kind)

    def add(self, rows: Sequence[View]) -> None:
        if self._formats["as_json"]:
            for row in rows:
                print_json(row)
        elif self._formats["as_csv"]:
            print(self._csv_heading, report_lines(rows), sep="", end="")
            self._csv_heading = ""
        else:
            self._table.add(map(self._row, rows))
            if not self._table.rows:
                say("Nothing to report.")


def _report_command(name: str) -> Callable[[F], click.Command]:
    def declare(command: F) -> click.Command:
        for option in (
            json_option,
            csv_option,
            export_option,
            click.option("--until", type=PAST_TIME, help="Before this time, or this long ago."),
            click.option("--since", type=PAST_TIME, help="From this time, or this long ago."),
        ):
            command = option(command)
        return report.command(name)(command)

    return declare


@_report_command("interventions")
@click.option("--actor", metavar="NAME", help="Only what this actor did.")
@asynchronous
async def interventions(
    since: datetime | None, until: datetime | None, actor: str | None, file: str | None, **formats: bool
) -> None:
    """List all that was done by hand, raises too."""
    headings = ("pos", "time", "actor", "action", "subject", "comment")
    printer = _Printer(Intervention, headings, _intervention_row, **formats)
    async with reading(export=file) as engine:
        fetch = partial(engine.report_interventions, since=since, until=until, actor=actor)
        async for rows in pages(fetch, limit=sys.maxsize, size=PAGE_ROWS):
            printer.add(rows)


@_report_command("jobs")
@asynchronous
async def jobs(since: datetime | None, until: datetime | None, file: str | None, **formats: bool) -> None:
    """Give each definition's success rate and durations.

    Every attempt counts, so a job that succeeded at its third try has two failures."""
    headings = ("definition", "attempts", "failed", "success", "p50", "p90", "p99", "max", "trend")
    printer = _Printer(JobStatistics, headings, _statistics_row, **formats)
    async with reading(export=file) as engine:
        printer.add(await engine.report_jobs(since=since, until=until))


@_report_command("deadlines")
@asynchronous
async def deadlines(since: datetime | None, until: datetime | None, file: str | None, **formats: bool) -> None:
    """List the deadlines that were missed or at risk."""
    headings = ("pos", "kind", "subject", "date", "due", "ended", "status")
    printer = _Printer(MissedDeadline, headings, _deadline_row, **formats)
    async with reading(export=file) as engine:
        printer.add(await engine.report_deadlines(since=since, until=until))


@click.command()
@click.argument("name")
@export_option
@csv_option
@json_option
@asynchronous
async def history(name: str, file: str | None, as_csv: bool, as_json: bool) -> None:
    """Show who changed a definition, when and how.

    NAME is that of any definition, even a removed one; or one like jobs.Load; or a setting, such as timezone."""
    printer = _Printer(DefinitionChange, (), tuple, as_csv=as_csv, as_json=as_json)
    async with reading(export=file) as engine:
        changes = await engine.history(name)
    if as_csv or as_json:
        printer.add(changes)
    else:
        print("\n\n".join(map(_described, changes)) or f"{plain(name)} has never been changed.")


def _described(change: DefinitionChange) -> str:
    heading = f"{change.definition} was {change.change} by {change.actor}"
    heading += f': "{change.comment}"' if change.comment else ""
    lines = [f"{heading}  [{change.position}, {cell(change.time)}]"]
    lines += [line for difference in change.differences for line in _difference_lines(difference)]
    return "\n".join(map(plain, lines))


def _difference_lines(difference: FieldChange) -> list[str]:
    path = difference.path and f"{difference.path}: "
    sides = (("-", difference.before), ("+", difference.after))
    return [f"  {sign} {path}{_json(value)}" for sign, value in sides if value is not None]


def _intervention_row(row: Intervention) -> Row:
    subject = [
        _labelled(row.subject, row.subject_id),
        *(f"{name}={_json(value)}" for name, value in row.details.items()),
    ]
    return row.position, row.time, row.actor, row.action, " ".join(filter(None, subject)), row.comment


def _statistics_row(row: JobStatistics) -> Row:
    durations = map(_duration, (row.p50_seconds, row.p90_seconds, row.p99_seconds, row.max_seconds))
    trend = None if row.trend is None else f"{row.trend:+.0%}"
    # Rounded down, so that one failure among thousands doesn't read as none.
    success = f"{1000 * row.succeeded // row.attempts / 10}%"
    return row.definition, row.attempts, row.failed, success, *durations, trend


def _deadline_row(row: MissedDeadline) -> Row:
    return row.position, row.kind, _labelled(row.subject, row.subject_id), row.date, row.due, row.ended_at, row.status


def _labelled(name: str | None, id: int | None) -> str:
    return " ".join(filter(None, (name, None if id is None else f"({id})")))


def _duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{seconds:.2f}s" if seconds < 60 else format_duration(timedelta(seconds=round(seconds)))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
