"""Proving the history, asking why, and keeping copies of the log."""

import getpass
import os
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import anyio
import click

from latchlog.adapters.cli import proofs
from latchlog.adapters.cli.address import has_engine, home, is_remote
from latchlog.adapters.cli.engines import asynchronous, connected, reading
from latchlog.adapters.cli.options import export_option, given_store, json_option, overlay_option, project_option
from latchlog.adapters.cli.progress import progress_bar
from latchlog.adapters.cli.tables import cell
from latchlog.adapters.cli.terminal import counted, plain, print_json, say, warn
from latchlog.adapters.cli.values import MOMENT, PAST_TIME, at_option
from latchlog.engine.audit.results import MOST_SHOWN, Difference, Progress, Replay
from latchlog.engine.explain.explanations import Reason, Why
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.projects import DEFAULT_PROJECT

if TYPE_CHECKING:
    from latchlog.adapters.audit.auditing import Audits
    from latchlog.engine.audit.chain import Pages
    from latchlog.engine.model.commits import Head
    from latchlog.engine.model.entries import CopyKind

MOST_ENTRIES_SHOWN = 12
ENGINE_PATIENCE_S = 10

checkpoint_option = click.option(
    "--checkpoint", "checkpoints", metavar="FILE", multiple=True, help="Check against the checkpoints in this file."
)


@click.command()
@click.argument("subject", metavar="ID")
@at_option
@export_option
@json_option
@asynchronous
async def why(subject: str, at: int | datetime | None, file: str | None, as_json: bool) -> None:
    """Say why a job ran, or what it still waits for.

    ID is that of a job, run or event, or the name of a job definition, for its newest job."""
    async with reading(export=file) as engine:
        answer = await engine.why(subject, at=at)
    if as_json:
        print_json(answer)
    else:
        print("\n".join(map(plain, _why_lines(answer))))


@click.command()
@export_option
@checkpoint_option
@click.option("--proof", metavar="FILE", help="Check this proof from `prove`, and not a log.")
@click.option("--key", metavar="KEY", help="With --proof: the log's public key, or a file that holds it.")
@json_option
@asynchronous
async def verify(
    file: str | None, checkpoints: Sequence[str], proof: str | None, key: str | None, as_json: bool
) -> None:
    """Check that the log was not altered, or that a proof holds."""
    from latchlog.engine.audit import chain

    if proof is not None or key is not None:
        if file is not None:
            raise click.UsageError("a proof is checked by itself, so leave out --export")
        _finish((), as_json, proofs.check_proof(proof, key, checkpoints, as_json))
        return
    heads = _read_checkpoints(checkpoints)
    async with _commits(file, "Verifying") as (pages, progress):
        result = await chain.verify(pages, heads, progress)
    if as_json:
        print_json(result)
    elif result.fault is not None:
        say(f"FAILED: {result.fault.text}.")
    else:
        sizes = f"{counted(result.position, 'entry', 'entries')} in {counted(result.commits, 'commit')}"
        say(f"The chain holds: {sizes}, ending in {result.hash}.")
        if result.proven:
            say(f"The checkpoint proves the history up to position {result.proven}.")
    _finish(result.notes, as_json, result.ok)


@click.command()
@click.option("--signed", is_flag=True, help="Print a signed checkpoint, which proofs are made against.")
@click.option("--public-key", is_flag=True, help="Print the key that checks signed checkpoints and proofs.")
@json_option
@asynchronous
async def checkpoint(signed: bool, public_key: bool, as_json: bool) -> None:
    """Print the log's position and hash, to keep elsewhere.

    Unless it is --signed, it is one line of JSON, which `verify --checkpoint` reads."""
    if signed and public_key:
        raise click.UsageError("give --signed or --public-key, not both")
    if public_key:
        await proofs.print_public_key(as_json)
    elif signed:
        await proofs.print_signed_checkpoint(as_json)
    else:
        async with _audits() as audits:
            print_json(await audits.checkpoint())


@click.command()
@click.argument("file")
@click.option("--until", type=click.IntRange(1), metavar="POSITION", help="End with the commit that holds this entry.")
@json_option
@asynchronous
async def export(file: str, until: int | None, as_json: bool) -> None:
    """Write the log, with its chain, as JSON Lines.

    A FILE that ends in .gz is compressed. One that exists is replaced only if it is an earlier export of this log."""
    async with _audits(copying="export") as audits:
        with progress_bar("Exporting", until or (await audits.checkpoint()).position) as progress:
            head = await audits.export(file, until=until, progress=progress)
    if as_json:
        print_json(head)
    else:
        say(f"Exported {counted(head.position, 'entry', 'entries')} to {file}, ending in {head.hash}.")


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

    if definitions is not None:
        from latchlog.adapters.protocol.definitions import read_definitions
        from latchlog.engine.model.limits import Limits

        given = read_definitions(definitions, Limits(), project, overlay)
        with given.locating():
            async with _commits(file, "Checking") as (pages, _):
                await replaying.check_what_if(pages, project, given.definitions)
            async with _commits(file, "Replaying") as (pages, progress):
                result = await replaying.replay(
                    pages, given.definitions, project=project, since=since or 0, most_shown=limit, progress=progress
                )
    elif since is not None:
        raise click.UsageError("--since is for a what-if; give --definitions too")
    elif overlay is not None or project != DEFAULT_PROJECT:
        raise click.UsageError("--project and --overlay are for a what-if; give --definitions too")
    else:
        async with _commits(file, "Replaying") as (pages, progress):
            result = await replaying.replay(pages, most_shown=limit, progress=progress)
    if as_json:
        print_json(result)
    else:
        print("\n".join(map(plain, _replay_lines(result, is_what_if=definitions is not None))))
    _finish(result.notes, as_json, result.ok)


@click.command()
@click.argument("file")
@json_option
@asynchronous
async def backup(file: str, as_json: bool) -> None:
    """Copy the log while the engine runs.

    The copy is a valid log.db. A FILE that exists is replaced only if it is an earlier backup of this log."""
    async with _audits(copying="backup") as audits:
        with progress_bar("Backing up", (await audits.checkpoint()).position) as progress:
            result = await audits.backup(file, progress=progress)
    if as_json:
        print_json(result)
        return
    say(f"Backed up the log to {file}, up to position {result.position}.")
    if result.keep:
        say("Keep these files of the home with it:" + "".join(f"\n  {name}" for name in result.keep))


@click.command()
@click.argument("file")
@checkpoint_option
@json_option
@asynchronous
async def restore(file: str, checkpoints: Sequence[str], as_json: bool) -> None:
    """Put a backup in place of the log. The engine starts paused.

    The engine must be stopped. The log that is replaced is kept in the home."""
    from latchlog.adapters.audit import restoring

    if is_remote() or given_store():
        raise click.ClickException("restore works on a home's own log, not at a URL; run it there, with --home")
    heads = _read_checkpoints(checkpoints)
    with progress_bar("Restoring", 100) as progress:
        result = await restoring.restore(file, home(), _local_user(), heads, progress)
    if as_json:
        print_json(result)
    else:
        say(f"Restored the log up to position {result.position}, as the incarnation {result.incarnation}.")
        if result.replaced is not None:
            say(f"The log it replaced is in {result.replaced}.")
        say("The engine will start paused. Check what ran after the backup, and then run latchlog resume.")
    _finish(result.notes, as_json, True)


@click.command()
@click.option("--before", type=PAST_TIME, required=True, help="Archive what is older than this time.")
@json_option
@asynchronous
async def archive(before: datetime, as_json: bool) -> None:
    """Compress old history. It stays part of the log."""
    async with connected() as engine:
        with progress_bar("Archiving", 1) as progress:
            result = await engine.archive(before, progress=progress)
    if as_json:
        print_json(result)
    elif not result.entries:
        say("Nothing more is old enough to archive.")
    elif result.file is None:
        say(f"Archived {counted(result.entries, 'entry', 'entries')} in the database ({result.size:,} bytes).")
    else:
        say(f"Archived {counted(result.entries, 'entry', 'entries')} in {result.file} ({result.size:,} bytes).")
        say("That file is now part of the log: keep it with your backups.")


@asynccontextmanager
async def _audits(copying: "CopyKind | None" = None) -> AsyncIterator["Audits"]:
    """A log in the home is read directly, which costs its engine nothing and needs no trust in it."""
    if has_engine() and (is_remote() or home().store.exists()):
        async with connected() as client:
            yield client
    else:
        from latchlog.adapters.audit.local import open_audits

        if copying is not None and has_engine():
            await _tell_the_engine(copying)
        async with open_audits(home(), given_store()) as audits:
            yield audits


async def _tell_the_engine(kind: "CopyKind") -> None:
    """Has a copy recorded that the engine would not see. An engine in trouble is no reason to go without the copy."""
    try:
        with anyio.fail_after(ENGINE_PATIENCE_S):
            async with connected() as engine:
                await engine.record_copy(kind)
    except (LatchlogError, TimeoutError) as error:
        warn(f"This {kind} is not recorded in the log: {str(error) or 'the engine does not answer'}")


@asynccontextmanager
async def _commits(file: str | None, label: str) -> AsyncIterator[tuple["Pages", Progress | None]]:
    if file is None:
        async with _audits() as audits:
            with progress_bar(label, (await audits.checkpoint()).position) as progress:
                yield audits.commits(), progress
    else:
        from latchlog.adapters.audit.files import read_export

        with progress_bar(label, os.stat(file).st_size or None) as progress:
            yield read_export(file, progress), None


def _read_checkpoints(files: Sequence[str]) -> list["Head"]:
    from latchlog.adapters.audit.files import read_checkpoints

    return [head for file in files for head in read_checkpoints(file)]


def _local_user() -> str:
    try:
        return f"user:{ascii(getpass.getuser())[1:-1]}"
    except (KeyError, OSError):
        return f"user:{os.getuid()}"


def _finish(notes: Sequence[str], as_json: bool, ok: bool) -> None:
    for note in () if as_json else notes:
        print(plain(note))
    if not ok:
        sys.stdout.flush()
        sys.exit(1)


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
    if answer.outcomes:
        yield from ("", "What followed:")
    for outcome in answer.outcomes:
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
