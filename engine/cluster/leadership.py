"""Services that must run on one node only."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any

import anyio

from latchlog.engine.runtime.commit_loop import Runtime

Service = Callable[[], AbstractAsyncContextManager[object]]

logger = logging.getLogger("latchlog")


@asynccontextmanager
async def while_leading(runtime: Runtime, service: Service, otherwise: Service | None = None) -> AsyncIterator[None]:
    """Enters a new `service()` each time this node becomes the leader, and leaves it when it no longer is.

    An engine on its own always leads. `otherwise` runs in between. What the first of them raises on entering is raised
    here; later faults are logged.
    """
    entered = asyncio.get_running_loop().create_future()
    closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def follow_terms() -> None:
        while not closed.done():
            over = runtime.term_ends.add()
            current = service if runtime.leads else otherwise
            try:
                async with AsyncExitStack() as stack:
                    if current is not None:
                        await stack.enter_async_context(current())
                    if not entered.done():
                        entered.set_result(None)
                    await asyncio.wait([over, closed], return_when=asyncio.FIRST_COMPLETED)
            except Exception as error:
                if entered.done():
                    logger.exception("A service failed")
                else:
                    entered.set_exception(error)
                await asyncio.wait([over, closed], return_when=asyncio.FIRST_COMPLETED)

    task = asyncio.create_task(follow_terms())
    try:
        await entered
        yield
    finally:
        closed.set_result(None)
        with anyio.CancelScope(shield=True):
            await asyncio.wait([task])


@asynccontextmanager
async def running(work: Callable[..., Coroutine[Any, Any, object]], *arguments: object) -> AsyncIterator[None]:
    """Makes a service of a coroutine function, which is cancelled on leaving."""

    def log_fault(task: asyncio.Task[object]) -> None:
        if not task.cancelled() and (error := task.exception()) is not None:
            logger.error("A service failed", exc_info=error)

    task = asyncio.create_task(work(*arguments))
    task.add_done_callback(log_fault)
    try:
        yield
    finally:
        task.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([task])
