"""Proving one entry, or that a checkpoint extends another, and checking such proofs."""

import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import click
import msgspec

from latchlog.adapters.cli.address import has_engine, home
from latchlog.adapters.cli.engines import asynchronous, connected
from latchlog.adapters.cli.options import export_option, given_store, json_option
from latchlog.adapters.cli.terminal import counted, print_json, say
from latchlog.engine.model.errors import LatchlogError, Refused

if TYPE_CHECKING:
    from latchlog.adapters.audit.proving import Prover
    from latchlog.adapters.client import Client

# Room for the largest entry, which is a set of definitions, in base64.
MOST_PROOF_BYTES = 256 * 2**20


@click.command()
@click.argument("position", type=click.IntRange(1, 2**62), required=False)
@click.option("--extends", metavar="FILE", help="Prove that the log extends the signed checkpoint in this file.")
@click.option("--checkpoint", metavar="FILE", help="Prove against this signed checkpoint, and not a new one.")
@export_option
@json_option
@asynchronous
async def prove(
    position: int | None, extends: str | None, checkpoint: str | None, file: str | None, as_json: bool
) -> None:
    """Print a proof of one entry, which reveals no other.

    `verify --proof FILE --key KEY` checks it, with the key from `checkpoint --public-key`."""
    if (position is None) is (extends is None):
        raise click.UsageError("give either the POSITION of an entry, or --extends with an earlier signed checkpoint")
    earlier = None if extends is None else _read(extends)
    signed = None if checkpoint is None else _read(checkpoint)

    async def proof_from(prover: "Prover | Client", signed: str | None) -> str:
        if position is not None:
            return await prover.prove(position, signed)
        return await prover.prove_extension(earlier or "", signed)

    if file is None:
        async with _prover() as prover:
            proof = await proof_from(prover, signed)
    else:
        from latchlog.adapters.audit.export_reader import open_export_log
        from latchlog.adapters.audit.proving import Prover

        async with open_export_log(file) as log:
            if signed is None:
                signed = await _signed_by_the_live_log((await log.head()).position)
            proof = await proof_from(Prover(log), signed)
    _print("proof", proof, as_json)


async def print_public_key(as_json: bool) -> None:
    async with _prover() as prover:
        key = await prover.public_key()
    _print("key", key if as_json else f"{key}\n", as_json)


async def print_signed_checkpoint(as_json: bool) -> None:
    async with _prover() as prover:
        _print("checkpoint", await prover.signed_checkpoint(), as_json)


def check_proof(file: str | None, key: str | None, checkpoints: Sequence[str], as_json: bool) -> bool:
    """Says what a proof shows, and returns whether it holds. It touches no home or engine."""
    from latchlog.engine.audit.proofs import verify_proof

    if file is None or key is None:
        raise click.UsageError("give --proof and --key together; `checkpoint --public-key` prints the key")
    if len(checkpoints) > 1:
        raise click.UsageError("a proof extends one --checkpoint")
    earlier = _read(checkpoints[0]) if checkpoints else None
    check = verify_proof(_read(file), _read(key) if os.path.isfile(key) else key, earlier)
    entries = counted(check.size or 0, "entry", "entries")
    if as_json:
        print_json(check)
    elif not check.ok:
        say(f"FAILED: {check.fault}.")
    elif check.entry is None:
        say(f"The proof holds: the log of {entries} begins with the {check.extends:,} of the earlier checkpoint.")
    else:
        say(f"The proof holds: this entry is at position {check.position} of {entries} that were signed with the key.")
        say(msgspec.json.encode(check.entry).decode())
    return check.ok


@asynccontextmanager
async def _prover() -> AsyncIterator["Prover | Client"]:
    if has_engine():
        async with connected() as client:
            yield client
    else:
        from latchlog.adapters.audit.proving import open_prover

        async with open_prover(home(), given_store()) as prover:
            yield prover


async def _signed_by_the_live_log(position: int) -> str:
    """An export holds no key. The log signs its own entries up to there, so an export that differs gets no proof."""
    try:
        async with _prover() as prover:
            return await prover.signed_checkpoint(position)
    except LatchlogError as error:
        advice = "an export holds no key, so give --checkpoint with a signed checkpoint that it covers"
        raise Refused("invalid", f"{advice}, or let its log sign one ({error})") from None


def _read(path: str) -> str:
    with click.open_file(path, "rb") as file:
        content: bytes = file.read(MOST_PROOF_BYTES + 1)
    if len(content) > MOST_PROOF_BYTES:
        raise Refused("too_large", f"{path} is over {MOST_PROOF_BYTES:,} bytes, so it is no proof, checkpoint or key")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refused("invalid", f"{path} is not UTF-8 text; save it as UTF-8") from None


def _print(name: str, text: str, as_json: bool) -> None:
    if as_json:
        print_json({name: text})
    else:  # The formats are UTF-8, whatever the locale.
        sys.stdout.buffer.write(text.encode())
