"""The log in SQLite: one row per commit."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

import aiosqlite
import anyio
import msgspec

from latchlog.adapters.stores.archives import FOLDER, Block, read_archived
from latchlog.adapters.stores.sqlite.connections import WAL_BYTES, Reader
from latchlog.engine.model.commits import PAGE_BYTES, Commit, Head
from latchlog.engine.model.entries import FORMAT_VERSION
from latchlog.engine.model.errors import LatchlogError, Unavailable

APPLICATION_ID = int.from_bytes(b"LTCH")
# SQLite goes on writing to a file that was deleted. Looking at every commit would slow a lone caller.
LOOK_FOR_FILES_EVERY_S = 0.02
# SQLite checkpoints inside a commit, whose callers then wait for it. A small checkpoint just after one runs while the
# engine prepares the next. Each costs extra flushes, so that pays only on a disk whose commits are quick.
CHECKPOINT_EVERY_BYTES = 2**19
QUICK_COMMIT_S = 0.001
# A large commit takes longer on any disk, which says nothing about what a flush costs.
QUICK_BYTES_PER_S = 200_000_000

_DURABLE = f"""
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA busy_timeout = 2000;
PRAGMA journal_size_limit = {WAL_BYTES};
"""

_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE commits (last INTEGER PRIMARY KEY, first INTEGER NOT NULL, hash TEXT NOT NULL, entries TEXT NOT NULL);
CREATE TRIGGER commits_follow_on BEFORE INSERT ON commits
    WHEN new.last < new.first OR new.first != (SELECT coalesce(max(last), new.first - 1) + 1 FROM commits)
    BEGIN SELECT raise(ABORT, 'a commit must follow the last one'); END;
CREATE TRIGGER commits_never_change BEFORE UPDATE ON commits
    BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
CREATE TRIGGER commits_never_go BEFORE DELETE ON commits
    WHEN old.last > (SELECT coalesce(max(last), 0) FROM archived) OR old.last = (SELECT max(last) FROM commits)
    BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
CREATE TABLE archived (last INTEGER PRIMARY KEY, first INTEGER, hash TEXT, file TEXT, start INTEGER, size INTEGER);
CREATE TRIGGER archived_never_changes BEFORE UPDATE ON archived
    BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
CREATE TRIGGER archived_never_goes BEFORE DELETE ON archived
    BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
CREATE VIEW entries AS
    SELECT commits.first + line.key AS position,
        json_extract(line.value, '$.time') AS time,
        json_extract(line.value, '$.type') AS type,
        json_extract(line.value, '$.actor') AS actor,
        json_extract(line.value, '$.cause') AS cause,
        line.value AS entry
    FROM commits, json_each('[' || replace(rtrim(commits.entries, char(10)), char(10), ',') || ']') AS line;
COMMIT;
"""

_APPEND = "INSERT INTO commits VALUES (?, ?, ?, CAST(? AS TEXT))"
_HEAD = "SELECT last, hash FROM commits ORDER BY last DESC LIMIT 1"
_READ = "SELECT first, last, hash, CAST(entries AS BLOB) FROM commits WHERE last > ? ORDER BY last"
_BLOCKS = "SELECT * FROM archived WHERE last > ? ORDER BY last"
_ADD_BLOCKS = f"""
INSERT INTO archived SELECT {", ".join(f"json_extract(value, '$[{i}]')" for i in range(6))} FROM json_each(?)
"""


class SqliteReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.archives = path.parent / FOLDER
        with _failing_as_unavailable(path):
            self._reader = Reader(path)

    async def head(self) -> Head:
        with _failing_as_unavailable(self.path):
            return Head(*await self._reader.run(lambda connection: connection.execute(_HEAD).fetchone() or ()))

    async def read(self, after: int, most_bytes: int = PAGE_BYTES) -> list[Commit]:
        def page(connection: sqlite3.Connection) -> list[Commit]:
            commits, size = [], 0
            with closing(connection.execute(_READ, (after,))) as rows:
                for row in rows:
                    commits.append(Commit(*row))
                    if (size := size + len(row[3])) >= most_bytes:
                        break
            if commits and commits[0].first > (start := max(after, 0)) + 1:
                with closing(connection.execute(_BLOCKS, (start,))) as rows:
                    block = rows.fetchone()
                if block is not None:
                    return read_archived(self.archives, Block(*block), after, most_bytes)
            return commits

        with _failing_as_unavailable(self.path):
            return await self._reader.run(page)

    async def blocks(self) -> list[Block]:
        """Where the archived commits are, oldest first."""
        with _failing_as_unavailable(self.path):
            return await self._reader.run(lambda connection: [Block(*row) for row in connection.execute(_BLOCKS, (0,))])

    async def first_kept(self) -> int:
        """The first position that is still in this file."""
        query = "SELECT first FROM commits ORDER BY last LIMIT 1"
        with _failing_as_unavailable(self.path):
            return int(await self._reader.run(lambda connection: (connection.execute(query).fetchone() or (1,))[0]))

    async def check_format(self) -> None:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        with _failing_as_unavailable(self.path):
            application, version, tables = await self._reader.run(lambda reader: reader.execute(query).fetchone())
        if not tables:
            raise _empty(self.path)
        if application != APPLICATION_ID:
            raise LatchlogError(f"{self.path} is not a Latchlog log")
        if version > FORMAT_VERSION:
            raise LatchlogError(f"{self.path} has format {version}, which needs a newer Latchlog")

    def close(self) -> None:
        self._reader.close()


class SqliteStore(SqliteReader):
    def __init__(self, path: Path, writer: aiosqlite.Connection) -> None:
        super().__init__(path)
        self._writer = writer
        self._inodes = _inodes(path)
        self._look_at_s = 0.0
        self._bytes_since_checkpoint = 0
        self._last_commit_s = 0.0
        self._checkpointing: asyncio.Task[None] | None = None

    async def append(self, commit: Commit) -> None:
        if (now_s := time.monotonic()) > self._look_at_s:
            if _inodes(self.path) != self._inodes:
                raise Unavailable(f"the log {self.path} or its -wal file is gone; put it back, or restart the engine")
            self._look_at_s = now_s + LOOK_FOR_FILES_EVERY_S
        self._bytes_since_checkpoint += len(commit.data)
        if self._bytes_since_checkpoint >= CHECKPOINT_EVERY_BYTES and self._last_commit_s < QUICK_COMMIT_S:
            self._bytes_since_checkpoint = 0
            # The task starts once the insert is queued, so the writer's thread goes straight from one to the other.
            self._checkpointing = asyncio.create_task(self._checkpoint())
        try:
            await self._writer.execute_fetchall(_APPEND, (commit.last, commit.first, commit.hash, commit.data))
        except sqlite3.Error as error:
            raise Unavailable(f"the log {self.path} cannot be written: {error}") from error
        self._last_commit_s = max(0, time.monotonic() - now_s - len(commit.data) / QUICK_BYTES_PER_S)

    async def _checkpoint(self) -> None:
        """Moves commits from the write-ahead log to the file. If it fails, they are as safe where they are."""
        with suppress(sqlite3.Error):
            # A script lets go of the interpreter lock once. A statement does so several times before it begins, and
            # would not get the lock back until the engine had decided its next commit.
            await self._writer.executescript("PRAGMA wal_checkpoint")

    async def append_all(self, commits: list[Commit]) -> None:
        """Appends a page of a copy, with one fsync. Nothing else may be writing."""
        with _failing_as_unavailable(self.path):
            await self._writer.execute("BEGIN")
            await self._writer.executemany(_APPEND, [(each.last, each.first, each.hash, each.data) for each in commits])
            await self._writer.commit()

    # Each of these is one statement, so an append on the same connection can never land inside its transaction.

    async def add_blocks(self, blocks: list[Block]) -> None:
        with _failing_as_unavailable(self.path):
            await self._writer.execute_fetchall(_ADD_BLOCKS, (msgspec.json.encode(blocks).decode(),))

    async def drop_archived(self, until: int) -> None:
        with _failing_as_unavailable(self.path):
            await self._writer.execute_fetchall("DELETE FROM commits WHERE last <= ?", (until,))


@asynccontextmanager
async def open_store(path: Path) -> AsyncIterator[SqliteStore]:
    """Opens the log for writing, creating it if need be. The caller holds the home's lock."""
    with _failing_as_unavailable(path):
        writer = await aiosqlite.connect(path, isolation_level=None)
    try:
        with _failing_as_unavailable(path):
            if await writer.execute_fetchall("SELECT 1 FROM sqlite_master"):
                with closing(SqliteReader(path)) as reader:
                    await reader.check_format()
                # A killed engine's last commit can be read though it never reached the disk. This syncs it.
                await writer.executescript(f"{_DURABLE} {_HEAD}; PRAGMA wal_checkpoint;")
            else:
                await writer.executescript(_DURABLE + _SCHEMA)
        with closing(SqliteStore(path, writer)) as store:
            yield store
    finally:
        with anyio.CancelScope(shield=True):
            await writer.close()


@asynccontextmanager
async def open_reader(path: Path) -> AsyncIterator[SqliteReader]:
    if not path.exists():
        raise LatchlogError(f"there is no log at {path}; give the home with --home, or start one with `latchlog serve`")
    if holds_nothing(path):
        raise _empty(path)
    with closing(SqliteReader(path)) as reader:
        await reader.check_format()
        yield reader


def holds_nothing(path: Path) -> bool:
    """Ask this before opening a log: SQLite deletes the write-ahead log of an empty file, with the commits in it."""
    return not path.exists() or not path.stat().st_size


def _empty(path: Path) -> LatchlogError:
    return LatchlogError(f"{path} is empty; if an engine is just creating it, try again")


def _inodes(path: Path) -> list[int]:
    with suppress(OSError):
        return [Path(f"{path}{suffix}").stat().st_ino for suffix in ("", "-wal")]
    return []


@contextmanager
def _failing_as_unavailable(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise Unavailable(f"the log {path} cannot be used: {error}") from error
