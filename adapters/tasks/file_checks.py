"""Holds a launch back until the watched files that it was given are known to be as their events describe them.

A file that its rule doesn't move can be overwritten while its job waits. The job would then load the new content,
and so would the job of the new content's own event.
"""

import asyncio
import os
from collections.abc import Callable
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.files.reading import digest_of, opened
from latchlog.adapters.tasks.command_lines import event_file
from latchlog.adapters.tasks.keeper_protocol import STOPPED_EARLY
from latchlog.adapters.tasks.spool.held_back import HeldBack
from latchlog.engine.model.launches import Launch
from latchlog.engine.model.records import TakenEvent

_THREADS = 4


class FileChecks:
    """Passes each launch on to `start`, with an `error` if a file has changed. Reading one holds up no other task."""

    def __init__(self, start: Callable[[Launch], None], held_back: HeldBack) -> None:
        self._start = start
        self._held_back = held_back
        # By folder, so that one on a mount that hangs takes no threads from the engine or from other folders.
        self._threads: WeakValueDictionary[str, anyio.CapacityLimiter] = WeakValueDictionary()
        self._scopes: dict[str, anyio.CancelScope] = {}
        self._checks: set[asyncio.Task[None]] = set()

    def begin(self, launch: Launch) -> None:
        self._held_back.mark(launch.tasks[0].id)
        scope = anyio.CancelScope()
        self._scopes |= {task.id: scope for task in launch.tasks}
        check = asyncio.create_task(self._check_and_start(launch, scope))
        self._checks.add(check)
        check.add_done_callback(self._checks.discard)

    def stop(self, task_id: str) -> None:
        if scope := self._scopes.get(task_id):
            scope.cancel()

    async def close(self, timeout_s: float) -> None:
        """A launch that is still unchecked after that time is left for the next start."""
        if self._checks:
            _, unfinished = await asyncio.wait(self._checks, timeout=timeout_s)
            for check in unfinished:
                check.cancel()

    async def checked(self, launch: Launch) -> Launch:
        for event in launch.events:
            if event.id in launch.unmoved_files and await to_thread.run_sync(
                _has_changed, event, abandon_on_cancel=True, limiter=self._threads_for(event)
            ):
                error = (
                    f"{event.data['path']} has changed since it raised {event.event} ({event.id}), and its new content"
                    " raises another; give the file rule a `move_to` to keep each version"
                )
                return replace(launch, error=error)
        return launch

    def _threads_for(self, event: TakenEvent) -> anyio.CapacityLimiter:
        return self._threads.setdefault(os.path.dirname(event.data["path"]), anyio.CapacityLimiter(_THREADS))

    async def _check_and_start(self, launch: Launch, scope: anyio.CancelScope) -> None:
        with scope:
            launch = await self.checked(launch)
        for task in launch.tasks:
            del self._scopes[task.id]
        try:
            self._held_back.unmark(launch.tasks[0].id)
        except OSError as error:
            launch = replace(launch, error=f"cannot record its start in the spool: {error.strerror}")
        self._start(replace(launch, error=STOPPED_EARLY) if scope.cancel_called else launch)


def _has_changed(event: TakenEvent) -> bool:
    _, path = event_file([event])
    size: int = event.data["size"]
    digest: str = event.data["digest"]
    try:
        # It may have become a FIFO.
        with opened(path, os.O_RDONLY | os.O_NONBLOCK) as file:
            return os.fstat(file).st_size != size or digest_of(file) != digest
    except (OSError, ValueError):  # It may be on another machine, or for another user. The task will find out.
        return False
