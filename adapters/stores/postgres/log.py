"""The log in PostgreSQL: one row per commit, and a head row that fences out every writer but one.

The writer of an epoch holds that epoch's advisory lock, which tells the others that it is still connected. The lock
fences nothing: each append does, by moving the head only from the epoch and position that its writer expects.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from time import monotonic
from typing import Any

from latchlog.adapters.stores.archives import page_of
from latchlog.adapters.stores.postgres.archives import archived_until, block_after, replace_with_block
from latchlog.adapters.stores.postgres.connections import FAILURES, Address, Link
from latchlog.adapters.stores.postgres.schema import check_format, create_if_absent
from latchlog.engine.model.commits import PAGE_BYTES, Commit, Head
from latchlog.engine.model.errors import Unavailable

# After an append this slow, the writer may have been frozen and replaced before it saw the answer.
_SUSPICIOUS_S = 0.5
_RESIGN_TIMEOUT_S = 2

LOCK_CLASS = "'head'::regclass::oid::integer"

_HEAD = "SELECT last, hash FROM commits ORDER BY last DESC LIMIT 1"
_READ = """
WITH RECURSIVE page AS (
    (SELECT *, octet_length(entries)::bigint AS size FROM commits WHERE last > $1 ORDER BY last LIMIT 1)
    UNION ALL
    SELECT next.*, size + octet_length(next.entries)
    FROM page, LATERAL (SELECT * FROM commits WHERE last > page.last ORDER BY last LIMIT 1) AS next
    WHERE size < $2
)
SELECT first, last, hash, entries FROM page
"""
_MOVE = "UPDATE head SET position = $1 WHERE epoch = $3 AND position = $2::bigint - 1 RETURNING true"
_APPEND = f"WITH moved AS ({_MOVE}) INSERT INTO commits SELECT $1, $2, $4, $5 FROM moved RETURNING true"
# A writer that froze in the middle of a statement still has the head row locked.
_EVICT = f"""
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND (classid::integer, objid::integer, objsubid) = ({LOCK_CLASS}, $1, 2)
    AND mode = 'ExclusiveLock' AND datname = current_database() AND usename = current_user
"""
_RAISE_EPOCH = """
WITH raised AS (UPDATE head SET epoch = $1 + 1, leader = $2 WHERE epoch = $1 RETURNING epoch)
SELECT epoch, pg_notify('latchlog', current_schema()) FROM raised
"""
_RESIGN = "UPDATE head SET leader = NULL WHERE epoch = $1 RETURNING pg_notify('latchlog', current_schema())"
_VACANT = f"SELECT epoch FROM head WHERE pg_try_advisory_xact_lock_shared({LOCK_CLASS}, epoch)"


class PostgresReader:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.link = Link(address)

    async def head(self) -> Head:
        rows = await self.link.fetch(_HEAD)
        return Head(*rows[0]) if rows else Head()

    async def read(self, after: int, most_bytes: int = PAGE_BYTES) -> list[Commit]:
        commits = [Commit(*row) for row in await self.link.fetch(_READ, min(after, 2**63 - 1), most_bytes)]
        if commits and commits[0].first > max(after, 0) + 1:
            return page_of(await block_after(self.link, after), after, most_bytes) or commits
        return commits

    async def archived_until(self) -> Head:
        return await archived_until(self.link)

    async def vacant_epoch(self) -> int | None:
        """The last epoch, if its writer is gone."""
        return next((epoch for (epoch,) in await self.link.fetch(_VACANT)), None)

    def close(self) -> None:
        self.link.close()


class PostgresStore(PostgresReader):
    """The log's writer. It can append only while it has an `epoch`, which `claim` gives and any failure ends."""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.epoch: int | None = None
        self.on_append: Callable[[], None] = lambda: None
        self._writer = Link(address)
        self._append: Any = None

    async def claim(self, after_epoch: int, node: str | None) -> bool:
        """Becomes the writer in place of that epoch's, unless another has already done so."""
        self.drop_epoch()
        async with self._writer.use() as connection:
            if await connection.fetchval(f"SELECT pg_try_advisory_lock({LOCK_CLASS}, $1)", after_epoch + 1):
                await connection.execute(_EVICT, after_epoch)
                self._append = await connection.prepare(_APPEND)
                self.epoch = await connection.fetchval(_RAISE_EPOCH, after_epoch, node)
        if self.epoch is None:
            self.drop_epoch()
        return self.epoch is not None

    async def claim_if_vacant(self) -> bool:
        epoch = await self.vacant_epoch()
        return epoch is not None and await self.claim(epoch, None)

    async def append(self, commit: Commit) -> None:
        if (epoch := self.epoch) is not None:
            began_s = monotonic()
            try:
                stored = await self._append.fetchval(commit.last, commit.first, epoch, commit.hash, commit.data)
            except FAILURES as error:
                self.drop_epoch()
                raise self.address.unavailable(error, "written") from None
            if stored and (monotonic() - began_s < _SUSPICIOUS_S or await self._still_has(epoch)):
                self.on_append()
                return
        self.drop_epoch()
        raise self._replaced()

    async def append_all(self, commits: list[Commit]) -> None:
        """Appends a page of a copy, in one transaction."""
        async with self._writer.use() as connection, connection.transaction():
            if not await connection.fetchval(_MOVE, commits[-1].last, commits[0].first, self.epoch):
                raise self._replaced()
            rows = [(commit.last, commit.first, commit.hash, commit.data) for commit in commits]
            await connection.copy_records_to_table("commits", records=rows)

    async def replace_with_block(self, commits: list[Commit], packed: bytes) -> None:
        await replace_with_block(self.link, commits, packed)

    async def resign(self) -> None:
        """Tells the others to take over now."""
        if (epoch := self.epoch) is not None:
            self.epoch = None
            with suppress(Unavailable):
                async with self._writer.use(_RESIGN_TIMEOUT_S) as connection:
                    await connection.execute(_RESIGN, epoch)
        self.drop_epoch()

    def drop_epoch(self) -> None:
        self.epoch = None
        self._writer.close()

    def close(self) -> None:
        self.drop_epoch()
        super().close()

    def _replaced(self) -> Unavailable:
        return Unavailable(f"the log {self.address} cannot be written: this node is no longer its writer")

    async def _still_has(self, epoch: int) -> bool:
        return bool(await self.link.fetch("SELECT FROM head WHERE epoch = $1", epoch))


@asynccontextmanager
async def open_store(url: str) -> AsyncIterator[PostgresStore]:
    """Opens the log, creating it if need be."""
    with closing(PostgresStore(Address(url))) as store:
        await create_if_absent(store.address, store.link)
        await check_format(store.address, store.link)
        yield store


@asynccontextmanager
async def open_reader(url: str) -> AsyncIterator[PostgresReader]:
    with closing(PostgresReader(Address(url))) as reader:
        await check_format(reader.address, reader.link)
        yield reader
