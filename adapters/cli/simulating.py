"""The commands that run on a virtual clock."""

from datetime import UTC, datetime

import click
import msgspec

from latchlog.adapters.cli.engines import asynchronous, reading
from latchlog.adapters.cli.options import json_option
from latchlog.adapters.cli.tables import cell, print_table
from latchlog.adapters.cli.terminal import complain, counted, print_json, say
from latchlog.adapters.cli.values import FUTURE_TIME, at_option, read_time
from latchlog.adapters.definitions import load
from latchlog.adapters.scenarios import Failure, Scenario, read_scenarios, run_scenario
from latchlog.engine.log.snapshots import encode_state
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.views import Forecast
from latchlog.engine.simulation.forecast import forecast_aside
from latchlog.projections.state import State


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@json_option
def simulate(files: tuple[str, ...], as_json: bool) -> None:
    """Test definitions with scenario files, on a virtual clock.

    Each scenario ends at its first step that doesn't hold. The exit code is then 1."""
    passed = failed = unread = 0
    for file in files:
        try:
            scenarios = read_scenarios(file)
        except InvalidDefinitions as error:
            complain(str(error))
            unread += 1
            continue
        for scenario in scenarios:
            failure = run_scenario(scenario).failure
            passed += failure is None
            failed += failure is not None
            if as_json:
                print_json({"name": scenario.name, "file": file, "passed": failure is None, "failure": failure})
            else:
                _print_result(scenario, failure)
    if not as_json and passed + failed:
        say(f"{passed:,} passed, {failed:,} failed" + (f", {counted(unread, 'file')} with mistakes" if unread else ""))
    raise click.exceptions.Exit(1 if failed or unread else 0)


def _print_result(scenario: Scenario, failure: Failure | None) -> None:
    say(f"{'FAIL' if failure else 'ok':<4}  {scenario.name}")
    if failure is not None:
        say(f"  {scenario.file}:{failure.line}: step {failure.step}, at {failure.time:%Y-%m-%dT%H:%M:%SZ}")
        for each in failure.differences:
            say(f"    {each.subject}\n      expected: {_shown(each.expected)}\n      actual:   {_shown(each.actual)}")


def _shown(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


@click.command()
@click.argument("path", required=False)
@click.option("--until", default="7d", show_default=True, metavar="TIME", help="A time, or how long after the start.")
@click.option("--from", "start", type=FUTURE_TIME, help="With PATH: start at this time, and not now.")
@at_option
@json_option
@asynchronous
async def forecast(
    path: str | None, until: str, start: datetime | None, at: int | datetime | None, as_json: bool
) -> None:
    """Show what will run when, and what will be left waiting.

    It goes on from the engine's present state or, given PATH, from those definitions and nothing else. No event comes
    from outside, and every job succeeds, in its recent duration or else a minute for each phase."""
    if start is not None and path is None:
        raise click.UsageError("--from needs a PATH: the engine's own state is that of now")
    if at is not None and path is not None:
        raise click.UsageError("--at is a moment of the engine's past; with a PATH, give --from")
    if path is None:
        async with reading() as engine:
            start = None if at is None else (await engine.summary(at=at)).time
            result = await engine.forecast(_end_of(until, start), at=at)
    else:
        start = start or datetime.now(UTC)
        result = await forecast_aside(encode_state(State()), start, _end_of(until, start), load(path).definitions)
    (print_json if as_json else _print_forecast)(result)
    if not result.complete:
        raise click.ClickException(f"the forecast stops at {cell(result.until)}: there is too much to work out")


def _end_of(until: str, start: datetime | None) -> datetime:
    try:
        return read_time(until, ahead=True, now=start or datetime.now(UTC))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--until") from None


def _print_forecast(result: Forecast) -> None:
    say(f"{counted(len(result.starts), 'job')} will start from {cell(result.start)} to {cell(result.until)}")
    if result.paused:
        say("The engine is paused.")
    starts = [(each.time, each.definition, each.date, each.workflow, each.end) for each in result.starts]
    waiting = [(each.definition, each.id, each.date, each.status, each.waiting_for) for each in result.waiting]
    runs = [(each.workflow, each.id, each.date, each.end, each.due) for each in result.runs]
    alerts = [(each.time, each.text) for each in result.alerts]
    for title, headings, rows in (
        ("", ("starts", "job", "date", "workflow", "ends"), starts),
        ("Runs:\n", ("workflow", "id", "date", "ends", "due"), runs),
        ("Left waiting:\n", ("job or run", "id", "date", "status", "for"), waiting),
        ("Alerts that will be open:\n", ("raised", "text"), alerts),
    ):
        if rows:
            print(f"\n{title}", end="")
            print_table(headings, rows)
