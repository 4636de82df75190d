"""The files that audits read and write."""

import gzip
import os
import tempfile
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import msgspec
from anyio import to_thread

from latchlog.adapters.system.durable_files import sync_folder
from latchlog.engine.audit.exports import pages_in
from latchlog.engine.audit.results import Progress
from latchlog.engine.model.commits import PAGE_BYTES, Commit, CorruptLog, Head
from latchlog.engine.model.errors import LatchlogError, Refused

PathLike = str | os.PathLike[str]
MOST_CHECKPOINT_BYTES = 16 * 2**20


async def read_export(path: PathLike, progress: Progress | None = None) -> AsyncIterator[list[Commit]]:
    """The commits of an export, which is compressed if its name ends in .gz. `progress` is told the bytes read."""

    async def chunks() -> AsyncIterator[bytes]:
        with failing_as(f"{path} cannot be read"), Path(path).open("rb") as stored:
            file: BufferedIOBase = gzip.GzipFile(fileobj=stored) if is_compressed(path) else stored
            size = 0
            try:
                while chunk := await to_thread.run_sync(file.read, PAGE_BYTES):
                    size += len(chunk)
                    yield chunk
                    if progress is not None and stored.seekable():
                        progress(stored.tell())
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise CorruptLog(f"it cannot be decompressed: {error}") from None
        if not size:
            raise CorruptLog("it is empty")

    try:
        async for page in pages_in(chunks()):
            yield page
    except CorruptLog as error:
        raise CorruptLog(f"{path} is not a sound export: {error}") from None


def is_compressed(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def read_checkpoints(path: PathLike) -> list[Head]:
    """A file of checkpoints holds one JSON object, or several in a row."""
    with failing_as(f"{path} cannot be read"), Path(path).open("rb") as file:
        content = file.read(MOST_CHECKPOINT_BYTES + 1)
    if len(content) > MOST_CHECKPOINT_BYTES:
        raise Refused("too_large", f"{path} is over {MOST_CHECKPOINT_BYTES:,} bytes, so it is no file of checkpoints")
    if "\n\N{EM DASH} ".encode() in content:
        raise Refused("invalid", f"{path} is a signed checkpoint; check the log against it with `prove --extends`")
    try:
        stated = msgspec.json.Decoder(_Checkpoint).decode_lines(content.decode("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refused("invalid", f"{path} does not hold checkpoints as `latchlog checkpoint` prints: {error}") from None
    if not any(each.position > 0 for each in stated):
        raise Refused("invalid", f"{path} holds no checkpoint")
    return [Head(each.position, each.hash.lower()) for each in stated]


class _Checkpoint(msgspec.Struct):
    position: int
    hash: str


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """Gives a private file to write, which takes the target's name only when it is whole and on the disk."""
    with failing_as(f"{target} cannot be written"):
        with tempfile.TemporaryDirectory(prefix=".latchlog-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        sync_folder(target.parent)


@contextmanager
def failing_as(text: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LatchlogError(f"{text}: {error.strerror or error}") from None
