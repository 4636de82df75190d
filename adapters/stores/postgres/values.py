"""Shared values in a table beside the log."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping

import anyio

from latchlog.adapters.stores.postgres.connections import Address, Link
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.runtime.listeners import Listeners

# Carries `SCHEMA/SPACE` when a value changes, and `SCHEMA` when the leader does.
CHANNEL = "latchlog"
_RETRY_S = 0.5

_ANNOUNCE = f"RETURNING pg_notify('{CHANNEL}', current_schema() || '/' || space)"
_PUT = f"INSERT INTO shared VALUES ($1, $2, $3) ON CONFLICT (space, key) DO UPDATE SET value = $3 {_ANNOUNCE}"
_DELETE = f"DELETE FROM shared WHERE space = $1 AND key = $2 AND value = coalesce($3, value) {_ANNOUNCE}"
_UPDATE = f"""
WITH given AS (SELECT * FROM unnest($2::text[], $3::bytea[]) AS each (key, value)),
    removed AS (DELETE FROM shared WHERE space = $1 AND key IN (SELECT key FROM given WHERE value IS NULL)),
    added AS (
        INSERT INTO shared SELECT $1, key, value FROM given WHERE value IS NOT NULL
        ON CONFLICT (space, key) DO UPDATE SET value = excluded.value
    )
SELECT pg_notify('{CHANNEL}', current_schema() || '/' || $1)
"""


class PostgresValues:
    """The `SharedValues` port. It hears of other nodes' changes through the election's connection."""

    def __init__(self, address: Address) -> None:
        self._link = Link(address)
        self._watchers: defaultdict[str, Listeners] = defaultdict(Listeners)

    async def spaces(self) -> list[str]:
        return [space for (space,) in await self._link.fetch("SELECT DISTINCT space FROM shared")]

    async def items(self, space: str) -> dict[str, bytes]:
        return dict(await self._link.fetch("SELECT key, value FROM shared WHERE space = $1", space))

    async def put(self, space: str, key: str, value: bytes) -> None:
        await self._link.fetch(_PUT, space, key, value)
        self.changed(space)

    async def update(self, space: str, items: Mapping[str, bytes | None]) -> None:
        await self._link.fetch(_UPDATE, space, list(items), list(items.values()))
        self.changed(space)

    async def initialize(self, space: str, key: str, value: bytes) -> None:
        await self._link.fetch("INSERT INTO shared VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", space, key, value)

    async def delete(self, space: str, key: str, only: bytes | None = None) -> None:
        await self._link.fetch(_DELETE, space, key, only)
        self.changed(space)

    async def watch(self, space: str) -> AsyncGenerator[dict[str, bytes], None]:
        while True:
            change = self._watchers[space].add()
            try:
                items = await self.items(space)
            except LatchlogError:
                change.cancel()
                await anyio.sleep(_RETRY_S)
            else:
                yield items
                await change

    def changed(self, space: str | None) -> None:
        for name, watchers in self._watchers.items():
            if space in (None, name):
                watchers.release()

    def close(self) -> None:
        self._link.close()
