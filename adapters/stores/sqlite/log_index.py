"""The log's index, in a SQLite file that can be deleted whenever no engine is running.

An engine extends it when it has time to spare, before it answers from it, and as it stops. A reader with no engine
uses it as far as it goes. It is marked with the last commit that it covers. If the log lacks that commit, or the file
is damaged, the whole range is searched, and an engine makes the file again.
"""

import logging
import math
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import anyio
import msgspec
from anyio import to_thread

from latchlog.adapters.stores.sqlite.connections import Reader, remove_database
from latchlog.adapters.stores.sqlite.own_thread import OwnThread
from latchlog.engine.log.index import ALWAYS, TERMS_VERSION, Period, Range, Stretch, joined, stretches
from latchlog.engine.log.reading import includes
from latchlog.engine.log.rebuild import pages
from latchlog.engine.model.commits import Head
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.ports import LogReader

logger = logging.getLogger("latchlog")

# Fewer entries than this are searched as quickly as they are looked up.
WORTH_INDEXING = 2_000
LOOK_EVERY_S = 10
# A log that grows by more between two looks is busy, and is left until it is calmer or someone asks.
BUSY_ENTRIES = 100_000
COMMITS_BYTES_PER_WRITE = 2**23
LONGEST_AT_STOP_S = 1

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS mark (version INTEGER PRIMARY KEY, position INTEGER, hash TEXT);
CREATE TABLE IF NOT EXISTS stretches (until INTEGER PRIMARY KEY, after INTEGER, earliest REAL, latest REAL);
CREATE TABLE IF NOT EXISTS terms (term TEXT, until INTEGER, PRIMARY KEY (term, until)) WITHOUT ROWID;
"""
# One statement for all rows: a statement a row would fight the event loop for the interpreter lock at each.
_ADD_STRETCHES = f"""
INSERT OR REPLACE INTO stretches
SELECT {", ".join(f"json_extract(value, '$[{i}]')" for i in range(4))} FROM json_each(?)
"""
_ADD_TERMS = """
INSERT OR REPLACE INTO terms SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)
"""
_MARK = "SELECT position, hash FROM mark WHERE rowid = ?"
_FIND = """
SELECT after, until FROM terms JOIN stretches USING (until)
WHERE term = :term AND terms.until > :after AND latest >= :since AND earliest <= :before
    AND terms.until <= coalesce((SELECT min(until) FROM stretches WHERE until >= :until), :until)
"""
_FAILURES = (sqlite3.Error, OSError, TypeError, msgspec.ValidationError)


class SqliteLogIndex:
    """The `LogIndex` of a home. It holds no connection between calls, so it needs no closing."""

    def __init__(self, path: Path, log: LogReader, *, writable: bool) -> None:
        self._path = path
        self._log = log
        self._writable = writable
        self._lock = anyio.Lock()
        self._writer_thread = OwnThread()

    async def ranges(self, terms: Collection[str], whole: Range, period: Period = ALWAYS) -> list[Range]:
        after, until = whole
        if until - after < WORTH_INDEXING:
            return [whole]
        async with self._lock:
            try:
                mark = await self._extend(until) if self._writable else await self._mark()
                found = await to_thread.run_sync(self._find, terms, whole, period) if mark.position > after else []
            except _FAILURES as error:
                self._give_up(error)
                return [whole]
        return joined((max(low, after), min(high, until)) for low, high in [*found, (mark.position, until)])

    async def keep_up(self) -> None:
        """Extends the index whenever the log is calm, and once more when it is cancelled."""
        seen = indexed = 0
        try:
            while True:
                await anyio.sleep(LOOK_EVERY_S)
                with suppress(LatchlogError):
                    before, seen = seen, (await self._log.head()).position
                    if seen - before < BUSY_ENTRIES and abs(seen - indexed) >= WORTH_INDEXING:
                        left = await self.ranges((), (0, seen))
                        # If all is left, it failed, and is tried again only when the log has grown.
                        indexed = left[0][0] if left and left != [(0, seen)] else seen
        finally:
            # Those who read with no engine can't extend it, and would search all that it lacks, every time.
            with anyio.move_on_after(LONGEST_AT_STOP_S, shield=True), suppress(LatchlogError):
                await self.ranges((), (0, (await self._log.head()).position))
            self._writer_thread.stop()

    async def _mark(self) -> Head:
        """The last commit that is covered, provided that it is this log's."""

        def read() -> Head:
            with closing(Reader(self._path)) as reader:
                row = reader.run_blocking(lambda file: file.execute(_MARK, [TERMS_VERSION]).fetchone())
            return Head(*msgspec.convert(row, tuple[int, str])) if row else Head()

        mark = await to_thread.run_sync(read) if self._path.exists() else Head()
        return mark if await includes(self._log, mark) else Head()

    async def _extend(self, until: int) -> Head:
        mark = await self._mark()
        if until - mark.position < WORTH_INDEXING:
            return mark
        if not mark.position:
            remove_database(self._path)
        unwritten: list[Stretch] = []
        size = 0
        async for page in pages(self._log, mark.position):
            # Only a page's terms are kept until the write, since the allocator would keep as much as was ever held.
            unwritten += await self._writer_thread.run(partial(list, stretches(page)))
            size += sum(len(commit.data) for commit in page)
            if size >= COMMITS_BYTES_PER_WRITE or page[-1].last >= until:
                mark = page[-1].head
                await self._writer_thread.run(partial(self._add, unwritten, mark))
                unwritten, size = [], 0
            if mark.position >= until:
                break
        return mark

    def _add(self, unwritten: list[Stretch], mark: Head) -> None:
        times = []
        terms = []
        for (after, until), found, earliest, latest in unwritten:
            # Rounded outwards, since JSON may not carry a float exactly.
            times.append((until, after, earliest.timestamp() - 0.001, latest.timestamp() + 0.001))
            terms += [(term, until) for term in found]
        with closing(sqlite3.connect(self._path)) as file:
            file.executescript(_SCHEMA)
            with file:
                file.execute(_ADD_STRETCHES, (msgspec.json.encode(times).decode(),))
                file.execute(_ADD_TERMS, (msgspec.json.encode(terms).decode(),))
                file.execute("INSERT OR REPLACE INTO mark VALUES (?, ?, ?)", (TERMS_VERSION, mark.position, mark.hash))

    def _find(self, terms: Collection[str], whole: Range, period: Period) -> list[Range]:
        bounds = {
            "after": whole[0],
            "until": whole[1],
            "since": period.since.timestamp() if period.since else -math.inf,
            "before": period.until.timestamp() if period.until else math.inf,
        }
        with closing(Reader(self._path)) as reader:
            return reader.run_blocking(
                lambda file: [row for term in terms for row in file.execute(_FIND, bounds | {"term": term})]
            )

    def _give_up(self, error: Exception) -> None:
        logger.log(logging.WARNING if self._writable else logging.DEBUG, "Discarding %s: %s", self._path, error)
        if self._writable:
            with suppress(OSError):
                remove_database(self._path)
