"""Checking the hash chain, alone or against checkpoints."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import TYPE_CHECKING

import msgspec
from anyio.lowlevel import checkpoint as let_others_run
from msgspec import Struct

from latchlog.engine.audit.results import Fault, Progress, Verification
from latchlog.engine.log.chain import Broken, Chain, label
from latchlog.engine.model.commits import Commit, CorruptLog, Head

if TYPE_CHECKING:
    from latchlog.engine.ports import LogReader

Pages = AsyncIterable[list[Commit]]

# An audit may share its event loop with the engine, so it works through this much at a time.
SLICE_BYTES = 2**16
UNPROVEN = (
    "No checkpoint was given. The chain is consistent with itself, but whoever can write the log can also recompute "
    "its hashes or cut its end; only a checkpoint kept elsewhere proves the history."
)


class _Positioned(Struct, gc=False):
    position: int


_decode_positions = msgspec.json.Decoder(_Positioned).decode_lines


def fault_from(error: CorruptLog, chain: Chain) -> Fault:
    """Where the damage is. An error that doesn't say lies just past what the chain has followed."""
    if isinstance(error, Broken):
        return Fault(error.first, error.last, str(error))
    return Fault(chain.head.position + 1, chain.head.position + 1, str(error))


async def verify(
    pages: Pages, checkpoints: Iterable[Head] = (), progress: Progress | None = None, start: Head | None = None
) -> Verification:
    """Checks that the commits chain on from `start`, or the beginning, and pass through every checkpoint."""
    ahead = sorted((each for each in checkpoints if each != (start or Head())), key=lambda each: -each.position)
    chain = Chain(start)
    proven = 0
    fault = None
    notes = [] if ahead else [UNPROVEN]
    try:
        async for commits in slices(pages):
            for commit in commits:
                _check_positions(chain, commit)
                while ahead and ahead[-1].position <= commit.last:
                    proven = _check_checkpoint(ahead.pop(), commit, proven)
            if progress is not None:
                progress(chain.head.position)
        if ahead:
            end, wanted = chain.head.position, ahead[0].position
            raise Broken(end + 1, wanted, f"the log ends at position {end}, but a checkpoint saw {wanted}: it was cut")
    except CorruptLog as error:
        fault, notes = fault_from(error, chain), []
    if fault is None and 0 < proven < chain.head.position:
        notes.append(f"The entries after position {proven} are newer than any checkpoint given.")
    return Verification(fault is None, chain.head.position, chain.head.hash, chain.commits, proven, fault, notes)


async def pages_between(log: "LogReader", after: int, until: int) -> AsyncIterator[list[Commit]]:
    """The commits up to the one that holds `until`, however the log grows meanwhile."""
    while after < until and (page := await log.read(after)):
        after = page[-1].last
        while len(page) > 1 and page[-2].last >= until:
            page.pop()
        yield page


async def slices(pages: Pages) -> AsyncIterator[list[Commit]]:
    async for page in pages:
        start = size = 0
        for end, commit in enumerate(page, 1):
            if (size := size + len(commit.data)) >= SLICE_BYTES or end == len(page):
                yield page[start:end]
                start, size = end, 0
                await let_others_run()


def _check_positions(chain: Chain, commit: Commit) -> None:
    chain.add(commit)
    try:
        positions = [entry.position for entry in _decode_positions(commit.data)]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Broken(commit.first, commit.last, f"{label(commit)} cannot be read: {error}") from None
    if positions != list(range(commit.first, commit.last + 1)):
        raise Broken(commit.first, commit.last, f"the entries in {label(commit)} do not have those positions")


def _check_checkpoint(checkpoint: Head, commit: Commit, proven: int) -> int:
    if checkpoint != commit.head:
        raise Broken(
            proven + 1,
            checkpoint.position,
            f"the log does not match the checkpoint at position {checkpoint.position}: history from position "
            f"{proven + 1} up to there was rewritten or lost in a restore, or the checkpoint is of another log",
        )
    return checkpoint.position
