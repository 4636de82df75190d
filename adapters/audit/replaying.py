"""Replay, with the finished jobs kept in a temporary file so that memory doesn't grow with history."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from anyio import to_thread

from latchlog.adapters.stores.sqlite.history import open_history
from latchlog.engine.audit import replay as replays
from latchlog.engine.audit.chain import Pages, slices
from latchlog.engine.audit.results import MOST_SHOWN, Progress, Replay
from latchlog.engine.audit.what_if import WhatIf
from latchlog.engine.model.commits import PAGE_BYTES, Commit, Head, decode
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import DefinitionsApplied
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.model.limits import DEFAULT_LIMITS, Limits
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.ports import History
from latchlog.engine.rules.checks.projects import check_project
from latchlog.projections.evolve import evolve
from latchlog.projections.projects import has_others
from latchlog.projections.state import State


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
    project: str = DEFAULT_PROJECT,
    since: Moment = 0,
    most_shown: int = MOST_SHOWN,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Replay:
    """Decides a log again and compares. With a project's `definitions` it is a what-if, from `since` on."""
    async with scratch_history() as scratch:
        replayer = (
            replays.ExactReplayer(scratch, most_shown)
            if definitions is None
            else WhatIf(scratch, most_shown, definitions, since, project)
        )
        result = await replays.replay(pages, replayer, scratch, progress)
    if definitions is not None and has_others(replayer.state, project):
        await to_thread.run_sync(check_project, replayer.state, project, definitions, limits)
    return result


async def check_what_if(pages: Pages, project: str, definitions: Definitions, limits: Limits = DEFAULT_LIMITS) -> None:
    """Refuses unsound definitions before a long replay. The log is read only if they can't stand alone."""
    state = State()
    with suppress(InvalidDefinitions):
        await to_thread.run_sync(check_project, state, project, definitions, limits)
        return
    async for commits in slices(pages):
        for commit in commits:
            evolve(state, [entry for entry in decode(commit.data) if isinstance(entry, DefinitionsApplied)])
    await to_thread.run_sync(check_project, state, project, definitions, limits)
