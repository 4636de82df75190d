"""The watcher's own records on disk, each a small file that is replaced whole."""

import errno
import fcntl
import json
import os
import sys
from pathlib import Path
from typing import TypeVar

import msgspec

from latchlog.adapters.files.reading import opened

T = TypeVar("T")


def sync_folder(directory: str | Path) -> None:
    """Makes a folder's names durable, and on macOS empties the drive's cache of everything fsynced before."""
    with opened(directory, os.O_RDONLY | os.O_DIRECTORY) as folder:
        try:
            os.fsync(folder)
            if sys.platform == "darwin":
                fcntl.fcntl(folder, fcntl.F_FULLFSYNC)
        except OSError as error:
            # Some network file systems have nothing to flush for a folder, and refuse.
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise


def make_folder(directory: Path) -> None:
    if not directory.is_dir():
        make_folder(directory.parent)
        directory.mkdir(exist_ok=True)
        sync_folder(directory.parent)


def save(path: Path, record: object) -> None:
    make_folder(path.parent)
    draft = path.with_suffix(".draft")
    with draft.open("w") as file:
        # Unlike msgspec, json can write the names of files that are not UTF-8.
        file.write(json.dumps(msgspec.to_builtins(record)))
        file.flush()
        os.fsync(file)
    draft.replace(path)
    sync_folder(path.parent)


def load(path: Path, kind: type[T]) -> T:
    """Raises `OSError` if the record can't be read and `ValueError` if it is damaged."""
    return msgspec.convert(json.loads(path.read_bytes()), kind)
