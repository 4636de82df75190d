"""Runs inline tasks' blocking calls for the event loop.

A thread that takes a call first makes sure another is on its way to the rest. So threads are added only as calls really
block, and results that finish together wake the loop once.

A library's pool would cost too much of the 100 µs that a whole inline job takes. With 256 empty calls in flight, one
took 0.4 µs of CPU here, 10 µs in a `ThreadPoolExecutor` and 73 µs through `anyio.to_thread`. The executor also holds up
the engine's exit for a call that never returns.
"""

import _thread
import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_IDLE = 32


class ThreadPool(Generic[T]):
    """Calls `work` with each item in some thread, and then `done` with it on the loop. Neither may raise."""

    def __init__(self, work: Callable[[T], None], done: Callable[[T], None]) -> None:
        self._work, self._done = work, done
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[T] = deque()
        self._finished: deque[T] = deque()
        self._lock = _thread.allocate_lock()
        self._wake: SimpleQueue[bool] = SimpleQueue()
        self._idle = 0
        self._thread_coming = False
        self._loop_told = False
        self._closed = False

    def submit(self, item: T) -> None:
        self._waiting.append(item)
        if not self._thread_coming:
            self._add_thread()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for _ in range(self._idle):
                self._wake.put(False)
            self._idle = 0

    def _add_thread(self) -> None:
        with self._lock:
            if self._thread_coming:
                return
            self._thread_coming = True
            if self._idle:
                self._idle -= 1
                self._wake.put(True)
                return
            try:
                # `Thread.start` would wait for the new thread, which would start the next, one for every call.
                _thread.start_new_thread(self._serve, ())
            except RuntimeError:
                # The system has no thread to spare, so the call waits for one that is busy.
                self._thread_coming = False

    def _serve(self) -> None:
        while True:
            with self._lock:
                self._thread_coming = False
            self._take_calls()
            with self._lock:
                if self._closed or self._idle >= _MOST_IDLE:
                    return
                self._idle += 1
            if not self._wake.get():
                return

    def _take_calls(self) -> None:
        while True:
            try:
                item = self._waiting.popleft()
            except IndexError:
                return
            if self._waiting and not self._thread_coming:
                self._add_thread()
            self._work(item)
            self._finished.append(item)
            if not self._loop_told:
                self._loop_told = True
                # The loop may be gone by the time an abandoned call returns.
                with suppress(RuntimeError):
                    self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._loop_told = False
        while self._finished:
            self._done(self._finished.popleft())
