"""Definitions, a clock that can be set and a disk that can be held up, for tests of an embedded engine."""

import asyncio
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from latchlog.engine.model.errors import Unavailable
from tests.definitions.loaded import loaded
from tests.waiting import until

DEFINITIONS = loaded("""
    events: {A: {}, B: {}, Keyed: {keyed: true}, Brief: {expire_after: 1h}}
    jobs: {Quick: {}, Other: {}}
    workflows:
      Flow: {jobs: {Other: {}}}
""").definitions


class SettableClock:
    """Changing `offset` sets the clock, and changing `skipped` lets time pass."""

    def __init__(self):
        self.offset = self.skipped = timedelta(0)

    def elapsed_s(self):
        return time.monotonic() + self.skipped.total_seconds()

    def now(self):
        return datetime.now(UTC) + self.offset + self.skipped


class Disk:
    """Stands before the real store. While it is held, commits wait; `failures` are raised by the next ones."""

    def __init__(self, engine):
        self.failures = []
        self.waiting = asyncio.Event()
        self._free = asyncio.Event()
        self._free.set()
        self._append, engine._node.runtime.log.append = engine._node.runtime.log.append, self._appended

    def hold(self):
        self._free.clear()
        self.waiting.clear()

    def release(self):
        self._free.set()

    def fail(self, times=1, *, stored=False, error=None):
        self.failures += [(error or Unavailable("the disk failed"), stored)] * times

    async def _appended(self, commit):
        self.waiting.set()
        await asyncio.wait_for(self._free.wait(), 60)  # A test that fails while holding it must still end.
        error, stored = self.failures.pop(0) if self.failures else (None, True)
        if stored:
            await self._append(commit)
        if error is not None:
            raise error


async def healthy(engine):
    await until(lambda: engine._node.runtime.is_writable)


async def a_few_turns():
    for _ in range(20):
        await asyncio.sleep(0)


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
