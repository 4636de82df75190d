"""Raw SQLite: a JSON row for each event, with no index, hash, state or rules."""

import sqlite3
import time
from contextlib import closing
from itertools import cycle, islice

import msgspec

from benchmarks.engines import EVENTS
from benchmarks.load import drive
from benchmarks.trial import Trial, check_count


async def write(trial: Trial, batch: int = 1) -> None:
    file, names, payload, encode = trial.folder / "events.db", cycle(EVENTS), trial.payload, msgspec.json.encode
    with closing(sqlite3.connect(file)) as database:
        database.execute("CREATE TABLE events (position INTEGER PRIMARY KEY, entry BLOB)")

        async def call(caller: int) -> None:
            rows = [(encode({"event": name, "time": time.time(), "data": payload}),) for name in islice(names, batch)]
            database.executemany("INSERT INTO events (entry) VALUES (?)", rows)
            database.commit()

        written = await drive(trial, call, each=batch)
    with closing(sqlite3.connect(file)) as database:
        check_count("rows", found=database.execute("SELECT count(*) FROM events").fetchone()[0], expected=written)
    trial.record_size([file], written)
