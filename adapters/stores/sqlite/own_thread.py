"""One thread for all the work on a connection."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import anyio
from anyio.lowlevel import checkpoint_if_cancelled

T = TypeVar("T")


class OwnThread:
    """Runs work that needs megabytes for a moment, always in the same thread.

    glibc gives each thread an arena, which keeps as much as its largest use. In a shared pool the work would visit one
    thread after another, and resident memory would rise by that much for each.
    """

    def __init__(self) -> None:
        self._executor: ThreadPoolExecutor | None = None

    async def run(self, work: Callable[[], T]) -> T:
        """Once the work has begun, it is waited for even in a cancelled scope, since a thread can't be stopped."""
        await checkpoint_if_cancelled()
        self._executor = self._executor or ThreadPoolExecutor(max_workers=1, thread_name_prefix="latchlog-sqlite")
        with anyio.CancelScope(shield=True):
            result = await asyncio.get_running_loop().run_in_executor(self._executor, work)
        return result

    def stop(self) -> None:
        """Lets the thread end. Later work starts another."""
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.shutdown(wait=False)
