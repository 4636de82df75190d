"""An event loop that skips ahead instead of sleeping, and a clock that follows it."""

import asyncio
from datetime import timedelta


class Deadlock(Exception):
    """Every task waits, and no timer is set."""


class VirtualLoop(asyncio.BaseEventLoop):
    """It is its own selector, and has no I/O."""

    def __init__(self):
        super().__init__()
        self._selector = self
        self._now_s = 0.0

    def time(self):
        return self._now_s

    def select(self, timeout_s):
        if timeout_s is None:
            raise Deadlock
        self._now_s += timeout_s
        return ()

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


class VirtualClock:
    def __init__(self, loop, start):
        self.elapsed_s = loop.time
        self._start = self._latest_start = start

    def now(self):
        return self._start + timedelta(seconds=self.elapsed_s())

    def jump(self, seconds):
        self._start += timedelta(seconds=seconds)
        self._latest_start = max(self._latest_start, self._start)

    def undo_setbacks(self):
        self._start = self._latest_start
