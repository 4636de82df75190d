"""`latchlog why`: the causes of a job, run or event, as a tree."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

import click

from latchlog.adapters.cli.asking import with_reads
from latchlog.adapters.cli.options import export_option, json_option
from latchlog.adapters.cli.tables import cell, with_local_times
from latchlog.adapters.cli.terminal import counted, plain, print_json
from latchlog.adapters.cli.values import at_option
from latchlog.adapters.protocol.reads import Reads
from latchlog.engine.explain.explanations import Reason, Why


@click.command()
@click.argument("subject", metavar="ID")
@at_option
@export_option
@json_option
@with_reads
async def why(engine: Reads, subject: str, at: int | datetime | None, as_json: bool) -> None:
    """Say why a job ran, or what it still waits for.

    ID is that of a job, run or event, or the name of a job definition or workflow, for its newest job or run."""
    answer = await engine.why(subject, at=at)
    if as_json:
        print_json(answer)
    else:
        print("\n".join(plain(with_local_times(line)) for line in _why_lines(answer)))


def _why_lines(answer: Why) -> Iterator[str]:
    yield f"{answer.kind.capitalize()} {answer.name} ({answer.id}) is {answer.status}."
    if answer.waiting_for:
        yield from ("", "It waits for:")
    for obstacle in answer.waiting_for:
        yield f"  {obstacle.text}"
        if obstacle.release:
            yield f"    released by: {obstacle.release}"
    yield from ("", "How it came to be:")
    yield from _tree(answer.cause, "  ", "  ")
    if answer.origin is not None:
        yield from ("", f"The chain began {counted(answer.steps, 'automatic step')} earlier:")
        yield from _tree(answer.origin, "  ", "  ")
    for is_later, outcomes in groupby(answer.outcomes, lambda each: each.position > answer.cause.position):
        yield from ("", "What followed:" if is_later else "Before that:")
        for outcome in outcomes:
            yield from _tree(outcome, "  ", "  ")
    if answer.notes:
        yield from ("", *answer.notes)


def _tree(reason: Reason, lead: str, indent: str) -> Iterator[str]:
    tail = " (explained elsewhere in this tree)" * reason.repeated
    if reason.more:
        tail += " (and further back" + (")" if reason.id is None else f": latchlog why {reason.id})")
    yield f"{lead}{reason.text}  [{reason.position}, {cell(reason.time)}]{tail}"
    for number, cause in enumerate(reason.because, 1):
        is_last = number == len(reason.because)
        yield from _tree(cause, indent + ("`- " if is_last else "|- "), indent + ("   " if is_last else "|  "))
