"""`latchlog replay`: deciding the log again, under its own definitions or others."""

from collections.abc import Iterator
from datetime import datetime

import click

from latchlog.adapters.cli.audit import finish, opened_commits
from latchlog.adapters.cli.engines import asynchronous
from latchlog.adapters.cli.options import export_option, json_option, overlay_option, project_option
from latchlog.adapters.cli.tables import cell
from latchlog.adapters.cli.terminal import counted, plain, print_json
from latchlog.adapters.cli.values import MOMENT
from latchlog.engine.audit.results import MOST_SHOWN, Difference, Replay
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.model.errors import Refused

MOST_ENTRIES_SHOWN = 12


@click.command()
@export_option
@click.option("--definitions", metavar="PATH", help="Show what these definitions would have decided differently.")
@project_option
@overlay_option
@click.option("--since", type=MOMENT, help="With --definitions: only the decisions from here on.")
@click.option("--limit", type=click.IntRange(0), default=MOST_SHOWN, metavar="N", help="Show this many differences.")
@json_option
@asynchronous
async def replay(
    file: str | None,
    definitions: str | None,
    project: str,
    overlay: str | None,
    since: int | datetime | None,
    limit: int,
    as_json: bool,
) -> None:
    """Decide every recorded input again, and compare.

    Nothing is run. It exits 1 if a decision differs."""
    from latchlog.adapters.audit import replaying
    from latchlog.adapters.audit.auditing import refuse_what_if_options

    if definitions is not None:
        from latchlog.adapters.protocol.definitions import read_definitions
        from latchlog.engine.model.limits import Limits

        given = read_definitions(definitions, Limits(), project, overlay)
        with given.locating():
            async with opened_commits(file, "Checking") as (pages, _):
                await replaying.check_what_if(pages, project, given.definitions)
            async with opened_commits(file, "Replaying") as (pages, progress):
                result = await replaying.replay(
                    pages, given.definitions, project=project, since=since or 0, most_shown=limit, progress=progress
                )
    else:
        try:
            refuse_what_if_options(project, since or 0, overlay)
        except Refused as refusal:
            raise click.UsageError(str(refusal)) from None
        async with opened_commits(file, "Replaying") as (pages, progress):
            result = await replaying.replay(pages, most_shown=limit, progress=progress)
    if as_json:
        print_json(result)
    else:
        print("\n".join(map(plain, _replay_lines(result, is_what_if=definitions is not None))))
    finish(result.notes, as_json, ok=result.ok)


def _replay_lines(result: Replay, *, is_what_if: bool) -> Iterator[str]:
    for difference in result.differences:
        yield from _difference_lines(difference, "would be" if is_what_if else "decided")
    if hidden := result.differing - len(result.differences):
        yield from (f"{hidden:,} more are not shown; raise --limit to see them.", "")
    decisions = counted(result.decisions, "decision")
    if result.fault is not None:
        yield f"FAILED after {decisions}: {result.fault.text}."
    elif is_what_if:
        yield f"{result.differing:,} of {decisions} would have differed."
    elif result.differing:
        yield f"FAILED: {result.differing:,} of {decisions} did not come out as recorded."
    else:
        yield f"No difference in {decisions}, up to position {result.position}."
    if earlier := sum(each.decisions for each in result.earlier):
        yield f"Not checked: {counted(earlier, 'decision')} under earlier rules."


def _difference_lines(difference: Difference, decided: str) -> Iterator[str]:
    yield f"Position {difference.position}, {cell(difference.time)}: {sentence(difference.input)}"
    yield f"  {difference.text}"
    for heading, entries in (("recorded", difference.recorded), (decided, difference.decided)):
        for entry in entries[:MOST_ENTRIES_SHOWN]:
            yield f"  {heading + ':':9} {sentence(entry)}"
        if len(entries) > MOST_ENTRIES_SHOWN:
            yield f"  {heading + ':':9} and {len(entries) - MOST_ENTRIES_SHOWN:,} more entries"
    yield ""
