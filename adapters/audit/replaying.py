"""Replay, with the finished jobs kept in a temporary file so that memory doesn't grow with history."""

from pathlib import Path
from tempfile import TemporaryDirectory

from latchlog.adapters.stores.history import open_history
from latchlog.engine.audit import replay as replays
from latchlog.engine.audit.chain import Pages
from latchlog.engine.audit.results import Progress, Replay
from latchlog.engine.log import PAGE_BYTES, Commit, Head


class _EmptyLog:
    async def head(self) -> Head:
        return Head()

    async def read(self, after: int, most_bytes: int = PAGE_BYTES) -> list[Commit]:
        return []


async def replay(pages: Pages, *, most_shown: int = replays.MOST_SHOWN, progress: Progress | None = None) -> Replay:
    with TemporaryDirectory(prefix="latchlog-replay-") as folder:
        async with open_history(Path(folder, "finished.db"), writable=True) as scratch:
            await scratch.check(_EmptyLog())
            return await replays.replay(pages, replays.ExactReplayer(scratch, most_shown), scratch, progress)
