"""Files and folders that survive a power cut."""

import errno
import fcntl
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes, *, replace: bool) -> None:
    """Writes a file atomically and durably, with mode 0600. Without `replace`, an existing one stays."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".latchlog-")
    temporary = Path(name)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            _sync(descriptor)
        if replace:
            temporary.replace(path)
        else:
            with suppress(FileExistsError):
                path.hardlink_to(temporary)
        sync_folder(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def make_folder(directory: Path) -> None:
    """Creates a folder and any missing parents, durably."""
    if not directory.is_dir():
        make_folder(directory.parent)
        directory.mkdir(exist_ok=True)
        sync_folder(directory.parent)


def sync_folder(directory: str | Path) -> None:
    """Makes a folder's names durable, and on macOS empties the drive's cache of everything fsynced before."""
    folder = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _sync(folder)
    except OSError as error:
        # Some network file systems have nothing to flush for a folder, and refuse.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(folder)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, fsync leaves the data in the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
