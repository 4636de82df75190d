"""SQLite connections for reading. Each file has one writer, because two can corrupt its write-ahead log."""

import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from latchlog.adapters.stores.sqlite.own_thread import OwnThread
from latchlog.engine.model.errors import Unavailable

T = TypeVar("T")

# A write-ahead log that a large write or a slow reader has stretched is cut back to this.
WAL_BYTES = 64 * 2**20

_LOCKING, _IMMUTABLE = "mode=ro", "mode=ro&immutable=1"
# For a write-ahead log whose index is missing and can't be made, as in a copy on read-only media.
_OWN_INDEX = "mode=ro&vfs=unix-none"


class _FileState(NamedTuple):
    options: str
    inode: int | None = None
    size: int = 0
    modified_ns: int = 0


class Reader:
    """A read-only connection, which an engine may start or stop beside at any moment.

    With no write-ahead log there is no writer, and an ordinary reader would create one. The file is then read as
    immutable, without locks, so an answer counts only if the file is still as it was when it was opened.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._thread = OwnThread()
        self._connect(_state_of(path))

    async def run(self, query: Callable[[sqlite3.Connection], T]) -> T:
        return await self._thread.run(partial(self.run_blocking, query))

    def run_blocking(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Runs `query` in this thread, and again if the file changed under it."""
        with self._lock:
            while True:
                try:
                    answer = query(self._connection)
                except Exception:
                    if self._is_settled or not self._reopen_if_changed():
                        raise
                else:
                    # From its first answer, an ordinary connection holds a lock that keeps the write-ahead log there.
                    self._is_settled |= self._file_state.options == _LOCKING
                    if self._is_settled or not self._reopen_if_changed():
                        return answer

    def close(self) -> None:
        self._thread.stop()
        with self._lock:
            self._connection.close()
            self._is_settled = True

    def _connect(self, file_state: _FileState) -> None:
        uri = f"{self._path.absolute().as_uri()}?{file_state.options}"
        self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        if file_state.options == _OWN_INDEX:
            self._connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        self._file_state = file_state
        self._is_settled = False

    def _reopen_if_changed(self) -> bool:
        if (file_state := _state_of(self._path)) == self._file_state:
            return False
        if file_state.inode != self._file_state.inode:
            raise Unavailable(f"{self._path} was replaced while it was being read; try again")
        self._connection.close()
        self._connect(file_state)
        return True


def remove_database(path: Path) -> None:
    """Deletes a database, its write-ahead log first, so that a new file of that name never meets the old one's."""
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _state_of(path: Path) -> _FileState:
    with suppress(OSError):
        file = path.stat()
        return _FileState(_open_options(path), file.st_ino, file.st_size, file.st_mtime_ns)
    return _FileState(_IMMUTABLE)


def _open_options(path: Path) -> str:
    if not Path(f"{path}-wal").exists():
        return _IMMUTABLE
    has_index = Path(f"{path}-shm").exists() or os.access(path.parent, os.W_OK, effective_ids=True)
    return _LOCKING if has_index else _OWN_INDEX
