"""SQLite connections for reading. Each file has one writer, because two can corrupt its write-ahead log."""

import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from anyio import to_thread

T = TypeVar("T")


def connect_read_only(path: Path) -> sqlite3.Connection:
    # With no write-ahead log there is no writer, and an ordinary reader would create one.
    option = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{option}", uri=True, check_same_thread=False)


class Reader:
    """A read-only connection that works off the event loop."""

    def __init__(self, path: Path) -> None:
        self._connection = connect_read_only(path)
        self._lock = threading.Lock()

    async def run(self, query: Callable[[sqlite3.Connection], T]) -> T:
        def locked() -> T:
            with self._lock:
                return query(self._connection)

        return await to_thread.run_sync(locked)

    def close(self) -> None:
        with self._lock:
            self._connection.close()
