"""The folder in which an engine keeps everything."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from latchlog.engine.model.errors import LatchlogError

DEFAULT_HOME = ".latchlog"


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path or os.environ.get("LATCHLOG_HOME") or DEFAULT_HOME).expanduser().absolute()
        self.log = self.path / "log.db"
        self.history = self.path / "history.db"
        self.spool = self.path / "spool"
        self.file_journal = self.path / "files"
        self.admin_token = self.path / "admin.token"
        self.server = self.path / "server.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the home, closes it to other users, and keeps a second engine out."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
            lock = (self.path / "lock").open("a+")
        except OSError as error:
            raise LatchlogError(f"the home {self.path} cannot be used: {error.strerror}; choose another") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.seek(0)
                holder = f"another engine (process {lock.read(20).strip() or 'unknown'})"
                raise LatchlogError(
                    f"{holder} is using the home {self.path}; stop it, or choose another home"
                ) from None
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            yield
