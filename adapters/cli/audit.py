"""`latchlog verify` and `checkpoint`, and how every audit reaches the log."""

import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio
import click

from latchlog.adapters.cli import proofs
from latchlog.adapters.cli.address import has_engine, home, is_remote
from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.options import export_option, given_store, json_option
from latchlog.adapters.cli.progress import progress_bar
from latchlog.adapters.cli.terminal import counted, plain, print_json, say, warn
from latchlog.engine.audit.results import Progress
from latchlog.engine.model.errors import LatchlogError

if TYPE_CHECKING:
    from latchlog.adapters.audit.auditing import Audits
    from latchlog.engine.audit.chain import Pages
    from latchlog.engine.model.commits import Head
    from latchlog.engine.model.entries import CopyKind

RECORDING_TIMEOUT_S = 10

checkpoint_option = click.option(
    "--checkpoint", "checkpoints", metavar="FILE", multiple=True, help="Check against the checkpoints in this file."
)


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
        finish((), as_json, ok=proofs.check_proof(proof, key, checkpoints, as_json))
        return
    heads = checkpoints_in(checkpoints)
    async with opened_commits(file, "Verifying") as (pages, progress):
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
    finish(result.notes, as_json, ok=result.ok)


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
        async with opened_audits() as audits:
            print_json(await audits.checkpoint())


@asynccontextmanager
async def opened_audits(copying: "CopyKind | None" = None) -> AsyncIterator["Audits"]:
    """The log's audits. A home is read directly, which costs its engine nothing and needs no trust in it."""
    if has_engine() and (is_remote() or home().store.exists()):
        async with connected() as client:
            yield client
    else:
        from latchlog.adapters.audit.local import open_audits

        if copying is not None and has_engine():
            await _record_copy(copying)
        async with open_audits(home(), given_store()) as audits:
            yield audits


async def _record_copy(kind: "CopyKind") -> None:
    """Has a copy recorded that the engine would not see. An engine in trouble is no reason to go without the copy."""
    try:
        with anyio.fail_after(RECORDING_TIMEOUT_S):
            async with connected() as engine:
                await engine.record_copy(kind)
    except (LatchlogError, TimeoutError) as error:
        warn(f"This {kind} is not recorded in the log: {str(error) or 'the engine does not answer'}")


@asynccontextmanager
async def opened_commits(file: str | None, label: str) -> AsyncIterator[tuple["Pages", Progress | None]]:
    """The commits of an export or else of the log, with what to tell of progress through them."""
    if file is None:
        async with opened_audits() as audits:
            with progress_bar(label, (await audits.checkpoint()).position) as progress:
                yield audits.commits(), progress
    else:
        from latchlog.adapters.audit.files import read_export

        with progress_bar(label, os.stat(file).st_size or None) as progress:
            yield read_export(file, progress), None


def checkpoints_in(files: Sequence[str]) -> list["Head"]:
    from latchlog.adapters.audit.files import read_checkpoints

    return [head for file in files for head in read_checkpoints(file)]


def finish(notes: Sequence[str], as_json: bool, *, ok: bool) -> None:
    """Prints an audit's notes, which its JSON holds already, and exits 1 if it failed."""
    for note in () if as_json else notes:
        print(plain(note))
    if not ok:
        sys.stdout.flush()
        sys.exit(1)
