"""Moving old commits into compressed blocks, while the engine goes on.

In PostgreSQL, each block replaces its commits in one transaction.

Beside SQLite, the blocks go in a file. It is written, synced and read back; a snapshot beyond it is confirmed; one
statement then makes it part of the log; and only after that do its commits leave log.db. A crash at any point leaves a
whole log, and the next archive finishes the work.
"""

import shutil
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, cast

import anyio
from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.audit.files import drafting, failing_as
from latchlog.adapters.stores.archives import BLOCK_BYTES, Block, packed, read_block, unpacked
from latchlog.adapters.stores.sqlite.log import SqliteStore
from latchlog.adapters.system.durable_files import make_folder
from latchlog.engine.audit.results import Archived
from latchlog.engine.log.chain import Chain
from latchlog.engine.model.commands import Message
from latchlog.engine.model.commits import Commit, Head
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.ports import LogStore
from latchlog.engine.runtime.host import Runtime

if TYPE_CHECKING:
    from latchlog.adapters.stores.postgres.log import PostgresStore

SNAPSHOT_WAIT_S = 120
SNAPSHOT_POLL_S = 0.02


async def archive(runtime: Runtime, until: int, actor: str) -> AsyncGenerator[float | Archived, None]:
    """Archives the commits that end by `until`. Yields the share that is done, and last the result.

    The caller sees to it that only one runs at a time."""
    log = runtime.log
    start = await archived_until(log)
    # The last commit always stays, as the one that the next follows.
    until = min(until, (await log.head()).position - 1)
    end = start.position
    if until > end:
        last = (await log.read(until - 1, 0))[0]
        end = last.last if last.last == until else last.first - 1
    if isinstance(log, SqliteStore):
        steps = _move_to_file(runtime, log, start, end, actor)
    else:
        steps = _pack_in_place(runtime, cast("PostgresStore", log), start, end, actor)
    async with aclosing(steps):
        async for step in steps:
            yield step


async def archived_until(log: LogStore) -> Head:
    if not isinstance(log, SqliteStore):
        return await cast("PostgresStore", log).archived_until()
    blocks = await log.blocks()
    return Head(blocks[-1].last, blocks[-1].hash) if blocks else Head()


async def _pack_in_place(
    runtime: Runtime, log: "PostgresStore", start: Head, end: int, actor: str
) -> AsyncGenerator[float | Archived, None]:
    chain, size = Chain(start), 0

    def pack(commits: list[Commit]) -> bytes:
        block = packed(commits)
        for commit in unpacked(block, first=commits[0].first, last=commits[-1].last, place="a new archived block"):
            chain.add(commit)
        return block

    if end > start.position:
        await runtime.submit(Message(f"Archiving positions {start.position + 1} to {end}", code="archive"), actor)
    while chain.head.position < end:
        commits = [commit for commit in await log.read(chain.head.position, BLOCK_BYTES) if commit.last <= end]
        block = await to_thread.run_sync(pack, commits)
        await log.replace_with_block(commits, block)
        size += len(block)
        yield (chain.head.position - start.position) / (end - start.position)
    yield Archived(end, end - start.position, None, size)


async def _move_to_file(
    runtime: Runtime, log: SqliteStore, start: Head, end: int, actor: str
) -> AsyncGenerator[float | Archived, None]:
    blocks = await log.blocks()
    result = Archived(start.position, 0, None, 0)
    if end > start.position:
        name, added = f"{start.position + 1:012}-{end:012}-{await _hash_at(log, end)}.jsonl.gz", []
        with failing_as(f"{log.archives} cannot be written"):
            make_folder(log.archives)
            for abandoned in log.archives.glob(".latchlog-*"):
                shutil.rmtree(abandoned)
        with drafting(log.archives / name) as draft:
            async for block in _write(log, draft, start.position, end):
                added.append(replace(block, file=name))
                yield 0.6 * (block.last - start.position) / (end - start.position)
        chain = Chain(start)
        for block in added:
            await to_thread.run_sync(_check, log.archives, block, chain)
            yield 0.6 + 0.2 * (block.last - start.position) / (end - start.position)
        await _snapshot_beyond(runtime, end, f"Archiving positions {start.position + 1} to {end} in {name}", actor)
        await log.add_blocks(added)
        blocks += added
        result = Archived(end, end - start.position, str(log.archives / name), added[-1].start + added[-1].size)
    first_kept = await log.first_kept()
    to_drop = [(index, block) for index, block in enumerate(blocks) if block.last >= first_kept]
    for count, (index, block) in enumerate(to_drop, 1):
        if block.last <= start.position:  # It was left by a crash, and its file has had time to go bad.
            before = Head(blocks[index - 1].last, blocks[index - 1].hash) if index else Head()
            await to_thread.run_sync(_check, log.archives, block, Chain(before))
        # A block at a time, so that no append waits long for the connection.
        await log.drop_archived(block.last)
        yield 0.8 + 0.2 * count / len(to_drop)
    yield result


async def _hash_at(log: SqliteStore, position: int) -> str:
    return (await log.read(position - 1, 0))[0].hash[:12]


async def _write(log: SqliteStore, path: Path, after: int, end: int) -> AsyncIterator[Block]:
    with path.open("wb") as file:

        def add(commits: list[Commit]) -> Block:
            start, size = file.tell(), file.write(packed(commits))
            return Block(commits[-1].last, commits[0].first, commits[-1].hash, "", start, size)

        while after < end:
            commits = [commit for commit in await log.read(after, BLOCK_BYTES) if commit.last <= end]
            yield await to_thread.run_sync(add, commits)
            after = commits[-1].last


def _check(folder: Path, block: Block, chain: Chain) -> None:
    for commit in read_block(folder, block):
        chain.add(commit)
    if chain.head != Head(block.last, block.hash):
        raise Unavailable(f"the archive {block.file} does not read back as it was written; the log keeps its commits")


async def _snapshot_beyond(runtime: Runtime, position: int, text: str, actor: str) -> None:
    """So that a start never needs the archives. The message records who archived, and is the commit to take it at."""
    runtime.want_snapshot()
    await runtime.submit(Message(text, code="archive"), actor)
    with anyio.move_on_after(SNAPSHOT_WAIT_S):
        while (await runtime.history.spans(""))[-1][0] <= position:
            await anyio.sleep(SNAPSHOT_POLL_S)
        return
    raise Unavailable("no snapshot could be taken, so nothing was archived; check that the home can be written")
