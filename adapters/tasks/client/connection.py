"""Reaches a spool's keeper, starting one if there is none."""

import fcntl
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from latchlog.adapters.tasks.interpreter import module_command
from latchlog.adapters.tasks.spool.layout import KEEPER_LOCK, KEEPER_SOCKET, create_spool

_LONGEST_ADDRESS_BYTES = 100
_TIMEOUT_S = 10
_RETRY_S = 0.02


def connect(spool: Path, environment: dict[bytes, bytes]) -> socket.socket:
    """Blocks until it is connected to the spool's keeper. Raises `OSError` if none can be had."""
    create_spool(spool)
    deadline = time.monotonic() + _TIMEOUT_S
    with _address(spool) as address, open(spool / KEEPER_LOCK, "ab") as lock:
        while time.monotonic() < deadline:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                # It fails while the keeper is on its way out.
                with suppress(ConnectionError, FileNotFoundError):
                    return _dial(address)
                time.sleep(_RETRY_S)
            else:
                return _start_keeper(spool, address, lock.fileno(), environment)
    raise TimeoutError(f"the process that holds {spool / KEEPER_LOCK} does not answer")


def _dial(address: str) -> socket.socket:
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(_TIMEOUT_S)
        connection.connect(address)
        on_failure.pop_all()
    return connection


def _start_keeper(spool: Path, address: str, lock: int, environment: dict[bytes, bytes]) -> socket.socket:
    """Starts a keeper with the lock and a connection waiting, so there is never a second one, nor one left idle."""
    (spool / KEEPER_SOCKET).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        connection = _dial(address)
        with ExitStack() as on_failure:
            on_failure.enter_context(connection)
            started = subprocess.run(
                [*module_command("keeper"), spool, str(listener.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=(lock, listener.fileno()),
                env=environment,
                start_new_session=True,
            )
            if started.returncode:
                last_line = started.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise ChildProcessError(last_line or f"it exited with {started.returncode}")
            on_failure.pop_all()
    return connection


@contextmanager
def _address(spool: Path) -> Iterator[str]:
    """A path to the keeper's socket. It must be short, so a deep spool is reached through a private link."""
    if len(os.fsencode(spool / KEEPER_SOCKET)) <= _LONGEST_ADDRESS_BYTES:
        yield str(spool / KEEPER_SOCKET)
        return
    with tempfile.TemporaryDirectory(prefix="latchlog-", dir="/tmp") as folder:
        link = Path(folder, "spool")
        link.symlink_to(spool)
        yield str(link / KEEPER_SOCKET)
