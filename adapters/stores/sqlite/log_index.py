"""The log's index, in a SQLite file that can be deleted whenever no engine is running.

An engine extends it when it has time to spare, before it answers from it, and as it stops. A reader with no engine
uses it as far as it goes. It is marked with the last commit that it covers. If the log lacks that commit, or the file
is damaged, the whole range is searched, and an engine makes the file again.
"""

import logging
import math
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio import to_thread

from latchlog.adapters.stores.sqlite.connections import Reader, remove_database
from latchlog.adapters.stores.sqlite.own_thread import OwnThread
from latchlog.engine.log.filtering import overlap
from latchlog.engine.log.index import ALWAYS, TERMS_VERSION, Period, Range, Stretch, Tally, joined, stretches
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
CREATE TABLE IF NOT EXISTS tallies (until INTEGER, actor TEXT, count INTEGER, PRIMARY KEY (until, actor)) WITHOUT ROWID;
"""
_MARK = "SELECT position, hash FROM mark WHERE rowid = ?"
_OVERLAPS = """
until > :after AND until <= coalesce((SELECT min(until) FROM stretches WHERE until >= :until), :until)
    AND latest >= :since AND earliest <= :before
"""
_LIES_WITHIN = "after >= :after AND until <= :until AND earliest >= :since AND latest < :before"
_FIND = f"SELECT after, until FROM terms JOIN stretches USING (until) WHERE term = :term AND {_OVERLAPS}"
# A row for each actor, with a sum, and one for each stretch that lies only partly within the bounds.
_TALLY = f"""
WITH found AS (SELECT *, {_LIES_WITHIN} AS is_within FROM tallies JOIN stretches USING (until) WHERE {_OVERLAPS})
SELECT NULL, NULL, actor, sum(count) FROM found WHERE is_within GROUP BY actor
UNION ALL
SELECT DISTINCT after, until, NULL, NULL FROM found WHERE NOT is_within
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
        rows, unindexed = await self._look_up(_FIND, [{"term": term} for term in terms], whole, period)
        return overlap(joined([*rows, unindexed]), [whole])

    async def tally(self, whole: Range, period: Period) -> Tally:
        rows, unindexed = await self._look_up(_TALLY, [{}], whole, period)
        partly_within = [(after, until) for after, until, actor, _ in rows if actor is None]
        return Tally(
            by_actor=Counter({actor: count for _, _, actor, count in rows if actor is not None}),
            uncounted=overlap(joined([*partly_within, unindexed]), [whole]),
        )

    async def _look_up(
        self, query: str, parameters: Sequence[Mapping[str, str]], whole: Range, period: Period
    ) -> tuple[list[Any], Range]:
        """The query's rows for each of the `parameters`, and the end of the range, of which they say nothing."""
        after, until = whole
        if until - after < WORTH_INDEXING:
            return [], whole
        async with self._lock:
            try:
                mark = await self._extend(until) if self._writable else await self._mark()
                if mark.position <= after:
                    return [], whole
                # An engine in another process may have extended the file since its mark was read.
                covered = (after, min(until, mark.position))
                rows = await to_thread.run_sync(self._query, query, parameters, covered, period)
            except _FAILURES as error:
                self._give_up(error)
                return [], whole
        return rows, (covered[1], until)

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
        tallies = []
        for (after, until), found, earliest, latest, interventions in unwritten:
            # Rounded outwards, since JSON may not carry a float exactly.
            times.append((until, after, earliest.timestamp() - 0.001, latest.timestamp() + 0.001))
            terms += [(term, until) for term in found]
            tallies += [(until, actor, count) for actor, count in interventions.items()]
        with closing(sqlite3.connect(self._path)) as file:
            file.executescript(_SCHEMA)
            with file:
                # A write whose caller was cancelled may have ended after the mark was read.
                for table in "stretches", "tallies":
                    file.execute(f"DELETE FROM {table} WHERE until > ?", [unwritten[0].positions[0]])
                _insert(file, "stretches", times)
                _insert(file, "terms", terms)
                _insert(file, "tallies", tallies)
                file.execute("INSERT OR REPLACE INTO mark VALUES (?, ?, ?)", (TERMS_VERSION, mark.position, mark.hash))

    def _query(self, query: str, parameters: Sequence[Mapping[str, str]], whole: Range, period: Period) -> list[Any]:
        bounds = {
            "after": whole[0],
            "until": whole[1],
            "since": period.since.timestamp() if period.since else -math.inf,
            "before": period.until.timestamp() if period.until else math.inf,
        }
        with closing(Reader(self._path)) as reader:
            return reader.run_blocking(
                lambda file: [row for each in parameters for row in file.execute(query, {**bounds, **each})]
            )

    def _give_up(self, error: Exception) -> None:
        logger.log(logging.WARNING if self._writable else logging.DEBUG, "Discarding %s: %s", self._path, error)
        if self._writable:
            with suppress(OSError):
                remove_database(self._path)


def _insert(file: sqlite3.Connection, table: str, rows: Sequence[tuple[object, ...]]) -> None:
    """One statement for all rows: a statement a row would fight the event loop for the interpreter lock at each."""
    if rows:
        columns = ", ".join(f"json_extract(value, '$[{i}]')" for i in range(len(rows[0])))
        statement = f"INSERT OR REPLACE INTO {table} SELECT {columns} FROM json_each(?)"
        file.execute(statement, [msgspec.json.encode(rows).decode()])
