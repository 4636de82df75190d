"""Background services, and those among them that must run on one node only.

Each has an asyncio task of its own instead of a place in the caller's task group.
An engine may be closed by another task than the one that opened it, and its services must end in order.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

import anyio

from latchlog.engine.runtime.host import Runtime

Service = Callable[[], AbstractAsyncContextManager[object]]

logger = logging.getLogger("latchlog")


@asynccontextmanager
async def while_leading(runtime: Runtime, service: Service, otherwise: Service = nullcontext) -> AsyncIterator[None]:
    """Enters a new `service()` each time this node becomes the leader, and leaves it when it no longer is.

    An engine on its own always leads. `otherwise` runs in between. What the first of them raises on entering is raised
    here; later faults are logged.
    """
    entered = anyio.Event()
    term_over = anyio.Event()
    first_error: Exception | None = None
    is_closing = False

    def end_term(_: object = None) -> None:
        term_over.set()

    async def follow_terms() -> None:
        nonlocal term_over, first_error
        while not is_closing:
            term_over = anyio.Event()
            runtime.leadership_listeners.add().add_done_callback(end_term)
            try:
                # The shield lets a service leave in its own time, instead of being cancelled.
                with anyio.CancelScope(shield=True):
                    async with service() if runtime.leads else otherwise():
                        entered.set()
                        await term_over.wait()
            except Exception as error:
                if entered.is_set():
                    logger.exception("A service failed")
                else:
                    first_error = error
                    entered.set()
                await term_over.wait()

    async with running(follow_terms):
        try:
            await entered.wait()
            if first_error is not None:
                raise first_error
            yield
        finally:
            is_closing = True
            end_term()


@asynccontextmanager
async def running(work: Callable[..., Awaitable[object]], *arguments: object) -> AsyncIterator[None]:
    """Makes a service of a coroutine function. Leaving cancels it as anyio does, so its clean-up needs a shield."""
    scope = anyio.CancelScope()

    async def serve() -> None:
        with scope:
            try:
                await work(*arguments)
            except Exception:
                logger.exception("A service failed")

    task = asyncio.create_task(serve())
    try:
        yield
    finally:
        scope.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([task])
