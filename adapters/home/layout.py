"""The folder in which an engine keeps everything."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from latchlog.engine.model.errors import LatchlogError

DEFAULT_HOME = ".latchlog"


class Home:
    """The paths within a home, and the lock that keeps it to one engine."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path or os.environ.get("LATCHLOG_HOME") or DEFAULT_HOME).expanduser().absolute()
        self.log = self.path / "log.db"
        self.history = self.path / "history.db"
        self.index = self.path / "index.db"
        self.tree = self.path / "tree.cache"
        self.spool = self.path / "spool"
        self.file_journal = self.path / "files"
        self.admin_token = self.path / "admin.token"
        self.server = self.path / "server.json"
        self.shared = self.path / "values"
        # The ids of the encryption keys that were erased.
        self.erased = self.path / "erased"
        # Present if the log is in PostgreSQL, which it names.
        self.store = self.path / "store"
        # How far the home has seen its log go.
        self.seen = self.path / "seen.json"

    def node(self) -> str:
        """Names the home as the owner of its tasks, whatever its path or host. Call it with the lock held."""
        from latchlog.adapters.system.durable_files import write_atomically

        path = self.path / "node"
        try:
            if not path.exists():
                write_atomically(path, f"{os.urandom(6).hex()}\n".encode(), replace=False)
            return path.read_text(errors="replace").strip()
        except OSError as error:
            raise LatchlogError(f"{path} cannot be used: {error.strerror}") from None

    def is_locked(self) -> bool:
        """Whether an engine is using the home now."""
        try:
            with (self.path / "lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except BlockingIOError:
            return True
        return False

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
            # `is_locked` holds the lock for an instant, which must not pass for another engine.
            for _ in range(5):
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.03)
            else:
                lock.seek(0)
                holder = f"another engine (process {lock.read(20).strip() or 'unknown'})"
                raise LatchlogError(f"{holder} is using the home {self.path}; stop it, or choose another home")
            with suppress(OSError):  # It is only a hint. If the disk is full, the log will say so.
                lock.truncate(0)
                os.write(lock.fileno(), b"%d\n" % os.getpid())
            yield
