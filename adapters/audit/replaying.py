"""Replay, with the finished jobs kept in a temporary file so that memory doesn't grow with history."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from latchlog.adapters.stores.sqlite.history import open_history
from latchlog.engine.audit import replay as replays
from latchlog.engine.audit.chain import Pages
from latchlog.engine.audit.results import MOST_SHOWN, Progress, Replay
from latchlog.engine.audit.what_if import WhatIf
from latchlog.engine.model.commits import PAGE_BYTES, Commit, Head
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.moments import Moment
from latchlog.engine.ports import History


class _EmptyLog:
    async def head(self) -> Head:
        return Head()

    async def read(self, after: int, most_bytes: int = PAGE_BYTES) -> list[Commit]:
        return []


@asynccontextmanager
async def scratch_history() -> AsyncIterator[History]:
    with TemporaryDirectory(prefix="latchlog-replay-") as folder:
        async with open_history(Path(folder, "finished.db"), writable=True) as scratch:
            await scratch.check(_EmptyLog())
            yield scratch


async def replay(
    pages: Pages,
    definitions: Definitions | None = None,
    *,
    since: Moment = 0,
    most_shown: int = MOST_SHOWN,
    progress: Progress | None = None,
) -> Replay:
    """Decides a log again and compares. With `definitions` it is a what-if, of the decisions from `since` on."""
    async with scratch_history() as scratch:
        replayer = (
            replays.ExactReplayer(scratch, most_shown)
            if definitions is None
            else WhatIf(scratch, most_shown, definitions, since)
        )
        return await replays.replay(pages, replayer, scratch, progress)
