"""Reaching the engine from a command, or its log when no engine runs."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import anyio

from latchlog.adapters.cli.address import has_engine, home, names_several
from latchlog.adapters.cli.options import given_home, given_store
from latchlog.adapters.cli.terminal import warn
from latchlog.engine.model.errors import Refused, Unavailable
from latchlog.engine.model.moments import Moment

if TYPE_CHECKING:
    from latchlog.adapters.client import Client
    from latchlog.adapters.protocol.reads import Reads

P = ParamSpec("P")
T = TypeVar("T")

RECONNECT_DELAY_S = 0.5
# How long a cluster is given to find a new leader.
TAKEOVER_S = 30


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Lets a command be a coroutine. It goes below click's decorators."""

    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        anyio.run(partial(command, *args, **kwargs))

    return run


@asynccontextmanager
async def connected(retry_for_s: float = 0) -> AsyncIterator["Client"]:
    """The running engine."""
    from latchlog.adapters.client import connect

    async with connect(home=given_home(), retry_for=max(retry_for_s, TAKEOVER_S * names_several())) as client:
        yield client


@asynccontextmanager
async def reading(retry_for_s: float = 0, *, export: str | None = None) -> AsyncIterator["Reads"]:
    """The export if one is given, else the running engine if there is one, else the home's log, read only."""
    if export is not None:
        from latchlog.adapters.python.read_only import open_export

        async with open_export(export) as queries:
            yield queries
    elif has_engine():
        async with connected(retry_for_s) as client:
            yield client
    else:
        from latchlog.adapters.python.read_only import open_read_only

        async with open_read_only(home().path, given_store()) as queries:
            yield queries


async def across_restarts(work: Callable[["Client"], Awaitable[T]]) -> T:
    """Calls `work` again whenever the engine goes away and comes back, even if at another address."""
    told = False
    while True:
        try:
            async with connected() as engine:
                await engine.me()
                told = False
                return await work(engine)
        except Unavailable:
            if not told:
                warn("The engine is away; waiting for it.")
            told = True
            await anyio.sleep(RECONNECT_DELAY_S)


async def job_id(engine: "Reads", job: int | str, at: Moment | None = None) -> int:
    """The id of a job that the user named. A definition's name stands for its newest job."""
    if isinstance(job, int):
        return job
    if not (newest := await engine.jobs(job, limit=1, newest=True, at=at)):
        raise Refused("not_found", f"{job} has no job yet")
    return newest[0].id
