"""The high-water mark that a home saves, so that it notices when the log is gone or is an older copy.

An engine that took either for the whole truth would run again what has already run.
"""

import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import anyio
import msgspec
from anyio import to_thread

from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.sqlite.history import marked_head
from latchlog.adapters.stores.sqlite.log import holds_nothing, open_reader
from latchlog.adapters.system.durable_files import write_atomically
from latchlog.engine.cluster.high_water_mark import HighWaterMark, LogMissing
from latchlog.engine.cluster.leadership import running
from latchlog.engine.runtime.host import Runtime

SYNC_EVERY_S = 1.0

_encode = msgspec.json.Encoder().encode
logger = logging.getLogger("latchlog")


async def require_log(home: Home, url: str | None) -> HighWaterMark | None:
    """Refuses a home that has lost its log, before anything is written. Returns how far it has seen the log go."""
    mark = _last_mark(home)
    is_own_log = url is None or not home.store.exists()
    if is_own_log and holds_nothing(home.log):
        # An engine makes the spool only once it has opened its log.
        if url is None and (mark is not None or home.spool.exists()):
            raise LogMissing(f"{home.log} is {'empty' if home.log.exists() else 'missing'}")
        is_own_log = False
    if mark is not None and is_own_log:
        async with open_reader(home.log) as log:
            await mark.require_same_log(log, str(home.log))
    elif mark is not None and url is not None:
        await _require_in_postgres(url, mark)
    return mark


@asynccontextmanager
async def saving_marks(home: Home, runtime: Runtime, current: Callable[[], HighWaterMark]) -> AsyncIterator[None]:
    """Keeps the `current` mark in the home.

    A leader notes each commit before it acts on it, so no kill leaves the mark behind. Syncing it as often would
    double the cost of a commit, so a power cut can."""
    await save_mark(home, first := current())
    with closing(_MarkFile(home.seen)) as file:

        async def keep_syncing(synced: HighWaterMark) -> None:
            while True:
                await anyio.sleep(SYNC_EVERY_S)
                if (mark := current()) != synced:
                    file.write(synced := mark)
                    await to_thread.run_sync(file.sync)

        runtime.on_durable = lambda head: file.write(HighWaterMark.of(runtime.state, head))
        try:
            async with running(keep_syncing, first):
                yield
        finally:
            runtime.on_durable = None
            await save_mark(home, current())


class _MarkFile:
    """Overwrites the mark in place, which takes one system call and no new room on the disk."""

    def __init__(self, path: Path) -> None:
        self._descriptor: int | None = None
        self._size = 0
        with suppress(OSError):  # `save_mark` has said why.
            self._descriptor = os.open(path, os.O_WRONLY)
            self._size = os.fstat(self._descriptor).st_size

    def write(self, mark: HighWaterMark) -> None:
        if self._descriptor is None:
            return
        padded = _encode(mark).ljust(self._size)
        self._size = len(padded)
        # `suppress` would cost as much as the write.
        try:  # noqa: SIM105
            os.pwrite(self._descriptor, padded, 0)
        except OSError:
            pass

    def sync(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.fsync(self._descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)


async def save_mark(home: Home, mark: HighWaterMark) -> None:
    try:
        await to_thread.run_sync(lambda: write_atomically(home.seen, _encode(mark), replace=True))
    except OSError as error:
        logger.warning("%s cannot be written: %s", home.seen, error.strerror)


def _last_mark(home: Home) -> HighWaterMark | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        mark = msgspec.json.decode(home.seen.read_bytes(), type=HighWaterMark)
        return mark if mark.head.position else None
    # A home that has no mark of its own may still have the history index's.
    head = marked_head(home.history)
    return None if head is None else HighWaterMark(head, ())


async def _require_in_postgres(url: str, mark: HighWaterMark) -> None:
    from latchlog.adapters.stores.postgres.connections import Address
    from latchlog.adapters.stores.postgres.log import PostgresReader

    log = PostgresReader(Address(url))
    try:
        if not await log.link.fetch("SELECT WHERE to_regclass('commits') IS NOT NULL"):
            raise LogMissing(f"{log.address} is empty")
        await mark.require_same_log(log, str(log.address))
    finally:
        log.close()
