"""Turns what a task wrote into what is kept of it: masked and bounded."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from latchlog.adapters.tasks.masking.masker import Masker
from latchlog.adapters.tasks.spool.disk_space import disk_of
from latchlog.adapters.tasks.task_channels import RAW_DESCRIPTION_BYTES
from latchlog.engine.model.records import Output

DESCRIPTION_BYTES = 4096
_TAIL_BYTES = 2**20
_GAP = b"\n[latchlog: %d bytes dropped]\n"


def describe(raw: bytes, secrets: Sequence[bytes]) -> str | None:
    masked = Masker(secrets).feed(raw[:RAW_DESCRIPTION_BYTES], last=len(raw) < RAW_DESCRIPTION_BYTES)
    bounded = masked.decode(errors="replace").encode()[:DESCRIPTION_BYTES]
    return bounded.decode(errors="ignore").rstrip("\r\n") or None


def describe_text(text: str, secrets: Sequence[bytes]) -> str | None:
    return describe(text.encode(errors="replace"), secrets)


def measure_output(path: Path) -> Output | None:
    with suppress(OSError), path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return Output(file.tell(), digest)
    return None


class Capture:
    """Writes the start of a task's output as it comes, and keeps the end in memory until the task is over."""

    def __init__(self, path: Path, limit_bytes: int, secrets: Sequence[bytes]) -> None:
        self._path = path
        self._masker = Masker(secrets)
        self._tail_bytes = min(limit_bytes // 2, _TAIL_BYTES)
        self._head_bytes = limit_bytes - self._tail_bytes
        self._tail = bytearray()
        self._file: int | None = None
        self._digest = hashlib.sha256()
        self._size = 0
        self._dropped = 0

    def write(self, chunk: bytes, *, last: bool = False) -> None:
        data = self._masker.feed(chunk, last=last)
        if head := data[: self._head_bytes - self._size]:
            stored = self._store(head)
            if stored < len(head):
                # The disk is nearly full. The task goes on, as it does past the limit.
                self._head_bytes = self._size
            data = data[stored:]
        self._tail += data
        self._trim_tail(self._tail_bytes)

    def close(self) -> Output:
        self.write(b"", last=True)
        if self._dropped:
            gap_bytes = len(_GAP % (self._dropped + self._tail_bytes))
            if gap_bytes < self._tail_bytes:
                self._trim_tail(self._tail_bytes - gap_bytes)
                self._store(_GAP % self._dropped, is_ending=True)
        self._dropped += len(self._tail) - self._store(bytes(self._tail), is_ending=True)
        if self._file is not None:
            # Output is kept for a time counted from the task's end, not from its last write.
            with suppress(OSError):
                os.utime(self._file)
            with suppress(OSError):
                os.close(self._file)
        return Output(self._size, self._digest.hexdigest(), self._dropped)

    def _trim_tail(self, size: int) -> None:
        if (excess := len(self._tail) - size) > 0:
            del self._tail[:excess]
            self._dropped += excess

    def _store(self, data: bytes, *, is_ending: bool = False) -> int:
        stored = 0
        with suppress(OSError):
            while stored < len(data):
                if self._file is None:
                    self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
                if not disk_of(self._file).has_room_for(len(data) - stored, is_ending=is_ending):
                    break
                stored += os.write(self._file, data[stored:])
        self._digest.update(data[:stored])
        self._size += stored
        return stored
