"""The command line."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from msgspec.structs import replace
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from benchmarks.machine import describe_machine, time_fsync_s
from benchmarks.results import Results, SideResult, judge, load_results, save_results
from benchmarks.running import Runner
from benchmarks.tables import Table, as_markdown, print_results, print_table
from benchmarks.trial import Settings
from benchmarks.workload import Target, workload_named, workload_names
from latchlog import LatchlogError, Limits
from latchlog.engine.model.durations import parse_duration
from latchlog.engine.model.errors import suggestion

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
# JSON puts two quotes round the payload.
MOST_PAYLOAD_BYTES = Limits().data_bytes - 2
USUAL = Settings()


def _seconds(context: click.Context, parameter: click.Parameter, text: str) -> float:
    try:
        return parse_duration(text).total_seconds()
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _writable(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """A mistake in a file's name should not come to light after a long run."""
    if path and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{path.parent} is not a folder that can be written to")
    return path


def _positive(most: float) -> click.FloatRange:
    return click.FloatRange(0, most, min_open=True)


_option = partial(click.option, show_default=True)
_output = partial(click.option, type=click.Path(dir_okay=False, writable=True, path_type=Path), callback=_writable)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("names", metavar="[WORKLOAD]...", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="List the workloads and stop.")
@click.option("--peers", is_flag=True, help="Measure the peers too, in turn with Latchlog.")
@click.option("--callers", type=click.IntRange(1, 100_000), help="Concurrent callers, in place of each workload's own.")
@_option("--payload", "payload_bytes", type=click.IntRange(0, MOST_PAYLOAD_BYTES), default=USUAL.payload_bytes,
         metavar="BYTES", help="The size of each event's data.")  # fmt: skip
@_option("--duration", "duration_s", default="1s", callback=_seconds, metavar="D", help="The length of a measurement.")
@click.option("--rate", type=_positive(1e9), metavar="N", help="Send N calls a second, answered or not.")
@_option("--repeats", type=click.IntRange(1), default=5, help="Measurements of each side; the median counts.")
@_option("--scale", type=_positive(1e3), default=USUAL.scale, metavar="X", help="Multiplies every fixed size.")
@_option("--commit-delay", "commit_delay_s", default="0ms", callback=_seconds, metavar="D",
         help="Added to each commit, on both sides.")  # fmt: skip
@click.option("--store", metavar="URL", help="A PostgreSQL server on which to make a scratch schema for each log.")
@click.option("--url", metavar="URL", help="Drive this running server, with the token in LATCHLOG_TOKEN.")
@_option("--event", default=USUAL.event, metavar="NAME", help="The event to raise on the server at --url.")
@click.option("--directory", type=click.Path(file_okay=False, path_type=Path),
              help="Work on this folder's disk, and keep the long histories there for the next run.")  # fmt: skip
@_output("--json", "json_file", help="Save every sample and verdict.")
@click.option("--compare", type=click.Path(exists=True, dir_okay=False, path_type=Path),
              help="Show the change from an earlier --json.")  # fmt: skip
@_output("--plot", "plot_file", help="Draw the results, as .png, .svg or .pdf.")
@click.option("--markdown", is_flag=True, help="Print the tables as Markdown.")
@click.option("--profile", is_flag=True, help="Run Latchlog's sides once more, under a profiler.")
def main(
    names: tuple[str, ...],
    listing: bool,
    peers: bool,
    repeats: int,
    directory: Path | None,
    json_file: Path | None,
    compare: Path | None,
    plot_file: Path | None,
    markdown: bool,
    profile: bool,
    **given: Any,
) -> None:
    """Measures the workloads named, or all of them. Exits 1 if a measurement failed."""
    settings = Settings(**given)
    _check_options(settings, plot_file)
    chosen = _choose(names, settings)
    if listing:
        print_table(Table(["Workload", "Measures"], [[name, workload_named(name).summary] for name in chosen]))
        return
    try:
        earlier = load_results(compare) if compare else None
        with _working_in(directory) as place:
            runner = Runner(settings, place, repeats, peers=peers)
            results = _run(runner, chosen, json_file)
            if profile:
                _print_profiles(runner, results)
        if markdown:
            click.echo(as_markdown(results, earlier))
        else:
            print_results(results, earlier)
        if plot_file:
            from benchmarks.plot import plot

            plot(results, plot_file)
    except (LatchlogError, OSError) as error:
        raise click.ClickException(str(error)) from None
    sys.exit(results.has_failures)


def _check_options(settings: Settings, plot_file: Path | None) -> None:
    if not (settings.duration_s > 0 and settings.scale > 0 and (settings.rate or 1) > 0):
        raise click.UsageError("--duration, --scale and --rate must be more than zero")
    if settings.url and settings.store:
        raise click.UsageError("a running server has its own store; give --url or --store, not both")
    if settings.commit_delay_s and (settings.url or settings.store):
        raise click.UsageError("--commit-delay slows only the SQLite logs made here; leave out --url and --store")
    if settings.store and not settings.store.startswith(("postgresql://", "postgres://")):
        raise click.UsageError("--store takes a URL like postgresql://user@host/database")
    if settings.url and not os.environ.get("LATCHLOG_TOKEN"):
        raise click.UsageError("--url needs an operator's token in LATCHLOG_TOKEN")
    if plot_file and plot_file.suffix.lower() not in PLOT_SUFFIXES:
        raise click.UsageError(f"--plot takes a file that ends in {', '.join(PLOT_SUFFIXES)}")
    if plot_file and not find_spec("matplotlib"):
        raise click.UsageError("--plot needs matplotlib: pip install -e '.[bench]'")


def _choose(names: tuple[str, ...], settings: Settings) -> list[str]:
    def unfit_option(name: str) -> str | None:
        if settings.url and not workload_named(name).takes_url:
            return "--url"
        return "--rate" if settings.rate and not workload_named(name).takes_rate else None

    known = workload_names()
    fitting = [name for name in known if not unfit_option(name)]
    for name in names:
        if name not in known:
            raise click.UsageError(f"there is no workload named {name!r}{suggestion(name, known) or '; see --list'}")
        if option := unfit_option(name):
            raise click.UsageError(f"{name} can't be run with {option}; these can: {', '.join(fitting)}")
    return list(dict.fromkeys(names)) or fitting


@contextmanager
def _working_in(directory: Path | None) -> Iterator[Path]:
    if directory:
        directory.mkdir(parents=True, exist_ok=True)
        yield directory.resolve()
    else:
        # Not the system's temporary folder, which is often in memory, where an fsync costs nothing.
        with TemporaryDirectory(prefix=".benchmarks-", dir=".") as made:
            yield Path(made).resolve()


def _run(runner: Runner, chosen: list[str], json_file: Path | None) -> Results:
    settings = runner.settings
    command = shlex.join(["python", "-m", "benchmarks", *map(_without_credentials, sys.argv[1:])])
    public = replace(
        settings,
        store=settings.store and _without_credentials(settings.store),
        url=settings.url and _without_credentials(settings.url),
    )
    results = Results(datetime.now(UTC), command, describe_machine(runner.directory), public, runner.repeats)
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=1, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=runner.repeats * sum(len(runner.sides(name)) for name in chosen))
        for name in chosen:
            results.fsync_s[name] = time_fsync_s(runner.directory)
            results.workloads[name] = sides = runner.measure(name, partial(_advance, bar, task))
            results.rows += [judge(name, target, sides) for target in _targets(name, sides, settings)]
            if json_file:
                save_results(results, json_file)
    return results


def _advance(bar: Progress, task: TaskID, description: str, ended: int) -> None:
    bar.update(task, description=description, advance=ended)


def _targets(name: str, sides: dict[str, SideResult], settings: Settings) -> list[Target]:
    targets = workload_named(name).targets
    if settings.rate:
        # Every side that keeps up has the same rate, so what differs is how long its callers wait.
        targets = [Target("p99_s", target.against, target.side) for target in targets]
    compared = [target for target in targets if target.against is None or target.against in sides]
    alone = [Target(target.measure, side=target.side) for target in targets]
    return list(dict.fromkeys(compared or alone))


def _print_profiles(runner: Runner, results: Results) -> None:
    for name, side in dict.fromkeys((row.workload, row.target.side) for row in results.rows):
        if results.workloads[name][side].samples:
            click.echo(runner.profile(name, side), err=True)


def _without_credentials(text: str) -> str:
    return re.sub(r"://(?:.*@)?([^?]*).*", r"://\1", text)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
