"""What is live now, and what has been. These commands also work with no engine running."""

import codecs
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import click

from latchlog.adapters.cli import render
from latchlog.adapters.cli.asking import with_reads
from latchlog.adapters.cli.engines import asynchronous, job_id, reading
from latchlog.adapters.cli.options import json_option, owner_option, project_filter_option, tag_option
from latchlog.adapters.cli.tables import Row, Table
from latchlog.adapters.cli.terminal import plain, print_json, warn
from latchlog.adapters.cli.values import ID, ID_OR_NAME, at_option
from latchlog.adapters.protocol.reads import Reads
from latchlog.engine.model.views import EventView, JobView, RunView
from latchlog.engine.reads.paging import pages

V = TypeVar("V", EventView, JobView, RunView)

PAGE_ITEMS = 2_000
FOLLOW_RETRY_FOR_S = 60

after_option = click.option("--after", type=ID, default=0, help="Only those with a greater id.")
limit_option = click.option("--limit", type=click.IntRange(1, 2**62), metavar="N", help="Only the first N.")
last_option = click.option("--last", type=click.IntRange(1, 100_000), metavar="N", help="Only the last N.")


@click.command()
@click.option("--all", "everything", is_flag=True, help="Don't shorten long tables.")
@owner_option
@tag_option
@project_filter_option
@at_option
@json_option
@with_reads
async def status(engine: Reads, at: int | datetime | None, everything: bool, as_json: bool, **labels: Any) -> None:
    """Show events, unfinished jobs, queues, schedules and alerts."""
    view = await engine.status(None if everything or as_json else render.MOST_ROWS_IN_STATUS + 1, at=at, **labels)
    if as_json:
        print_json(view)
    else:
        render.print_status(view, everything=everything)


@click.command()
@project_filter_option
@at_option
@json_option
@with_reads
async def definitions(engine: Reads, project: str | None, at: int | datetime | None, as_json: bool) -> None:
    """Print the definitions in force, as YAML."""
    from latchlog.adapters.definitions import dump

    in_force = await engine.definitions(project=project, at=at)
    if as_json:
        print_json(in_force)
    else:
        text = dump(in_force)
        print(plain(text, "\n") if sys.stdout.isatty() else text, end="")


@click.command()
@click.argument("name")
@click.option("--key", help="Only this queue of a keyed event.")
@after_option
@limit_option
@at_option
@json_option
@with_reads
async def events(engine: Reads, name: str, key: str | None, **paging: Any) -> None:
    """List a definition's events, oldest first."""
    await _list("events", partial(engine.events, name, key=key), render.EVENT_HEADINGS, render.event_row, **paging)


@click.command()
@click.option("--definition", metavar="NAME", help="Only this definition's jobs.")
@click.option("--status", "statuses", multiple=True, metavar="STATUS", help="Only jobs in this status. Repeatable.")
@click.option("--run", type=ID, help="Only the jobs of this run.")
@owner_option
@tag_option
@project_filter_option
@after_option
@limit_option
@last_option
@at_option
@json_option
@with_reads
async def jobs(
    engine: Reads,
    definition: str | None,
    statuses: tuple[str, ...],
    run: int | None,
    owner: str | None,
    tags: tuple[str, ...],
    project: str | None,
    **paging: Any,
) -> None:
    """List jobs, oldest first."""
    fetch = partial(engine.jobs, definition, statuses=statuses, run=run, owner=owner, tags=tags, project=project)
    await _list("jobs", fetch, render.JOB_HEADINGS, render.job_row, **paging)


@click.command()
@click.option("--workflow", metavar="NAME", help="Only this workflow's runs.")
@owner_option
@tag_option
@project_filter_option
@after_option
@limit_option
@last_option
@at_option
@json_option
@with_reads
async def runs(
    engine: Reads, workflow: str | None, owner: str | None, tags: tuple[str, ...], project: str | None, **paging: Any
) -> None:
    """List the runs of workflows, oldest first."""
    fetch = partial(engine.runs, workflow, owner=owner, tags=tags, project=project)
    await _list("runs", fetch, render.RUN_HEADINGS, render.run_row, **paging)


@click.command()
@click.option("--all", "everyone", is_flag=True, help="Also those that you may not approve.")
@at_option
@json_option
@with_reads
async def approvals(engine: Reads, everyone: bool, at: int | datetime | None, as_json: bool) -> None:
    """List the jobs that wait for your approval."""
    waiting = await engine.approvals(everyone=everyone, at=at)
    if as_json:
        for job in waiting:
            print_json(job)
    elif waiting:
        Table(*render.APPROVAL_HEADINGS).add(map(render.approval_row, waiting))
    else:
        warn("No job waits for approval." if everyone else "No job waits for your approval.")


@click.command()
@click.argument("job", type=ID_OR_NAME)
@click.option("--task", metavar="NAME", help="Only this task: NAME or PHASE/NAME.")
@click.option("--attempt", type=click.IntRange(1), metavar="N", help="This attempt, and not the latest.")
@click.option("--tail", type=ID, metavar="BYTES", help="Only the last so many bytes of each task's output.")
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
@asynchronous
async def output(job: int | str, task: str | None, attempt: int | None, tail: int | None, follow: bool) -> None:
    """Print what a job's tasks printed.

    JOB is an id, or the name of a job definition, for its newest job. A file or pipe gets the very bytes. On a
    terminal, control characters are spelt out."""
    decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode if sys.stdout.isatty() else None
    async with (
        reading(FOLLOW_RETRY_FOR_S if follow else 0) as engine,
        aclosing(engine.output(await job_id(engine, job), task, attempt, follow, tail=tail)) as chunks,
    ):
        async for chunk in chunks:
            if decode is None:
                sys.stdout.buffer.write(chunk)
            else:
                sys.stdout.write(plain(decode(chunk).replace("\r\n", "\n"), "\n\t"))
            sys.stdout.flush()
    if decode is not None:
        sys.stdout.write(decode(b"", True))


async def _list(
    plural: str,
    fetch: Callable[..., Awaitable[list[V]]],
    headings: Sequence[str],
    row: Callable[[V], Row],
    *,
    after: int,
    limit: int | None,
    at: int | datetime | None,
    as_json: bool,
    last: int | None = None,
) -> None:
    if last and limit:
        raise click.UsageError("give --limit or --last, not both")
    if last and (newest := await fetch(after=after, limit=last, newest=True, at=at)):
        after = newest[0].id - 1
        limit = len(newest)
    table = Table(*headings)
    async for page in pages(fetch, limit=limit or sys.maxsize, size=PAGE_ITEMS, after=after, at=at):
        if as_json:
            for item in page:
                print_json(item)
        else:
            table.add(map(row, page))
    if not as_json and not table.rows:
        warn(f"No {plural} found.")
