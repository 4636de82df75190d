"""Lists folders and reads files. Everything here blocks, and runs in worker threads."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from anyio.from_thread import check_cancelled
from msgspec import Struct

# Starts the names that files have while they are being moved.
TRANSIT_PREFIX = ".latchlog-"
CHUNK_BYTES = 2**18


class Changed(Exception):
    """The file is no longer the one that was listed. The next scan will see what it has become."""


class Stamp(Struct, frozen=True, array_like=True, gc=False):
    """Tells that a file's content is as it was, without reading it. A remount or a chmod changes the stamp alone."""

    size: int
    modified_ns: int
    changed_ns: int
    inode: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)

    def looks_like(self, other: "Stamp") -> bool:
        return self.size == other.size and self.modified_ns == other.modified_ns

    def signature(self, digest: str) -> str:
        return f"{self.size}:{self.modified_ns}:{digest[:32]}"


class Listing(Struct):
    """A folder's regular files, and the folder's own modification time before and after they were listed."""

    files: dict[str, Stamp]
    device: int
    inode: int
    before_ns: int
    after_ns: int


@contextmanager
def opened(path: str | os.PathLike[str], flags: int, mode: int = 0o600) -> Iterator[int]:
    descriptor = os.open(path, flags, mode)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def list_folder(directory: str) -> Listing:
    files = {}
    with opened(directory, os.O_RDONLY | os.O_DIRECTORY) as folder, os.scandir(folder) as entries:
        before = os.fstat(folder)
        for entry in entries:
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISREG(status.st_mode) and not entry.name.startswith(TRANSIT_PREFIX):
                    files[entry.name] = Stamp.of(status)
        return Listing(files, before.st_dev, before.st_ino, before.st_mtime_ns, os.fstat(folder).st_mtime_ns)


@contextmanager
def unchanged(path: str, stamp: Stamp) -> Iterator[int]:
    """Opens a file for reading, and raises `Changed` unless it has this stamp both before and after."""
    try:
        # It may have become a link or a FIFO since it was listed.
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        raise Changed from None
    try:
        _expect(descriptor, stamp)
        yield descriptor
        _expect(descriptor, stamp)
    finally:
        os.close(descriptor)


def _expect(descriptor: int, stamp: Stamp) -> None:
    if Stamp.of(os.fstat(descriptor)) != stamp:
        raise Changed


def chunks(descriptor: int) -> Iterator[bytes]:
    while chunk := os.read(descriptor, CHUNK_BYTES):
        check_cancelled()
        yield chunk


def digest_of(descriptor: int) -> str:
    digest = hashlib.sha256()
    for chunk in chunks(descriptor):
        digest.update(chunk)
    return digest.hexdigest()
