"""Reaching the engine from a command, or its log when no engine runs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

from latchlog.adapters.cli.finding import find_engine, home, require_engine

if TYPE_CHECKING:
    from latchlog.adapters.client import Client
    from latchlog.engine.queries import Queries

P = ParamSpec("P")


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Lets a command be a coroutine. It goes below click's decorators."""

    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        asyncio.run(command(*args, **kwargs))

    return run


@asynccontextmanager
async def connected() -> AsyncIterator["Client"]:
    """The running engine."""
    from latchlog import connect

    async with connect(*require_engine()) as client:
        yield client


@asynccontextmanager
async def reading() -> AsyncIterator["Client | Queries"]:
    """The running engine if there is one, else the home's log, read only."""
    if find_engine():
        async with connected() as client:
            yield client
    else:
        from latchlog.adapters.app import open_read_only

        async with open_read_only(home().path) as queries:
            yield queries
