"""The history index and the snapshots, in a SQLite file that can be deleted whenever no engine is running.

Finished jobs and runs leave the state and come here, so that memory follows only what is live. A record passes
through three places: `_unsaved`, then `_saving` while a thread writes its batch, then the file. Every read merges
all three, the newer first, so a record is never missing and a reader never waits for a write.

Each write stores a mark: the commit that it had reached, and the layout of the state. If at start the log does not
have that commit, or the layout has changed, the file is discarded and made again from the log.
Damage that is met later is mended in the background: a new file is made beside this one, and takes its place.

A snapshot is written in the same transaction as the records before it, so that a start from it misses none. With it
go `spans`: the events that were named since the last one, which lets a search for an event skip the other stretches.
"""

import asyncio
import logging
import sqlite3
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio
import msgspec

from latchlog.adapters.stores.sqlite.connections import WAL_BYTES, Reader, remove_database
from latchlog.adapters.stores.sqlite.history_queries import count_sql, select_sql
from latchlog.adapters.stores.sqlite.history_rows import EncodedRecords, encode_records
from latchlog.adapters.stores.sqlite.own_thread import OwnThread
from latchlog.adapters.stores.sqlite.snapshots import LAST_SNAPSHOT, LATEST, freeze, write_snapshot
from latchlog.engine.log.event_data import Payload, missing_payloads, put_back
from latchlog.engine.log.rebuild import Projector
from latchlog.engine.log.snapshots import decode_state, layout
from latchlog.engine.model.commits import Head
from latchlog.engine.model.errors import LatchlogError, Unavailable
from latchlog.engine.model.records import Job, RecordQuery, Run
from latchlog.engine.model.statuses import Status
from latchlog.engine.ports import LogReader
from latchlog.projections.state import State

T = TypeVar("T")
logger = logging.getLogger("latchlog")

RECORDS_PER_WRITE = 1_000
# While a snapshot is being taken, this many more may gather before the commit loop waits for it.
MOST_UNSAVED = 50_000

# Raise it when the tables change, so that a file made before is made again.
SCHEMA_VERSION = 1
# Losing the newest writes to a power cut is harmless, since they are folded from the log again.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = {WAL_BYTES};
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE IF NOT EXISTS mark (one INTEGER PRIMARY KEY, position INTEGER, hash TEXT, layout TEXT);
CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, kind, definition, status, run, date, record TEXT);
CREATE INDEX IF NOT EXISTS records_by_definition ON records (definition, id);
CREATE INDEX IF NOT EXISTS records_in_trouble ON records (status, definition, id) WHERE status != 'FinishedOk';
CREATE INDEX IF NOT EXISTS records_by_run ON records (run, id) WHERE run IS NOT NULL;
CREATE INDEX IF NOT EXISTS records_by_date ON records (date);
CREATE INDEX IF NOT EXISTS runs ON records (id) WHERE kind = 'run';
CREATE TABLE IF NOT EXISTS payloads (id INTEGER PRIMARY KEY, payload BLOB);
CREATE TABLE IF NOT EXISTS snapshots (position INTEGER, part INTEGER, state BLOB, PRIMARY KEY (position, part));
CREATE TABLE IF NOT EXISTS spans (event TEXT, after INTEGER, until INTEGER, PRIMARY KEY (event, after)) WITHOUT ROWID;
"""

_RECORDS = "SELECT record FROM records WHERE id IN (SELECT value FROM json_each(?))"
_PAYLOADS = "SELECT id, payload FROM payloads WHERE id IN (SELECT value FROM json_each(?))"
_MARK = """
INSERT INTO mark VALUES (1, ?, ?, ?)
ON CONFLICT (one) DO UPDATE SET position = excluded.position, hash = excluded.hash WHERE excluded.position > position
"""

_decode_record = msgspec.json.Decoder(Job | Run).decode
_decode_payload = msgspec.json.Decoder(Payload).decode
_SIGNS_OF_DAMAGE = (sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError, TypeError)


class SqliteHistory:
    """The `History` port. Read-only, it keeps what is added in memory. A write that fails is tried again later."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self._path = path
        self._writable = writable
        self._unsaved: dict[int, Job | Run] = {}
        self._saving: dict[int, Job | Run] = {}
        self._write_task: asyncio.Task[None] | None = None
        self._write_at = RECORDS_PER_WRITE
        self._is_taking_snapshot = False
        self._writer: sqlite3.Connection | None = None
        self._writer_thread = OwnThread()
        self._reader: Reader | None = None
        # The rules look jobs up without waiting, so they have a connection of their own.
        self._direct: Reader | None = None
        self._damaged = False
        # With no file open, an empty answer would pass for the truth.
        self._is_half_replaced = False
        self._log: LogReader | None = None
        self._mending: asyncio.Task[None] | None = None

    async def check(self, log: LogReader) -> None:
        await self.close()
        self._log = log
        self._unsaved.clear()
        if self._damaged:
            self._damaged = self._is_half_replaced = False
            return await self._discard()
        try:
            if self._path.exists() and _schema_version(self._path) != SCHEMA_VERSION:
                return await self._discard()
            self._open()
            mark = await self._query("SELECT position, hash, layout FROM mark")
            page = await log.read(mark[0][0] - 1, 0) if mark else []
            if not mark or (page and (page[0].last, page[0].hash, layout()) == mark[0]):
                return
        except (sqlite3.Error, TypeError) as error:
            logger.log(logging.WARNING if self._writable else logging.DEBUG, "Discarding %s: %s", self._path, error)
        await self._discard()

    async def snapshot(self, position: int | None = None) -> State | None:
        query = f"SELECT state FROM snapshots WHERE position = ({LAST_SNAPSHOT}) ORDER BY part"
        try:
            parts = await self._query(query, LATEST if position is None else position)
            return decode_state(zlib.decompress(b"".join(part for (part,) in parts))) if parts else None
        except (*_SIGNS_OF_DAMAGE, zlib.error) as error:
            if position is None:
                await self._discard()
            elif self._writable:
                self._begin_mending(error)
            return None

    def add(self, records: Mapping[int, Job | Run]) -> None:
        self._unsaved.update(records)

    async def save(self, head: Head, state: State | None = None) -> None:
        if self._writer is None or (state is None and len(self._unsaved) < self._write_at):
            return
        if state is None and self._is_taking_snapshot and len(self._unsaved) < MOST_UNSAVED:
            return
        # Waiting here is what keeps memory bounded if the disk can't keep up.
        await self._wait_for_write()
        if self._mending is not None:
            return
        self._is_taking_snapshot = state is not None
        snapshot = None if state is None else freeze(state)
        touched = {} if state is None else state.last_named()
        self._saving = self._unsaved
        self._unsaved = {}
        records = encode_records(self._saving.values())
        # The commit loop goes on meanwhile, and its cancellation must not cut the write short.
        self._write_task = asyncio.create_task(self._write(head, records, snapshot, touched))

    def job(self, id: int) -> Job | None:
        found = self._record(id)
        return found if isinstance(found, Job) else None

    def jobs(self, ids: Collection[int]) -> dict[int, Job]:
        found = {id: record for id in ids if (record := self._unsaved.get(id) or self._saving.get(id))}
        with self._noticing_damage():
            rows = self._look_up(_RECORDS, [msgspec.json.encode([id for id in ids if id not in found]).decode()])
            found |= {record.id: record for record in self._records_in(rows)}
        return {id: record for id, record in found.items() if isinstance(record, Job)}

    def run(self, id: int) -> Run | None:
        found = self._record(id)
        return found if isinstance(found, Run) else None

    def _record(self, id: int) -> Job | Run | None:
        found = self._unsaved.get(id) or self._saving.get(id)
        if found is None:
            with self._noticing_damage():
                rows = self._look_up("SELECT record FROM records WHERE id = ?", [id])
                found = self._records_in(rows)[0] if rows else None
        return found

    def newest(self, definition: str, statuses: Collection[Status]) -> Iterator[Job]:
        query = RecordQuery(definition=definition, statuses=tuple(statuses), limit=16, newest=True)
        while True:
            recent = self._saving | self._unsaved
            with self._noticing_damage():
                rows = self._look_up(*select_sql(query, recent))
                records = query.select([*self._records_in(rows), *recent.values()])
            yield from (record for record in reversed(records) if isinstance(record, Job))
            if len(records) < query.limit:
                return
            query = msgspec.structs.replace(query, before=records[0].id, limit=min(4 * query.limit, 4096))

    async def records(self, query: RecordQuery) -> list[Job | Run]:
        async def read() -> list[Job | Run]:
            recent = self._recent_for(query)
            sql, parameters = select_sql(query, recent)
            # They are decoded in the reader's thread too, or a long list would keep the engine from answering.
            stored = await self._query(sql, *parameters, read_row=_record_in)
            return query.select([*self._with_payloads(stored), *recent.values()])

        return await self._read_or_mend(read)

    def _recent_for(self, query: RecordQuery) -> dict[int, Job | Run]:
        """The records that the file may lack. A reader with no usable file has all history here."""
        ids = range(query.after + 1, query.before)
        if len(ids) <= len(self._unsaved):
            return {id: found for id in ids if (found := self._unsaved.get(id) or self._saving.get(id))}
        recent = self._saving | self._unsaved
        if query.definition is None:
            return recent
        return {id: record for id, record in recent.items() if record.definition == query.definition}

    async def count(self, query: RecordQuery, *, without: Collection[int]) -> Counter[str]:
        async def read() -> Counter[str]:
            recent = self._saving | self._unsaved
            sql, parameters = count_sql(query, [*recent, *without])
            counts = query.count(record for id, record in recent.items() if id not in without)
            return counts + Counter(dict(await self._query(sql, *parameters)))

        return await self._read_or_mend(read)

    async def spans(self, event: str) -> list[tuple[int, int | None]]:
        async def read() -> list[tuple[int, int | None]]:
            ((last,),) = await self._query(LAST_SNAPSHOT, LATEST) or [(0,)]
            query = "SELECT after, until FROM spans WHERE event = ? AND until <= ? ORDER BY 1"
            return [*await self._query(query, event, last), (last, None)]

        return await self._read_or_mend(read)

    async def close(self) -> None:
        if self._mending is not None:
            self._mending.cancel()
            await asyncio.wait([self._mending])
            self._mending = None
        await self._wait_for_write()
        self._writer_thread.stop()
        self._disconnect()

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        """Turns a failed read into `Unavailable`. If a decision needed it, the rebuild that follows mends the file."""
        try:
            yield
        except _SIGNS_OF_DAMAGE as error:
            self._damaged = True
            raise Unavailable(f"{self._path} is damaged ({error}), and is being made again; try again") from error

    async def _read_or_mend(self, read: Callable[[], Awaitable[T]]) -> T:
        try:
            return await read()
        except _SIGNS_OF_DAMAGE as error:
            self._begin_mending(error)
        if self._mending is not None:
            await asyncio.wait([self._mending])
        with self._noticing_damage():
            return await read()

    def _begin_mending(self, damage: Exception) -> None:
        self._damaged = True
        if self._mending is None and self._log is not None:
            logger.warning("%s is damaged (%s); working it out from the log again", self._path, damage)
            self._mending = asyncio.create_task(self._mend(self._log))

    async def _mend(self, log: LogReader) -> None:
        """Makes the index again while the engine goes on. What is added meanwhile stays in `_unsaved`."""
        draft = SqliteHistory(Path(f"{self._path}.new"), writable=self._writable)
        try:
            await self._wait_for_write()
            try:
                await draft._discard()
                projector = Projector(State(), Head(), draft)
                await projector.catch_up(log, until=(await log.head()).position)
                await draft.save(projector.head, projector.state)
            finally:
                await draft.close()
            self._disconnect()
            if self._writable:
                self._is_half_replaced = True
                remove_database(self._path)
                draft._path.replace(self._path)
                self._open()
                self._is_half_replaced = False
            self._unsaved = draft._unsaved | self._unsaved
            self._damaged = False
        except (LatchlogError, OSError, sqlite3.Error) as error:
            logger.error("%s could not be made again: %s", self._path, error)
            self._write_at = len(self._unsaved) + MOST_UNSAVED
        finally:
            self._mending = None
            if self._writable:
                remove_database(draft._path)

    def _disconnect(self) -> None:
        for connection in (self._reader, self._direct, self._writer):
            if connection is not None:
                connection.close()
        self._reader = self._direct = self._writer = None

    def _open(self) -> None:
        if self._writable:
            self._writer = sqlite3.connect(self._path, check_same_thread=False)
            self._writer.executescript(_SCHEMA)
        if self._path.exists():
            self._reader, self._direct = Reader(self._path), Reader(self._path)

    async def _discard(self) -> None:
        await self.close()
        if self._writable:
            remove_database(self._path)
            try:
                self._open()
            except sqlite3.Error as error:
                raise Unavailable(f"{self._path} cannot be written: {error}") from error

    def _records_in(self, rows: list[Any]) -> list[Job | Run]:
        return self._with_payloads([_record_in(row) for row in rows])

    def _with_payloads(self, records: list[Job | Run]) -> list[Job | Run]:
        if ids := missing_payloads(records):
            found = self._look_up(_PAYLOADS, [msgspec.json.encode(ids).decode()])
            if len(found) < len(ids):
                raise sqlite3.DatabaseError("the data of an event is missing")
            put_back(records, {id: _decode_payload(payload) for id, payload in found})
        return records

    def _require_file(self) -> None:
        if self._is_half_replaced:
            raise sqlite3.DatabaseError("its replacement could not be opened")

    def _look_up(self, sql: str, parameters: list[object]) -> list[Any]:
        self._require_file()
        if self._direct is None:
            return []
        return self._direct.run_blocking(lambda connection: connection.execute(sql, parameters).fetchall())

    async def _query(self, sql: str, *parameters: object, read_row: Callable[[Any], object] = tuple) -> list[Any]:
        self._require_file()
        if (reader := self._reader) is None:
            return []
        try:
            return await reader.run(lambda file: [read_row(row) for row in file.execute(sql, parameters).fetchall()])
        finally:
            # What was read, and whatever the caller would read next, may now be incomplete.
            if reader is not self._reader:
                raise Unavailable("the engine is stopping, or rebuilding its state from the log; try again")

    async def _wait_for_write(self) -> None:
        if self._write_task is not None:
            await asyncio.shield(self._write_task)

    async def _write(
        self,
        head: Head,
        records: EncodedRecords,
        snapshot: Callable[[], bytes] | None,
        touched: dict[str, int],
    ) -> None:
        def write(connection: sqlite3.Connection) -> None:
            packed = None if snapshot is None else snapshot()
            with connection:
                records.write(connection)
                connection.execute(_MARK, (head.position, head.hash, layout()))
                if packed is not None:
                    write_snapshot(connection, head.position, packed, touched)

        assert self._writer is not None
        try:
            await self._writer_thread.run(partial(write, self._writer))
        except (sqlite3.Error, ChildProcessError) as error:
            logger.warning("%s could not be written: %s", self._path, error)
            if type(error) is sqlite3.DatabaseError:  # Its subclasses are for a full disk, a lock and the like.
                self._begin_mending(error)
            self._unsaved = self._saving | self._unsaved
            self._write_at = len(self._unsaved) + RECORDS_PER_WRITE
        else:
            self._write_at = RECORDS_PER_WRITE
        self._saving = {}
        self._is_taking_snapshot = False


def _schema_version(path: Path) -> int:
    with closing(Reader(path)) as reader:
        return int(reader.run_blocking(lambda connection: connection.execute("PRAGMA user_version").fetchone()[0]))


def _record_in(row: tuple[str]) -> Job | Run:
    record: Job | Run = _decode_record(row[0])
    return record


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
