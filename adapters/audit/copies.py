"""Writing exports and backups. Each is verified as it is written, and replaces only an earlier copy of itself."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from anyio import to_thread

from latchlog.adapters.audit.files import drafting, is_compressed, read_export
from latchlog.adapters.stores.archives import Block, packed
from latchlog.engine.audit.chain import Pages, verify
from latchlog.engine.audit.exports import exported
from latchlog.engine.audit.results import Progress
from latchlog.engine.model.commits import Commit, CorruptLog, Head
from latchlog.engine.model.errors import LatchlogError, Refused

# The log's commits beyond a position.
PagesAfter = Callable[[int], Pages]
Write = Callable[[list[Commit]], Awaitable[None]]


async def write_export(source: PagesAfter, target: Path, progress: Progress | None) -> Head:
    earlier = await _earlier_copy(target, _head_of_export)
    encode = packed if is_compressed(target) else exported
    with drafting(target) as draft, draft.open("wb") as file:

        async def write(page: list[Commit]) -> None:
            await to_thread.run_sync(lambda: file.write(encode(page)))

        return await _copy(source, write, Head(), earlier, target, progress)


async def write_backup(source: PagesAfter, blocks: list[Block], target: Path, progress: Progress | None) -> Head:
    earlier = await _earlier_copy(target, _head_of_backup)
    boundary = _end_of(blocks)
    # An earlier copy that ends among the archives can be recognized only by reading on from its end.
    start = earlier if earlier is not None and earlier.position < boundary.position else boundary
    async with drafting_log(target, blocks) as write:
        return await _copy(source, write, start, earlier, target, progress)


@asynccontextmanager
async def drafting_log(target: Path, blocks: list[Block]) -> AsyncIterator[Write]:
    """As `drafting`, for a log. The commits in `blocks` stay in their archives, which it names."""
    from latchlog.adapters.stores.sqlite.log import open_store

    boundary = _end_of(blocks)
    with drafting(target) as draft:
        async with open_store(draft) as copy:
            await copy.add_blocks(blocks)

            async def write(page: list[Commit]) -> None:
                if any(commit.last == boundary.position and commit.head != boundary for commit in page):
                    raise CorruptLog(f"its list of archives gives the wrong hash for position {boundary.position}")
                await copy.append_all([commit for commit in page if commit.last > boundary.position])

            yield write


async def written(pages: Pages, write: Write) -> AsyncIterator[list[Commit]]:
    """Writes each page once its reader, which verifies it, asks for the next."""
    async for page in pages:
        yield page
        await write(page)


def _end_of(blocks: list[Block]) -> Head:
    return Head(blocks[-1].last, blocks[-1].hash) if blocks else Head()


async def _copy(
    source: PagesAfter, write: Write, start: Head, earlier: Head | None, target: Path, progress: Progress | None
) -> Head:
    result = await verify(written(source(start.position), write), [] if earlier is None else [earlier], progress, start)
    if result.fault is None:
        return Head(result.position, result.hash)
    if earlier is not None and result.fault.first <= earlier.position + 1:
        raise Refused(
            "conflict", f"{target} holds history that this copy would not, so it was kept: {result.fault.text}"
        )
    raise CorruptLog(f"nothing was written, because the log is damaged: {result.fault.text}")


async def _earlier_copy(target: Path, head_of: Callable[[Path], Awaitable[Head]]) -> Head | None:
    if not target.exists():
        return None
    in_a_home = any(
        (folder / "lock").exists() and (folder / "log.db").exists() for folder in target.resolve().parents[:2]
    )
    if target.is_file() and not in_a_home and not Path(f"{target}-wal").exists():
        with suppress(LatchlogError):
            return await head_of(target) if target.stat().st_size else None
    raise Refused("conflict", f"{target} exists and is not an earlier copy that can be replaced; choose another name")


async def _head_of_export(path: Path) -> Head:
    result = await verify(read_export(path))
    if result.fault is not None:
        raise CorruptLog(result.fault.text)
    return Head(result.position, result.hash)


async def _head_of_backup(path: Path) -> Head:
    from latchlog.adapters.stores.sqlite.log import open_reader

    async with open_reader(path) as log:
        return await log.head()
