"""The commands that run on a virtual clock."""

from datetime import UTC, datetime

import click
import msgspec
from msgspec.structs import replace

from latchlog.adapters.cli.engines import asynchronous, reading
from latchlog.adapters.cli.options import json_option, overlay_option
from latchlog.adapters.cli.tables import cell, print_table, with_local_times
from latchlog.adapters.cli.terminal import complain, counted, print_json, say
from latchlog.adapters.cli.values import FUTURE_TIME, at_option, read_time
from latchlog.adapters.definitions import load
from latchlog.adapters.protocol.definitions import read_definitions
from latchlog.adapters.scenarios import Failure, Scenario, read_scenarios, run_scenario
from latchlog.engine.log.snapshots import encode_state
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.limits import DEFAULT_LIMITS
from latchlog.engine.model.naming import mentions
from latchlog.engine.model.projects import SECTIONS
from latchlog.engine.model.views import Forecast, ForecastAlert
from latchlog.engine.rules.checks.projects import check_project
from latchlog.engine.simulation.forecast import forecast_aside
from latchlog.projections.calendars import outliving, with_changes
from latchlog.projections.projects import replace_project, with_project
from latchlog.projections.state import CalendarChanges, State


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@overlay_option
@json_option
def simulate(files: tuple[str, ...], overlay: str | None, as_json: bool) -> None:
    """Test definitions with scenario files, on a virtual clock.

    Each scenario ends at its first step that doesn't hold. The exit code is then 1."""
    passed = failed = unread = 0
    for file in files:
        try:
            scenarios = read_scenarios(file, overlay)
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
@overlay_option
@click.option("--project", metavar="NAME", help="Show only this project. With PATH: which may use the others in force.")
@at_option
@json_option
@asynchronous
async def forecast(
    path: str | None,
    until: str,
    start: datetime | None,
    overlay: str | None,
    project: str | None,
    at: int | datetime | None,
    as_json: bool,
) -> None:
    """Show what will run when, and what will be left waiting.

    It goes on from the engine's present state or, given PATH, from those definitions and nothing else. No event comes
    from outside, and every job succeeds, in its recent duration or else a minute for each phase."""
    if start is not None and path is None:
        raise click.UsageError("--from needs a PATH: the engine's own state is that of now")
    if overlay is not None and path is None:
        raise click.UsageError("--overlay needs a PATH to be merged over")
    if at is not None and path is not None:
        raise click.UsageError("--at is a moment of the engine's past; with a PATH, give --from")
    if path is None:
        async with reading() as engine:
            start = None if at is None else (await engine.summary(at=at)).time
            result = await engine.forecast(_end_of(until, start), at=at)
            own = None if project is None else await engine.definitions(project=project, at=at)
    else:
        start = start or datetime.now(UTC)
        if project is None:
            own = None
            definitions = load(path, overlay=overlay).definitions
        else:
            given = read_definitions(path, DEFAULT_LIMITS, project, overlay)
            own = given.definitions
            with given.locating():
                definitions = await _beside_the_others(own, project)
        result = await forecast_aside(encode_state(State()), start, _end_of(until, start), definitions)
    if own is not None:
        result = _narrowed(result, own)
    (print_json if as_json else _print_forecast)(result)
    if not result.complete:
        raise click.ClickException(f"the forecast stops at {cell(result.until)}: there is too much to work out")


async def _beside_the_others(own: Definitions, project: str) -> Definitions:
    """All that would be in force if the project had these definitions."""
    state = State()
    async with reading() as engine:
        for other in await engine.projects():
            replace_project(state, other.name, await engine.definitions(project=other.name))
        for name, view in (await engine.calendars()).items():
            dates = dict.fromkeys(view.added, True) | dict.fromkeys(view.removed, False)
            state.calendar_changes[name] = CalendarChanges(view.defined, dates)
    check_project(state, project, own, DEFAULT_LIMITS)
    definitions = with_project(state, project, own)
    return with_changes(definitions, outliving(state, definitions))


def _narrowed(result: Forecast, own: Definitions) -> Forecast:
    return replace(
        result,
        starts=[each for each in result.starts if each.definition in own.jobs],
        waiting=[each for each in result.waiting if each.definition in own.jobs or each.definition in own.workflows],
        runs=[each for each in result.runs if each.workflow in own.workflows],
        alerts=[each for each in result.alerts if _concerns(each, own)],
    )


def _concerns(alert: ForecastAlert, own: Definitions) -> bool:
    if alert.about is not None:
        section, _, name = alert.about.partition(".")
        return name in getattr(own, section)
    # Some, such as a refused command, name their definitions only in words.
    return any(mentions(alert.text, name) for section in SECTIONS for name in getattr(own, section))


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
    waiting = [
        (each.definition, each.id, each.date, each.status, with_local_times(each.waiting_for))
        for each in result.waiting
    ]
    runs = [(each.workflow, each.id, each.date, each.end, each.due) for each in result.runs]
    alerts = [(each.time, with_local_times(each.text)) for each in result.alerts]
    for title, headings, rows in (
        ("", ("starts", "job", "date", "workflow", "ends"), starts),
        ("Runs:\n", ("workflow", "id", "date", "ends", "due"), runs),
        ("Left waiting:\n", ("job or run", "id", "date", "status", "for"), waiting),
        ("Alerts that will be open:\n", ("raised", "text"), alerts),
    ):
        if rows:
            print(f"\n{title}", end="")
            print_table(headings, rows)
