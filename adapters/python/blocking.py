"""Any of our async objects, for code with no event loop.

The object lives in an event loop on a thread of its own. `Blocking` knows none of its methods: it makes each call in
that loop, and converts what comes back by its kind. So a method that is added later needs nothing here, and
one line in `blocking_types.py`.

| The method gives | The caller gets |
|---|---|
| An awaitable | Its result |
| An async iterator | An iterator |
| An async context manager | A context manager, whose value is wrapped in turn |
"""

import asyncio
import inspect
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from functools import wraps
from types import GenericAlias
from typing import Any, NamedTuple, ParamSpec

from anyio.from_thread import BlockingPortal, start_blocking_portal

from latchlog.engine.model.errors import LatchlogError, Unavailable

P = ParamSpec("P")

# A trip between threads costs far more than an entry, so an iterator reads this far ahead.
READ_AHEAD_ITEMS = 64
_CLOSED = "the engine or client is closed: its `with` block has ended"


class Blocking:
    """Has the methods of what it wraps, without `await`. Any number of threads may use it at once."""

    def __init__(self, target: object, loop: "_LoopThread") -> None:
        self._target = target
        self._loop = loop

    # So that an annotation such as `LiveProjection[Failures]` can be evaluated.
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if not inspect.isroutine(found):
            return found

        @wraps(found)
        def call(*args: Any, **kwargs: Any) -> Any:
            return self._loop.call(lambda: found(*args, **kwargs))

        return call

    def __dir__(self) -> list[str]:
        return [name for name in dir(self._target) if not name.startswith("_")]


def blocking(opener: Callable[P, AbstractAsyncContextManager[Any]]) -> Callable[P, AbstractContextManager[Blocking]]:
    """Turns a function for `async with` into one for `with`."""

    @wraps(opener)
    @contextmanager
    def opened(*args: P.args, **kwargs: P.kwargs) -> Iterator[Blocking]:
        with start_blocking_portal(backend_options={"use_uvloop": True}) as portal:
            with _LoopThread(portal).entered(opener(*args, **kwargs)) as value:
                yield value
            # Other threads may still be in a call.
            portal.call(portal.stop, True)

    return opened


class _End(NamedTuple):
    error: Exception | None


class _LoopThread:
    def __init__(self, portal: BlockingPortal) -> None:
        self._portal = portal
        self._pid = os.getpid()
        self._thread = portal.call(threading.get_ident)

    def call(self, function: Callable[[], Any]) -> Any:
        async def run() -> Any:
            result = function()
            return await result if inspect.isawaitable(result) else result

        result = _result_of(self._start(run))
        if isinstance(result, AsyncIterator):
            return self._iterated(result)
        return self.entered(result) if isinstance(result, AbstractAsyncContextManager) else result

    @contextmanager
    def entered(self, manager: AbstractAsyncContextManager[Any]) -> Iterator[Blocking]:
        held = self._portal.wrap_async_context_manager(manager)
        value = held.__enter__()
        try:
            yield Blocking(value, self)
        finally:
            # The caller's exception stays in its own thread. In the loop, a KeyboardInterrupt would end every task.
            held.__exit__(None, None, None)

    def _iterated(self, items: AsyncIterator[Any]) -> Iterator[Any]:
        """One task reads all the items, since a generator's cancel scopes belong to the task that entered them."""
        queue: asyncio.Queue[Any] = asyncio.Queue(READ_AHEAD_ITEMS)

        async def read() -> None:
            try:
                async for item in items:
                    await queue.put(item)
            except Exception as error:
                await queue.put(_End(error))
            else:
                await queue.put(_End(None))
            finally:
                if isinstance(items, AsyncGenerator):
                    await items.aclose()

        async def all_ready() -> list[Any]:
            return [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]

        reading = self._start(read)
        try:
            while True:
                for item in _result_of(self._start(all_ready)):
                    if not isinstance(item, _End):
                        yield item
                    elif item.error is None:
                        return
                    else:
                        raise item.error
        finally:
            reading.cancel()

    def _start(self, function: Callable[[], Awaitable[Any]]) -> Future[Any]:
        if os.getpid() != self._pid:
            raise LatchlogError("this was opened before the process forked; open or connect in each worker instead")
        if threading.get_ident() == self._thread:
            raise LatchlogError("a blocking call cannot be made from a callback that runs in the engine's event loop")
        try:
            return self._portal.start_task_soon(function)
        except RuntimeError:
            raise Unavailable(_CLOSED) from None


def _result_of(future: Future[Any]) -> Any:
    try:
        return future.result()
    except CancelledError:
        raise Unavailable(_CLOSED) from None
    finally:
        # After Ctrl-C, the call would otherwise go on with nobody waiting for it.
        future.cancel()
