"""Copies the log into a SQLite warehouse, with nothing lost or doubled however either side stops.

Usage: python consumer.py WAREHOUSE.db
"""

import asyncio
import math
import sqlite3
import sys

import msgspec

import latchlog

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (position INTEGER NOT NULL, time TEXT, type TEXT, actor TEXT, entry TEXT);
CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, cursor TEXT NOT NULL);
"""


async def copy(warehouse: sqlite3.Connection) -> None:
    (cursor,) = warehouse.execute("SELECT cursor FROM progress").fetchone() or (None,)
    async with latchlog.connect(retry_for=math.inf) as engine:
        async for batch in engine.batches(cursor):
            rows = [
                (entry.position, entry.time.isoformat(), entry.type, entry.actor, msgspec.json.encode(entry).decode())
                for entry in batch.entries
            ]
            # The rows and the cursor are one transaction: after a crash there are both or neither.
            with warehouse:
                warehouse.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", rows)
                warehouse.execute("INSERT OR REPLACE INTO progress VALUES (1, ?)", (batch.cursor,))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    connection = sqlite3.connect(sys.argv[1])
    connection.executescript(SCHEMA)
    try:
        asyncio.run(copy(connection))
    except latchlog.LatchlogError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
