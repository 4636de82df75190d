"""Keeps a user's projection up to date with a log, through the reads that an engine, a client and an export share.

A projection is just another reader of the log: it holds a cursor, and is given its own copies of the entries. Its code
runs in a thread, so a slow fold does not hold up an engine in the same process. If that code raises, the state may be
half changed. It is then never shown or checkpointed, and the fault is raised to whoever reads the projection.

A cursor holds the hash of all history up to it. So the log refuses the checkpoint of another log, or of history that a
restore has taken back, and the projection is then folded again from the start.
"""

import asyncio
import inspect
import logging
import math
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

import anyio
from anyio import to_thread

from latchlog.adapters.user_projections.checkpoints import CheckpointFile
from latchlog.adapters.user_projections.projection import P, Projection, ProjectionFailed
from latchlog.engine.log.feed import Batch
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.summaries import Summary

T = TypeVar("T")
logger = logging.getLogger("latchlog")

CHECKPOINT_EVERY_S = 5.0
RETRY_AFTER_S = 1.0
# A fold that never returns must not keep the program, and an engine in it, from stopping.
LAST_BATCH_WITHIN_S = 10.0


class LogReads(Protocol):
    """The part of `Reads` that a projection uses."""

    def batches(
        self, cursor: str | None = None, *, follow: bool = True, types: Sequence[str] = ()
    ) -> AsyncGenerator[Batch, None]: ...

    def summary(self, *, limit: int, at: Moment | None) -> Awaitable[Summary]: ...


def _position_in(cursor: str | None) -> int:
    return 0 if cursor is None else int(cursor.rpartition(".")[2])


class _Fold(Generic[P]):
    """A state, and the cursor that it has reached."""

    def __init__(self, state: P, cursor: str | None = None) -> None:
        self.state = state
        self.cursor = cursor

    def take(self, batch: Batch, until: int | None = None) -> None:
        for entry in batch.entries:
            if until is not None and entry.position > until:
                return
            try:
                self.state.apply(entry)
            except BaseException as error:  # Even `sys.exit()` must end only the projection.
                place = f"the entry at position {entry.position} ({entry.type})"
                raise ProjectionFailed(f"{type(self.state).__name__} failed on {place}: {error!r}") from error
        self.cursor = batch.cursor


class LiveProjection(Generic[P]):
    """A projection that follows the log, as `keep_projected` gives it. `scope` is that of the reader's token."""

    def __init__(
        self, reads: LogReads, kind: type[P], checkpoint: str | os.PathLike[str] | None, scope: Sequence[str]
    ) -> None:
        _check(kind)
        self._reads = reads
        self._kind = kind
        self._checkpoint = None if checkpoint is None else CheckpointFile(Path(checkpoint).absolute(), kind, scope)
        self._fold = _Fold(kind())
        self._failure: ProjectionFailed | None = None
        self._saved_cursor: str | None = None
        self._saved_at_s = time.monotonic()
        self._lock = anyio.Lock()
        self._work: set[asyncio.Task[Any]] = set()
        # A limiter of its own leaves the shared threads to the engine.
        self._thread = anyio.CapacityLimiter(1)

    @property
    def position(self) -> int:
        """How far into the log it has come."""
        return _position_in(self._fold.cursor)

    async def read(self, *, at: Moment | None = None) -> P:
        """A copy of the state, with every entry that was acknowledged before the call, or as it was `at` a moment."""
        if at is not None:
            return await self._read_past(at)
        async with self._holding_state():
            await self._catch_up()
            return await self._in_thread(deepcopy, self._fold.state)

    async def read_once(self, at: Moment | None) -> P:
        """Reads without following: from the checkpoint, which is then brought up to date unless `at` is given."""
        await self._load()
        if at is not None:
            return await self._read_past(at)
        await self._catch_up()
        await self._in_thread(self._save)
        return self._fold.state

    @asynccontextmanager
    async def following(self) -> AsyncIterator[Self]:
        await self._load()
        # A task group would wrap the caller's own exceptions in a group.
        task = asyncio.create_task(self._follow(), name="latchlog projection")
        try:
            yield self
        finally:
            task.cancel()
            with anyio.move_on_after(LAST_BATCH_WITHIN_S, shield=True) as timeout:
                await asyncio.wait([task])
                async with self._holding_state():
                    timeout.deadline = math.inf
                    await self._in_thread(self._save)

    async def _read_past(self, at: Moment) -> P:
        until = (await self._reads.summary(limit=1, at=at)).position if isinstance(at, datetime) else at
        if not isinstance(until, int) or until < 0:
            raise Refused("not_found", f"there is no position {at!r:.40}")
        fold = _Fold(self._kind())
        async with self._holding_state():
            if self._failure is None and self.position <= until:
                fold = await self._in_thread(deepcopy, self._fold)
        try:
            return await self._fold_until(fold, until)
        except Refused as refusal:
            if not _is_other_history(refusal, fold.cursor):
                raise
        return await self._fold_until(_Fold(self._kind()), until)

    async def _fold_until(self, fold: _Fold[P], until: int) -> P:
        async with aclosing(self._batches(fold.cursor, follow=False)) as batches:
            async for batch in batches:
                await self._in_thread(fold.take, batch, until)
                if _position_in(batch.cursor) >= until:
                    return fold.state
        raise Refused("not_found", f"there is no position {until}; the log ends at {_position_in(fold.cursor)}")

    async def _load(self) -> None:
        if self._checkpoint is not None and (stored := await self._in_thread(self._checkpoint.load)) is not None:
            self._fold = _Fold(*stored)
            self._saved_cursor = self._fold.cursor

    async def _follow(self) -> None:
        last_trouble = None
        while self._failure is None:
            try:
                async with self._holding_state():
                    await self._catch_up()
                    cursor = self._fold.cursor
                async with aclosing(self._batches(cursor, follow=True)) as batches:
                    async for batch in batches:
                        async with self._holding_state():
                            # A `read` may have gone ahead of this stream.
                            await (self._take(batch) if self._fold.cursor == cursor else self._catch_up())
                        cursor = batch.cursor
            except Exception as error:
                # A log at rest cannot be followed, and an engine may be away. A `read` reports what lasts.
                if not isinstance(error, Unavailable) and str(error) != last_trouble:
                    last_trouble = str(error)
                    logger.error("%s is not being kept up to date: %s", self._kind.__name__, error)
                await anyio.sleep(RETRY_AFTER_S)

    async def _catch_up(self) -> None:
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        try:
            await self._take_to_the_end()
        except Refused as refusal:
            if not _is_other_history(refusal, self._fold.cursor):
                raise
            logger.warning("%s is rebuilt, since this is another log or a restored one", self._kind.__name__)
            self._fold = _Fold(self._kind())
            await self._take_to_the_end()

    async def _take_to_the_end(self) -> None:
        async with aclosing(self._batches(self._fold.cursor, follow=False)) as batches:
            async for batch in batches:
                await self._take(batch)

    async def _take(self, batch: Batch) -> None:
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        await self._in_thread(self._take_and_save, batch)

    def _take_and_save(self, batch: Batch) -> None:
        """It records its own failure, since its caller may have been cancelled meanwhile."""
        try:
            self._fold.take(batch)
            if time.monotonic() - self._saved_at_s >= CHECKPOINT_EVERY_S:
                self._save()
        except ProjectionFailed as failure:
            self._failure = failure
            raise

    def _save(self) -> None:
        cursor = self._fold.cursor
        if self._checkpoint and self._failure is None and cursor is not None and cursor != self._saved_cursor:
            self._checkpoint.save(self._fold.state, cursor)
            self._saved_cursor = cursor
        self._saved_at_s = time.monotonic()

    def _batches(self, cursor: str | None, *, follow: bool) -> AsyncGenerator[Batch, None]:
        types = self._kind.types
        return self._reads.batches(cursor, follow=follow, types=[types] if isinstance(types, str) else types)

    @asynccontextmanager
    async def _holding_state(self) -> AsyncIterator[None]:
        async with self._lock:
            # A cancelled caller leaves its work running, and the state is in flux until that has ended.
            if self._work:
                await asyncio.wait(self._work)
            yield

    async def _in_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        work = asyncio.create_task(
            to_thread.run_sync(function, *arguments, limiter=self._thread, abandon_on_cancel=True)
        )
        self._work.add(work)
        work.add_done_callback(self._work_ended)
        return await asyncio.shield(work)

    def _work_ended(self, work: asyncio.Task[Any]) -> None:
        self._work.discard(work)
        if not work.cancelled():
            work.exception()  # Its caller may be gone, and a failure is kept for the next.


def _is_other_history(refusal: Refused, cursor: str | None) -> bool:
    return cursor is not None and refusal.reason == "conflict"


def _check(kind: type[Projection]) -> None:
    if not (isinstance(kind, type) and issubclass(kind, Projection)):
        raise LatchlogError(f"give a class that derives from latchlog.Projection, not {kind!r:.80}")
    if inspect.iscoroutinefunction(kind.apply):
        raise ProjectionFailed(f"{kind.__name__}.apply must not be async: it only folds an entry into the fields")
    if fields := {"version", "types"} & set(kind.__struct_fields__):
        raise ProjectionFailed(f"{kind.__name__}.{min(fields)} must have no annotation: that makes it a field")
    try:
        kind()
    except TypeError as error:
        raise ProjectionFailed(f"every field of {kind.__name__} needs a default: {error}") from None
