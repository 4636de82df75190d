"""The history index and the snapshots, in a SQLite file that can be deleted whenever no engine is running.

Finished jobs and runs leave the state and come here, so that memory follows only what is live. A record passes
through three places: `_unsaved`, then `_saving` while a thread writes its batch, then the file. Every read merges
all three, the newer first, so a record is never missing and a reader never waits for a write.

Each write stores a mark: the commit that it had reached, and the layout of the state. If at start the log does not
have that commit, or the layout has changed, the file is discarded and made again from the log.

A snapshot is written in the same transaction as the records before it, so that a start from it misses none. With it
go `spans`: the events that were named since the last one, which lets a search for an event skip the other stretches.
"""

import asyncio
import logging
import sqlite3
import zlib
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio import to_thread

from latchlog.adapters.stores.sqlite.connections import Reader
from latchlog.engine.log.snapshots import decode_state, encode_state, layout
from latchlog.engine.model.commits import Head
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.model.records import Job, RecordQuery, Run
from latchlog.engine.model.statuses import Status
from latchlog.engine.ports import LogReader
from latchlog.projections.state import State

logger = logging.getLogger("latchlog")

RECORDS_PER_WRITE = 1_000
# SQLite refuses a value of a gigabyte.
SNAPSHOT_PART_BYTES = 2**26

# Losing the newest writes to a power cut is harmless, since they are folded from the log again.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS mark (one INTEGER PRIMARY KEY, position INTEGER, hash TEXT, layout TEXT);
CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, kind, definition, status, run, record TEXT);
CREATE INDEX IF NOT EXISTS records_by_definition ON records (definition, id);
CREATE INDEX IF NOT EXISTS records_in_trouble ON records (status, definition, id) WHERE status != 'FinishedOk';
CREATE INDEX IF NOT EXISTS records_by_run ON records (run, id) WHERE run IS NOT NULL;
CREATE INDEX IF NOT EXISTS runs ON records (id) WHERE kind = 'run';
CREATE TABLE IF NOT EXISTS snapshots (position INTEGER, part INTEGER, state BLOB, PRIMARY KEY (position, part));
CREATE TABLE IF NOT EXISTS spans (event TEXT, after INTEGER, until INTEGER, PRIMARY KEY (event, after)) WITHOUT ROWID;
"""

# One statement for all rows: a statement a row would fight the event loop for the interpreter lock at each.
_ADD_RECORDS = """
INSERT OR REPLACE INTO records
SELECT json_extract(value, '$.id'), json_extract(value, '$.kind'), json_extract(value, '$.definition'),
    json_extract(value, '$.status'), json_extract(value, '$.run'), value
FROM json_each(CAST(? AS TEXT))
"""
_ADD_SPANS = "INSERT OR REPLACE INTO spans SELECT value, ?, ? FROM json_each(CAST(? AS TEXT))"
_MARK = """
INSERT INTO mark VALUES (1, ?, ?, ?)
ON CONFLICT (one) DO UPDATE SET position = excluded.position, hash = excluded.hash WHERE excluded.position > position
"""
_LAST_SNAPSHOT = "SELECT coalesce(max(position), 0) FROM snapshots WHERE position <= ?"

_decode_record = msgspec.json.Decoder(Job | Run).decode
_LATEST = 2**63 - 1


class SqliteHistory:
    """The `History` port. Read-only, it keeps what is added in memory. A write that fails is tried again later."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self._path = path
        self._writable = writable
        self._unsaved: dict[int, Job | Run] = {}
        self._saving: dict[int, Job | Run] = {}
        self._write_task: asyncio.Task[None] | None = None
        self._write_at = RECORDS_PER_WRITE
        self._writer: sqlite3.Connection | None = None
        self._reader: Reader | None = None
        # The rules look jobs up without waiting, so they have a connection of their own.
        self._direct: Reader | None = None
        self._damaged = False

    async def check(self, log: LogReader) -> None:
        await self.close()
        self._unsaved.clear()
        if self._damaged:
            self._damaged = False
            return await self._discard()
        try:
            self._open()
            mark = await self._query("SELECT position, hash, layout FROM mark")
            page = await log.read(mark[0][0] - 1, 0) if mark else []
            if not mark or (page and (page[0].last, page[0].hash, layout()) == mark[0]):
                return
        except (sqlite3.Error, TypeError) as error:
            logger.log(logging.WARNING if self._writable else logging.DEBUG, "Discarding %s: %s", self._path, error)
        await self._discard()

    async def snapshot(self, position: int | None = None) -> State | None:
        query = f"SELECT state FROM snapshots WHERE position = ({_LAST_SNAPSHOT}) ORDER BY part"
        try:
            parts = await self._query(query, _LATEST if position is None else position)
            return decode_state(zlib.decompress(b"".join(part for (part,) in parts))) if parts else None
        except (sqlite3.Error, zlib.error, msgspec.DecodeError, TypeError):
            if position is None:
                await self._discard()
            return None

    def add(self, records: Mapping[int, Job | Run]) -> None:
        self._unsaved.update(records)

    async def save(self, head: Head, state: State | None = None) -> None:
        if self._writer is None or (state is None and len(self._unsaved) < self._write_at):
            return
        # Waiting here is what keeps memory bounded if the disk can't keep up.
        await self._wait_for_write()
        snapshot = None if state is None else encode_state(state)
        touched = {} if state is None else state.last_named()
        self._saving = self._unsaved
        self._unsaved = {}
        records = msgspec.json.encode(list(self._saving.values()))
        # The commit loop goes on meanwhile, and its cancellation must not cut the write short.
        self._write_task = asyncio.create_task(self._write(head, records, snapshot, touched))

    def job(self, id: int) -> Job | None:
        found = self._unsaved.get(id) or self._saving.get(id)
        if found is None:
            with self._noticing_damage():
                rows = self._look_up("SELECT record FROM records WHERE id = ?", [id])
                found = _decode_record(rows[0][0]) if rows else None
        return found if isinstance(found, Job) else None

    def newest(self, definition: str, statuses: Collection[Status]) -> Iterator[Job]:
        query = RecordQuery(definition=definition, statuses=tuple(statuses), limit=16, newest=True)
        while True:
            recent = self._saving | self._unsaved
            with self._noticing_damage():
                rows = self._look_up(*_select(query, recent))
                records = _merged(query, rows, recent)
            yield from (record for record in reversed(records) if isinstance(record, Job))
            if len(records) < query.limit:
                return
            query = msgspec.structs.replace(query, before=records[0].id, limit=min(4 * query.limit, 4096))

    async def records(self, query: RecordQuery) -> list[Job | Run]:
        recent = self._saving | self._unsaved
        sql, parameters = _select(query, recent)
        with self._noticing_damage():
            return _merged(query, await self._query(sql, *parameters), recent)

    async def spans(self, event: str) -> list[tuple[int, int | None]]:
        with self._noticing_damage():
            ((last,),) = await self._query(_LAST_SNAPSHOT, _LATEST) or [(0,)]
            spans = await self._query(
                "SELECT after, until FROM spans WHERE event = ? AND until <= ? ORDER BY 1", event, last
            )
        return [*spans, (last, None)]

    async def close(self) -> None:
        await self._wait_for_write()
        for connection in (self._reader, self._direct, self._writer):
            if connection is not None:
                connection.close()
        self._reader = self._direct = self._writer = None

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        """Turns a failed read into `Unavailable`. If a decision needed it, the rebuild that follows mends the file."""
        try:
            yield
        except (sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
            self._damaged = True
            raise Unavailable(f"{self._path} is damaged ({error}); stop the engine and delete it") from error

    def _open(self) -> None:
        if self._writable:
            self._writer = sqlite3.connect(self._path, check_same_thread=False)
            self._writer.executescript(_SCHEMA)
        if self._path.exists():
            self._reader, self._direct = Reader(self._path), Reader(self._path)

    async def _discard(self) -> None:
        await self.close()
        if self._writable:
            for suffix in ("-wal", "-shm", ""):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            try:
                self._open()
            except sqlite3.Error as error:
                raise Unavailable(f"{self._path} cannot be written: {error}") from error

    def _look_up(self, sql: str, parameters: list[object]) -> list[Any]:
        if self._direct is None:
            return []
        return self._direct.run_blocking(lambda connection: connection.execute(sql, parameters).fetchall())

    async def _query(self, sql: str, *parameters: object) -> list[Any]:
        if (reader := self._reader) is None:
            return []
        try:
            return await reader.run(lambda connection: connection.execute(sql, parameters).fetchall())
        finally:
            # What was read, and whatever the caller would read next, may now be incomplete.
            if reader is not self._reader:
                raise Unavailable("the engine is stopping, or rebuilding its state from the log; try again")

    async def _wait_for_write(self) -> None:
        if self._write_task is not None:
            await asyncio.shield(self._write_task)
            self._write_task = None

    async def _write(self, head: Head, records: bytes, snapshot: bytes | None, touched: dict[str, int]) -> None:
        def write(connection: sqlite3.Connection) -> None:
            with connection:
                connection.execute(_ADD_RECORDS, (records,))
                connection.execute(_MARK, (head.position, head.hash, layout()))
                if snapshot is not None:
                    _write_snapshot(connection, head.position, snapshot, touched)

        assert self._writer is not None
        try:
            await to_thread.run_sync(write, self._writer)
        except sqlite3.Error as error:
            logger.warning("%s could not be written: %s", self._path, error)
            self._unsaved = self._saving | self._unsaved
            self._write_at = len(self._unsaved) + RECORDS_PER_WRITE
        else:
            self._write_at = RECORDS_PER_WRITE
        self._saving = {}


@asynccontextmanager
async def open_history(path: Path, *, writable: bool) -> AsyncIterator[SqliteHistory]:
    history = SqliteHistory(path, writable=writable)
    try:
        yield history
    finally:
        with anyio.CancelScope(shield=True), suppress(sqlite3.Error):
            await history.close()


def marked_head(path: Path) -> Head | None:
    """The last commit that the index at `path` has seen, if that can be read."""
    with suppress(sqlite3.Error, msgspec.ValidationError), closing(Reader(path)) as reader:
        rows = reader.run_blocking(lambda connection: connection.execute("SELECT position, hash FROM mark").fetchall())
        return Head(*msgspec.convert(rows[0], tuple[int, str])) if rows else None
    return None


def _write_snapshot(connection: sqlite3.Connection, position: int, snapshot: bytes, touched: dict[str, int]) -> None:
    (previous,) = connection.execute(_LAST_SNAPSHOT, (_LATEST,)).fetchone()
    if position <= previous:
        return
    names = [name for name, last in touched.items() if last > previous]
    connection.execute(_ADD_SPANS, (previous, position, msgspec.json.encode(names)))
    packed = memoryview(zlib.compress(snapshot, 1))
    for start in range(0, len(packed), SNAPSHOT_PART_BYTES):
        part = packed[start : start + SNAPSHOT_PART_BYTES]
        connection.execute("INSERT INTO snapshots VALUES (?, ?, ?)", (position, start, part))


def _select(query: RecordQuery, recent: Collection[int]) -> tuple[str, list[object]]:
    """The SQL for a query. It leaves out rows that a `recent` record replaces, lest they use up the limit."""
    conditions = ["id > ?", "id < ?", "kind = 'run'" if query.kind == "run" else "kind = 'job'"]
    parameters: list[object] = [query.after, query.before]
    for column, value in (("definition", query.definition), ("run", query.run)):
        if value is not None:
            conditions.append(f"{column} = ?")
            parameters.append(value)
    if query.statuses:
        conditions.append(f"status IN ({', '.join('?' * len(query.statuses))})")
        parameters += map(str, query.statuses)
        if Status.FINISHED_OK not in query.statuses:
            conditions.append("status != 'FinishedOk'")  # Lets SQLite use the partial index.
    conditions.append("id NOT IN (SELECT value FROM json_each(?))")
    parameters += [msgspec.json.encode(list(recent)).decode(), query.limit]
    order = "DESC" if query.newest else "ASC"
    return f"SELECT record FROM records WHERE {' AND '.join(conditions)} ORDER BY id {order} LIMIT ?", parameters


def _merged(query: RecordQuery, rows: list[Any], recent: Mapping[int, Job | Run]) -> list[Job | Run]:
    return query.select([*(_decode_record(record) for (record,) in rows), *recent.values()])
