"""Other tools doing the same work, each at its best settings that still fsync before acknowledging."""

import sqlite3
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from benchmarks.trial import Skipped, Trial
from benchmarks.workload import Side, Step

# The library each module needs, and the extra that installs it.
_NEEDS = {
    "eventsourcing": ("eventsourcing", "bench"),
    "huey": ("huey", "bench"),
    "sqlite": ("sqlite3", "bench"),
    "dbos": ("dbos", "bench-more"),
    "redis": ("redis", "bench-more"),
    "taskiq": ("taskiq_redis", "bench-more"),
    "dramatiq": ("dramatiq", "bench-more"),
}


def peer(name: str, measure: str, *, prepare: str | None = None, **options: Any) -> Side:
    """Names functions of a peer's module, which is imported only in the process that measures it."""

    def step(function: str) -> Step:
        async def run(trial: Trial) -> None:
            library, extra = _NEEDS[name]
            if not find_spec(library):
                raise Skipped(f"{library} is not installed: pip install -e '.[{extra}]'")
            _make_sqlite_durable()
            await getattr(import_module(f"{__name__}.{name}"), function)(trial, **options)

        return run

    return Side(step(measure), step(prepare) if prepare else None, is_peer=True)


def _make_sqlite_durable() -> None:
    """Not every peer has a setting for these, and SQLite's own defaults depend on how it was built."""
    connect = sqlite3.connect

    def durably(*arguments: Any, **options: Any) -> Any:
        connection = connect(*arguments, **options)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")
        return connection

    sqlite3.connect = sqlite3.dbapi2.connect = durably
