"""Old commits in compressed files, which are still part of the log.

A file is an export in gzip members of about `BLOCK_BYTES` each. The log's `archived` table lists those blocks, so one
can be read without the rest.
"""

import gzip
import zlib
from pathlib import Path

from msgspec import Struct

from latchlog.engine.audit.exports import commits_in, exported
from latchlog.engine.model.commits import Commit, CorruptLog
from latchlog.engine.model.errors import Unavailable

FOLDER = "archives"
BLOCK_BYTES = 2**18


class Block(Struct, frozen=True, array_like=True, gc=False):
    """The commits from position `first` to `last`, in `size` bytes of a file. `hash` is the last one's."""

    last: int
    first: int
    hash: str
    file: str
    start: int
    size: int


def packed(commits: list[Commit]) -> bytes:
    return gzip.compress(exported(commits), 6, mtime=0)


def archive_path(folder: Path, file: str) -> Path:
    # The name comes from a log that may be forged, and must not lead out of the folder.
    return folder / Path(file).name


def read_block(folder: Path, block: Block) -> list[Commit]:
    path = archive_path(folder, block.file)
    place = f"the archive {path}, which holds positions {block.first} to {block.last},"
    try:
        with path.open("rb") as file:
            file.seek(block.start)
            stored = file.read(block.size)
    except OSError as error:
        raise Unavailable(f"{place} cannot be read: {error.strerror}; put it back") from None
    return unpacked(stored, first=block.first, last=block.last, place=place)


def unpacked(stored: bytes, *, first: int, last: int, place: str) -> list[Commit]:
    """The commits of a block, which must hold those positions. `place` names it in errors."""
    try:
        commits = list(commits_in(gzip.decompress(stored)))
    except (OSError, EOFError, zlib.error, CorruptLog) as error:
        raise CorruptLog(f"{place} is damaged: {error}") from None
    if (commits[0].first, commits[-1].last) != (first, last):
        raise CorruptLog(f"{place} has other commits in their place")
    return commits


def read_archived(folder: Path, block: Block, after: int, most_bytes: int) -> list[Commit]:
    return page_of(read_block(folder, block), after, most_bytes)


def page_of(block: list[Commit], after: int, most_bytes: int) -> list[Commit]:
    commits, size = [], 0
    for commit in block:
        if commit.last > after:
            commits.append(commit)
            if (size := size + len(commit.data)) >= most_bytes:
                break
    return commits
