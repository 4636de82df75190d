"""Checks, before and after a task, that the watched files which it was given are as their events describe them.

A file that its rule doesn't move can be overwritten while its job waits or runs. The job would then load the new
content, or a part of it, and so would the job of the new content's own event.

A job may move, compress or delete its file. Once that is seen, whatever takes the name next is another job's.
"""

import asyncio
import math
import os
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio
from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.files.reading import Stamp, digest_of, opened
from latchlog.adapters.tasks.command_lines import event_file
from latchlog.adapters.tasks.keeper_protocol import STOPPED_EARLY, Outcome
from latchlog.adapters.tasks.programs.bytecode import is_settled
from latchlog.adapters.tasks.spool.held_back import HeldBack
from latchlog.adapters.tasks.tracker import OpenTask, TaskTracker
from latchlog.engine.model.backoff import Backoff
from latchlog.engine.model.launches import Launch
from latchlog.engine.model.quoting import quoted
from latchlog.engine.model.records import TakenEvent

T = TypeVar("T")

_THREADS = 4
_MOST_DIGESTS_KEPT = 1024
_MOST_INPUTS_KEPT = 50_000
# An end may be learnt of late, as after an outage. A change this long after it did the task no harm.
_LONG_AFTER_S = 60
_FIRST_SIGNAL_EXIT = 128
_ADVICE = "give the file rule a `move_to` to keep each version"


class FileChecks:
    """Passes each launch on to `start`, with an `error` if a file has changed. Reading one holds up no other task."""

    def __init__(self, start: Callable[[Launch], None], tracker: TaskTracker, held_back: HeldBack) -> None:
        self._tracker = tracker
        self._start = start
        self._held_back = held_back
        # By folder, so that one on a mount that hangs takes no threads from the engine or from other folders.
        self._threads: WeakValueDictionary[str, anyio.CapacityLimiter] = WeakValueDictionary()
        self._scopes: dict[str, anyio.CancelScope] = {}
        self._checks: set[asyncio.Task[None]] = set()
        self._rechecks: dict[str, asyncio.Task[None]] = {}
        # So that a file which stays as it is, is read once for all the tasks that are given it.
        self._digests: dict[tuple[str, Stamp], str] = {}
        # For each file that an attempt was seen to have, by job, attempt and event: whether it has gone since.
        self._has_gone: OrderedDict[tuple[int, int, int], bool] = OrderedDict()
        self._watches: set[asyncio.Task[None]] = set()

    def begin(self, launch: Launch) -> None:
        self._held_back.mark(launch.tasks[0].id)
        scope = anyio.CancelScope()
        self._scopes |= {task.id: scope for task in launch.tasks}
        check = asyncio.create_task(self._check_and_start(launch, scope))
        self._checks.add(check)
        check.add_done_callback(self._checks.discard)

    def recheck(self, task: OpenTask, outcome: Outcome) -> None:
        """Ends the task, with an `error` if a file changed while it ran."""
        if outcome.error or outcome.exit_code is None or outcome.exit_code > _FIRST_SIGNAL_EXIT:
            self._tracker.end(task, outcome, checked=True)
        elif task.id not in self._rechecks:
            self._rechecks[task.id] = asyncio.create_task(self._check_and_end(task, outcome))

    def stop(self, task_id: str) -> None:
        if scope := self._scopes.get(task_id):
            scope.cancel()

    async def wait_for_rechecks(self, timeout_s: float) -> None:
        if self._rechecks:
            await asyncio.wait(self._rechecks.values(), timeout=timeout_s)

    async def close(self, timeout_s: float) -> None:
        """What is still unchecked after that time is left for the next start."""
        for watch in self._watches:
            watch.cancel()
        if checks := {*self._checks, *self._rechecks.values()}:
            _, unfinished = await asyncio.wait(checks, timeout=timeout_s)
            for check in unfinished:
                check.cancel()

    async def checked(self, launch: Launch) -> Launch:
        if event := await self._first_changed(launch, until_s=math.inf):
            changed = f"{quoted(event.data['path'])} has changed since it raised {event.event} ({event.id})"
            return replace(launch, error=f"{changed}, and its new content raises another; {_ADVICE}")
        return launch

    async def _first_changed(self, launch: Launch, until_s: float) -> TakenEvent | None:
        for event in self._not_gone(launch):
            try:
                if await self._in_thread(partial(self._has_changed, event, until_s), event):
                    return event
            except FileNotFoundError:
                self._note_missing(launch, event)
            except (OSError, ValueError):  # It may be on another machine, or for another user. The task will find out.
                pass
            else:
                self._has_gone.setdefault((launch.job, launch.attempt, event.id), False)
                if len(self._has_gone) > _MOST_INPUTS_KEPT:
                    self._has_gone.popitem(last=False)
        return None

    def _not_gone(self, launch: Launch) -> list[TakenEvent]:
        files = (event for event in launch.events if event.id in launch.unmoved_files)
        return [event for event in files if not self._has_gone.get((launch.job, launch.attempt, event.id))]

    def _note_missing(self, launch: Launch, event: TakenEvent) -> None:
        # If the job never had the file, it may yet read the next in its place.
        if (given := (launch.job, launch.attempt, event.id)) in self._has_gone:
            self._has_gone[given] = True

    async def _watch_for_removal(self, launch: Launch) -> None:
        """Looks while the tasks run, since at their end a file that followed looks like one that was overwritten."""
        pauses = Backoff.doubling(first_s=0.05, longest_s=1)
        while True:
            await anyio.sleep(pauses.next_delay_s())
            events = self._not_gone(launch)
            if not events or not any(task.id in self._tracker.open for task in launch.tasks):
                return
            for event in await self._in_thread(partial(_missing, events), events[0]):
                self._note_missing(launch, event)

    async def _in_thread(self, work: Callable[[], T], event: TakenEvent) -> T:
        threads = self._threads.setdefault(os.path.dirname(event.data["path"]), anyio.CapacityLimiter(_THREADS))
        return await to_thread.run_sync(work, abandon_on_cancel=True, limiter=threads)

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
        watch = asyncio.create_task(self._watch_for_removal(launch))
        self._watches.add(watch)
        watch.add_done_callback(self._watches.discard)

    async def _check_and_end(self, task: OpenTask, outcome: Outcome) -> None:
        with anyio.CancelScope() as scope:
            self._scopes[task.id] = scope
            if event := await self._first_changed(task.launch, until_s=outcome.at.timestamp() + _LONG_AFTER_S):
                # Beside an exit code this passes for the task's own words, so it must hold no name.
                changed = f"{quoted(event.data['path'])}, the file of event {event.id}, changed while the task ran"
                outcome = replace(outcome, error=f"{changed}; {_ADVICE}")
        del self._scopes[task.id], self._rechecks[task.id]
        self._tracker.end(task, outcome, checked=True)

    def _has_changed(self, event: TakenEvent, until_s: float) -> bool:
        """Whether the file has other content, which it was given no later than `until_s`. It blocks."""
        _, path = event_file([event])
        size: int = event.data["size"]
        digest: str = event.data["digest"]
        # It may have become a FIFO.
        with opened(path, os.O_RDONLY | os.O_NONBLOCK) as file:
            status = os.fstat(file)
            if status.st_ctime > until_s:
                return False
            return status.st_size != size or self._digest(path, file, status) != digest

    def _digest(self, path: str, file: int, status: os.stat_result) -> str:
        if not is_settled(status.st_ctime):
            return digest_of(file)
        version = (path, Stamp.of(status))
        if (digest := self._digests.get(version)) is None:
            if len(self._digests) >= _MOST_DIGESTS_KEPT:
                self._digests.clear()
            digest = self._digests[version] = digest_of(file)
        return digest


def _missing(events: list[TakenEvent]) -> list[TakenEvent]:
    return [event for event in events if not os.path.exists(event_file([event])[1])]
