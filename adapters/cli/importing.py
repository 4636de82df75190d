"""Bringing jobs in from other schedulers."""

import os
import sys
from pathlib import Path

import click

from latchlog.adapters.cli.program import Actions
from latchlog.adapters.cli.terminal import counted, warn
from latchlog.adapters.importers.crontab import import_crontabs
from latchlog.adapters.importers.draft import Imported
from latchlog.adapters.importers.jil import import_jil
from latchlog.engine.model.projects import DEFAULT_PROJECT, check_project_name
from latchlog.engine.rules.time.zones import zone_problem


def _zone_or_local(context: click.Context, option: click.Parameter, given: str | None) -> str:
    if given is None:
        local = os.environ.get("TZ", "").lstrip(":") or str(Path("/etc/localtime").resolve())
        given = local.rpartition("zoneinfo/")[2]
        if zone_problem(given):
            raise click.UsageError("this machine's time zone has no known name; give --timezone, as in Europe/London")
    if problem := zone_problem(given):
        raise click.BadParameter(problem)
    return given


def _checked_project(context: click.Context, option: click.Parameter, given: str) -> str:
    check_project_name(given)
    return given


project_option = click.option(
    "--project",
    default=DEFAULT_PROJECT,
    metavar="NAME",
    callback=_checked_project,
    help="Write definitions to apply as this project, beside others.",
)
files_argument = click.argument("files", nargs=-1, required=True, metavar="FILE...")
timezone_option = click.option(
    "--timezone",
    metavar="ZONE",
    callback=_zone_or_local,
    help="The zone that the old scheduler runs in. Default: this machine's.",
)


@click.group("import", cls=Actions)
def import_() -> None:
    """Turn another scheduler's files into definitions.

    The YAML goes to standard output, and each difference to standard error, with its file and line. The exit code is 1
    if a job was left out. A FILE of - is standard input."""


@import_.command()
@files_argument
@timezone_option
@project_option
@click.option("--system", is_flag=True, help="Each line names a user. Taken for granted in /etc/crontab and cron.d.")
@click.option("--user", metavar="NAME", help="Whose crontab it is, if not the engine's own user's.")
def crontab(files: tuple[str, ...], timezone: str, project: str, system: bool, user: str | None) -> None:
    """Import crontabs, as `crontab -l` prints them."""
    _print(import_crontabs(files, timezone=timezone, project=project, system=system, user=user), timezone)


@import_.command()
@files_argument
@timezone_option
@project_option
def jil(files: tuple[str, ...], timezone: str, project: str) -> None:
    """Import AutoSys jobs, as `autorep -J ALL -q` prints them.

    Give the files of machines, resources, globals and calendars too."""
    _print(import_jil(files, timezone=timezone, project=project), timezone)


def _print(imported: Imported, timezone: str) -> None:
    sys.stdout.buffer.write(imported.yaml.encode())
    for note in imported.notes:
        warn(str(note))
    share = f"{imported.carried:,} of {counted(imported.total, 'job')}"
    notes = counted(sum(not note.left_out for note in imported.notes), "note")
    warn(f"Imported {share} in {timezone}: {imported.total - imported.carried:,} left out, {notes}")
    raise click.exceptions.Exit(1 if any(note.left_out for note in imported.notes) else 0)
