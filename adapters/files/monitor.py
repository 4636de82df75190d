"""The system's change notifications, from one thread for all folders. They only bring a rescan forward."""

import logging
import os
import threading
from collections.abc import Callable

import anyio

from latchlog.engine.model.backoff import Backoff

# How often the thread looks for changes and for the order to stop, and how long it gathers a burst of changes.
STEP_MS = 50
GATHER_MS = 200
RETRY_S = 1.0

logger = logging.getLogger("latchlog.files")


class ChangeMonitor:
    def __init__(self) -> None:
        self._folders: dict[str, tuple[object, Callable[[], None]]] = {}
        self._outdated = threading.Event()
        self._wanted = anyio.Event()

    def follow(self, directory: str, identity: object, wake: Callable[[], None]) -> None:
        """Calls `wake` when the folder may have changed. A new `identity` means it was replaced."""
        if self._folders.get(directory, (None,))[0] != identity:
            self._folders[directory] = (identity, wake)
            self._renew()

    def drop(self, directory: str) -> None:
        if self._folders.pop(directory, None):
            self._renew()

    def _renew(self) -> None:
        self._outdated.set()
        self._wanted.set()

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._listen_forever)
            try:
                await anyio.sleep_forever()
            finally:
                self._outdated.set()  # Cancelling does not reach the thread.

    async def _listen_forever(self) -> None:
        backoff = Backoff.doubling(first_s=RETRY_S, longest_s=60)
        while True:
            await self._wanted.wait()
            self._wanted = anyio.Event()
            self._outdated.clear()
            if not self._folders:
                continue
            began = anyio.current_time()
            try:
                await anyio.to_thread.run_sync(self._listen, list(self._folders), limiter=anyio.CapacityLimiter(1))
            except Exception as error:
                # A name that isn't UTF-8, a folder that has just gone or a system limit: rescans carry on regardless.
                logger.debug("file notifications stopped: %r", error)
                self._wake(set(self._folders))
                if anyio.current_time() - began > RETRY_S:
                    backoff.reset()
                with anyio.move_on_after(backoff.next_delay_s()):
                    await self._wanted.wait()
            self._wanted.set()

    def _listen(self, directories: list[str]) -> None:
        from watchfiles import watch

        # Listening starts some time after the folders were last listed, so the first round wakes them all.
        unheard = set(directories)
        by_real_path = {os.path.realpath(directory): directory for directory in directories}
        for changes in watch(
            *by_real_path,
            watch_filter=None,
            debounce=GATHER_MS,
            step=STEP_MS,
            stop_event=self._outdated,
            rust_timeout=GATHER_MS,
            yield_on_timeout=True,
            force_polling=False,
            recursive=False,
            ignore_permission_denied=True,
        ):
            paths = {near for _, path in changes for near in (path, os.path.dirname(path))}
            if touched := unheard | {by_real_path[path] for path in paths & by_real_path.keys()}:
                anyio.from_thread.run_sync(self._wake, touched)
            unheard = set()
            # A folder that is removed takes its watch along, and its successor may well have the same inode.
            if any(change.name == "deleted" and path in by_real_path for change, path in changes):
                return

    def _wake(self, paths: set[str]) -> None:
        for path in paths & self._folders.keys():
            self._folders[path][1]()
