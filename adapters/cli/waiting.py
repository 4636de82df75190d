"""Waiting for a job's end, with the progress of its tasks on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import anyio
import click

from latchlog.adapters.cli.engines import across_restarts, asynchronous
from latchlog.adapters.cli.render import TASK_HEADINGS, job_summary, task_rows
from latchlog.adapters.cli.tables import cell, print_table
from latchlog.adapters.cli.terminal import print_json, say
from latchlog.adapters.client import Client
from latchlog.engine.model.durations import format_duration
from latchlog.engine.model.statuses import FINISHED, SUCCEEDED
from latchlog.engine.model.views import JobView

REFRESH_S = 0.25


@asynchronous
async def wait_for(id: int, definition: str | None, timeout: timedelta | None, as_json: bool) -> None:
    """Waits for the job and prints how it ended. Exits 1 unless that was OK."""
    sys.stdout.flush()
    on_terminal = sys.stdout.isatty() and not as_json
    try:
        with anyio.fail_after(None if timeout is None else timeout.total_seconds()):
            if on_terminal:
                with _progress() as show:
                    job = await across_restarts(partial(_watch, id, show))
            else:
                job = await across_restarts(lambda engine: engine.wait(id))
    except TimeoutError:
        waited = format_duration(timeout or timedelta(0))
        raise click.ClickException(f"job {id} did not end within {waited}; it was not stopped") from None
    if definition not in (None, job.definition):
        raise click.ClickException(f"job {id} is no longer {definition}: the engine came back with another log")
    if as_json:
        print_json(job)
    else:
        if len(job.phases) > 1 or any(len(phase.tasks) > 1 for phase in job.phases):
            print_table(TASK_HEADINGS, task_rows(job, datetime.now(UTC)))
        say(job_summary(job))
    raise click.exceptions.Exit(0 if job.status in SUCCEEDED else 1)


async def _watch(id: int, show: Callable[[JobView], None], engine: Client) -> JobView:
    while (job := await engine.job(id)).status not in FINISHED:
        show(job)
        await anyio.sleep(REFRESH_S)
    return job


@contextmanager
def _progress() -> Iterator[Callable[[JobView], None]]:
    from rich.console import Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    spinner = Spinner("dots")

    def show(job: JobView) -> None:
        table = Table(*map(str.upper, TASK_HEADINGS), box=None, pad_edge=False)
        for row in task_rows(job, datetime.now(UTC)):
            table.add_row(*(Text(cell(value)) for value in row))
        spinner.update(text=Text(job_summary(job)))
        live.update(Group(spinner, table) if job.started_at else spinner, refresh=True)

    with Live(transient=True, refresh_per_second=8) as live:
        yield show
