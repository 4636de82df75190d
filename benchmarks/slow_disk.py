"""Makes every SQLite commit that waits for the disk take longer, whoever in this process makes it."""

import sqlite3
import threading
from collections.abc import Callable
from functools import partial, wraps
from time import sleep
from typing import Any

FULL = 2

# A file takes one commit at a time, however many connections it has.
_disk = threading.Lock()


def _then_wait(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def slowed(self: "_Connection | _Cursor", *arguments: Any) -> Any:
        result = method(self, *arguments)
        connection = self.connection if isinstance(self, _Cursor) else self
        assert isinstance(connection, _Connection)
        connection.wait_if_committed()
        return result

    return slowed


class _Cursor(sqlite3.Cursor):
    execute = _then_wait(sqlite3.Cursor.execute)
    executemany = _then_wait(sqlite3.Cursor.executemany)


class _Connection(sqlite3.Connection):
    delay_s = 0.0
    _changes_waited_for = 0

    execute = _then_wait(sqlite3.Connection.execute)
    executemany = _then_wait(sqlite3.Connection.executemany)
    commit = _then_wait(sqlite3.Connection.commit)

    def cursor(self, factory: Any = _Cursor) -> Any:
        return super().cursor(factory)

    def wait_if_committed(self) -> None:
        if not self.in_transaction and self.total_changes != self._changes_waited_for:
            self._changes_waited_for = self.total_changes
            if super().execute("PRAGMA synchronous").fetchone()[0] >= FULL:
                with _disk:
                    sleep(self.delay_s)


def delay_commits(delay_s: float) -> None:
    """Applies to connections opened from now on."""
    if delay_s:
        _Connection.delay_s = delay_s
        sqlite3.connect = partial(sqlite3.connect, factory=_Connection)  # type: ignore[assignment]
