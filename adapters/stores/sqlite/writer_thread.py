"""One thread for all the writes to a file."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import anyio

T = TypeVar("T")


class WriterThread:
    """Runs writes that need megabytes for a moment, always in the same thread.

    glibc gives each thread an arena, which keeps as much as its largest use. In a shared pool these writes would visit
    one thread after another, and resident memory would rise by that much for each.
    """

    def __init__(self) -> None:
        self._executor: ThreadPoolExecutor | None = None

    async def run(self, write: Callable[[], T]) -> T:
        """Waits for the write even if the caller is cancelled, since a thread can't be stopped."""
        self._executor = self._executor or ThreadPoolExecutor(max_workers=1, thread_name_prefix="latchlog-writer")
        with anyio.CancelScope(shield=True):
            result = await asyncio.get_running_loop().run_in_executor(self._executor, write)
        return result

    def stop(self) -> None:
        """Lets the thread end. A later write starts another."""
        if self._executor is not None:
            self._executor.shutdown(wait=False)
        self._executor = None
