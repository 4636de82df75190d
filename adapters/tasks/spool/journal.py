"""The keeper's record on disk: a line of JSON for each step of each task whose outcome is not yet durable elsewhere.

A task is claimed here before it is spawned. Lines are not fsynced, so a missing claim proves that a task never ran
only within one boot; the runner sees to that.
"""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import DecodeError, Struct, json

from latchlog.adapters.tasks.keeper_protocol import Outcome
from latchlog.adapters.tasks.spool.layout import JOURNAL

_SPARE_LINES = 20_000


class Record(Struct, tag="Record", omit_defaults=True):
    """A task's latest state. `birth` tells its process from a later one with the same `pid`."""

    id: str
    description_file: bytes | None = None
    partial_file: bytes | None = None
    pid: int | None = None
    birth: str | None = None
    started_at: datetime | None = None
    outcome: Outcome | None = None
    # When it was claimed, in clock ticks since the boot. No process of the task is older.
    claimed_ticks: int | None = None


class Claimed(Struct, tag="Claimed"):
    requested_at: datetime
    ids: set[str]


class Forgotten(Struct, tag="Forgotten"):
    id: str


Line = Record | Claimed | Forgotten

_encode = json.Encoder().encode_lines
_decode = json.Decoder(Line).decode


class JournalReader:
    """What the journal says, read without changing it."""

    def __init__(self, spool: Path) -> None:
        self.path = spool / JOURNAL
        self.records: dict[str, Record] = {}
        self._newest: Claimed | None = None
        with suppress(FileNotFoundError), self.path.open("rb") as lines:
            for line in lines:
                # A full disk or a power cut can tear a line.
                with suppress(DecodeError, UnicodeError):
                    self._apply(_decode(line))

    def has_passed(self, task_id: str, requested_at: datetime) -> bool:
        """Whether the task's turn has been. Launches come in order, so only a log put back from a copy asks again."""
        newest = self._newest
        return newest is not None and (requested_at < newest.requested_at or task_id in newest.ids)

    def _apply(self, line: Line) -> None:
        if isinstance(line, Record):
            self.records[line.id] = line
        elif isinstance(line, Forgotten):
            self.records.pop(line.id, None)
        elif self._newest and self._newest.requested_at == line.requested_at:
            self._newest.ids |= line.ids
        else:
            self._newest = line


class Journal(JournalReader):
    """The journal as the keeper that holds the spool's lock writes it. It is `behind` while the disk lacks a line."""

    def __init__(self, spool: Path) -> None:
        super().__init__(spool)
        self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._unwritten: list[Line] = []
        self._lines = 0
        self.behind = False

    def claim(self, records: list[Record], requested_at: datetime) -> None:
        """Records that the tasks are about to start. If it raises `OSError`, they must not."""
        self.claim_soon(records, requested_at)
        if error := self.flush():
            raise error

    def claim_soon(self, records: list[Record], requested_at: datetime) -> None:
        """Like `claim`, for tasks that will be noted again, and start only if the `flush` after that succeeds."""
        for record in records:
            self.note_soon(record)
        self.note_soon(Claimed(requested_at, {record.id for record in records}))

    def note(self, line: Line) -> None:
        self.note_soon(line)
        self.flush()

    def note_soon(self, line: Line) -> None:
        """Takes a line in, to share the write of the next `flush`."""
        self._unwritten.append(line)
        self._apply(line)

    def flush(self) -> OSError | None:
        """Writes the lines that were noted, and gives the error if that fails."""
        try:
            self._write()
        except OSError as error:
            return error
        if self._lines > _SPARE_LINES + 4 * len(self.records):
            self.compact()
        return None

    def compact(self) -> None:
        with suppress(OSError):
            self._write()
        self._lines = 0
        with suppress(OSError):
            if not os.path.samestat(os.fstat(self._file), self.path.stat()):
                # The spool was removed and made again, so this path is another keeper's.
                self.behind = False
                return
        lines: list[Line] = [*self.records.values(), *filter(None, [self._newest])]
        draft = self.path.with_suffix(".new")
        with suppress(OSError), open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(_encode(lines))
            file.flush()
            os.fsync(file)
            draft.replace(self.path)
            os.dup2(file.fileno(), self._file, inheritable=False)
            self.behind = False

    def _write(self) -> None:
        lines, self._unwritten = self._unwritten, []
        # The leading newline keeps a torn line from spoiling these.
        data = lines and b"\n" + _encode(lines)
        try:
            while data:
                data = data[os.write(self._file, data) :]
        except OSError:
            self.behind = True
            raise
        self._lines += len(lines)
