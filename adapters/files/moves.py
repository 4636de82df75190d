"""Moves files so that a crash at any point leaves each either where it arrived or sure to raise its events once.

A batch's record in the journal goes through four stages, each durable before the work it describes begins:

taking    Copies are made under hidden names, then one rename hides the file itself. That rename is the decision:
          after a crash, a file that was renamed goes on, and any other stays for the next scan.
placing   The final names are chosen, and the hidden files get them.
placed    The events are reported, again after a crash; the log counts them once.
reported  The log is told to forget them, which is safe now that they can't be reported again.
"""

import errno
import os
import stat
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import Literal

from anyio.from_thread import check_cancelled
from msgspec import Struct
from msgspec.structs import replace

from latchlog.adapters.files.reading import TRANSIT_PREFIX, Changed, Stamp, chunks, opened, unchanged
from latchlog.adapters.files.rules import MOVED_PREFIX, EventToRaise, Unusable
from latchlog.adapters.system import json_files
from latchlog.adapters.system.durable_files import make_folder, sync_folder
from latchlog.engine.model.entries import UNSTAMPED, FileArrived, FilesForgotten

NAME_BYTES = 255
CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


class Destination(Struct, array_like=True):
    directory: str
    events: list[EventToRaise]
    name: str | None = None

    @property
    def path(self) -> str:
        return f"{self.directory}/{self.name}"


class Move(Struct, array_like=True):
    """One file on its way. The first destination gets the file itself if a rename can do it, and all others copies."""

    id: str
    name: str
    stamp: Stamp
    digest: str
    destinations: list[Destination]
    markers: dict[str, Stamp] = {}

    @property
    def source(self) -> str:
        return MOVED_PREFIX + self.id

    def hidden_in(self, directory: str) -> str:
        return f"{directory}/{TRANSIT_PREFIX}{self.id}"

    def copy_in(self, directory: str) -> str:
        return f"{self.hidden_in(directory)}.copy"

    def reports(self) -> list[FileArrived]:
        signature = self.stamp.signature(self.digest)
        return [
            to_raise.report(self.source, signature, destination.path, self.stamp.size, self.digest)
            for destination in self.destinations
            for to_raise in destination.events
        ]


class Batch(Struct):
    """The moves that share a record. The folders' `inodes` tell a file that is gone from one whose mount is away."""

    directory: str
    moves: list[Move]
    inodes: dict[str, int] = {}
    stage: Literal["taking", "placing", "placed", "reported"] = "taking"

    def forget_reports(self) -> list[FilesForgotten]:
        sources: dict[str, list[str]] = {}
        for move in self.moves:
            for destination in move.destinations:
                for to_raise in destination.events:
                    sources.setdefault(to_raise.event, []).append(move.source)
        return [FilesForgotten(*UNSTAMPED, event=event, sources=tuple(found)) for event, found in sources.items()]


class Mover:
    """Takes one batch through its stages. Every method blocks, and all but `take` may be tried again."""

    def __init__(self, record: Path, batch: Batch) -> None:
        self.record = record
        self.batch = batch

    def take(self) -> dict[str, Exception]:
        """Takes the files out of the watched folder, and returns why any were left there."""
        batch = self.batch
        failures: dict[str, Exception] = {}
        try:
            batch.inodes[batch.directory] = os.stat(batch.directory).st_ino
        except OSError:
            # No move has begun, so there is none to confirm.
            batch.moves = []
            raise
        for move in batch.moves:
            try:
                for destination in move.destinations:
                    self._prepare(destination.directory)
            except (OSError, Unusable) as error:
                failures[move.name] = error
        batch.moves = [move for move in batch.moves if move.name not in failures]
        json_files.save(self.record, batch)
        for move in list(batch.moves):
            check_cancelled()
            try:
                self._take(move)
            except (OSError, Changed) as error:
                failures[move.name] = error
                # Over a network, a rename that reports an error may still have happened.
                if self._is_untouched(move):
                    batch.moves.remove(move)
                    _remove_copies(move)
        return failures

    def confirm(self) -> None:
        """Keeps the moves whose file was taken, and undoes the rest."""
        self.batch.moves = [move for move in self.batch.moves if self._confirm(move)]
        if self.batch.moves:
            self._sync_folders()
        self.batch.stage = "placing" if self.batch.moves else "reported"

    def place(self) -> None:
        while True:
            waiting = self._choose_names()
            json_files.save(self.record, self.batch)
            # Someone else may take a name between choosing and using it.
            if all([_rename_unless_taken(hidden, path) for path, hidden in waiting.items()]):  # noqa: C419
                break
        for move in self.batch.moves:
            _remove(move.hidden_in(self.batch.directory))
        self._sync_folders()
        self.advance("placed")

    def advance(self, stage: Literal["placed", "reported"]) -> None:
        json_files.save(self.record, replace(self.batch, stage=stage))
        self.batch.stage = stage

    def discard_record(self) -> None:
        _remove(str(self.record))

    def _is_untouched(self, move: Move) -> bool:
        return _stamp(f"{self.batch.directory}/{move.name}") == move.stamp

    def _prepare(self, directory: str) -> None:
        if directory not in self.batch.inodes:
            make_folder(Path(directory))
            if os.path.samefile(directory, self.batch.directory):
                raise Unusable("move_to is the watched folder itself")
            self.batch.inodes[directory] = os.stat(directory).st_ino

    def _take(self, move: Move) -> None:
        origin = f"{self.batch.directory}/{move.name}"
        first, *others = (destination.directory for destination in move.destinations)
        for directory in others:
            _copy(origin, move.stamp, move.copy_in(directory))
        try:
            _rename_unchanged(origin, move.stamp, move.hidden_in(first))
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _copy(origin, move.stamp, move.copy_in(first))
            _rename_unchanged(origin, move.stamp, move.hidden_in(self.batch.directory))

    def _confirm(self, move: Move) -> bool:
        folders = (move.destinations[0].directory, self.batch.directory)
        for hidden in map(move.hidden_in, folders):
            if found := _stamp(hidden):
                if found.looks_like(move.stamp):
                    return True
                # The sender got in just before the rename, so this is a file that has yet to settle.
                while not _rename_unless_taken(hidden, _free_path(self.batch.directory, move.name, {})):
                    check_cancelled()
                break
        else:
            if not self._is_untouched(move):
                self._expect_present(*folders)
        _remove_copies(move)
        return False

    def _choose_names(self) -> dict[str, str]:
        """Returns the files that are still hidden, by the path that each is to get."""
        waiting: dict[str, str] = {}
        for move in self.batch.moves:
            for destination in move.destinations:
                directory = destination.directory
                hidden = next(filter(_stamp, (move.hidden_in(directory), move.copy_in(directory))), None)
                if hidden is not None:
                    if destination.name is not None:
                        _remove_placeholder(destination.path)
                    destination.name = os.path.basename(_free_path(directory, move.name, waiting))
                    waiting[destination.path] = hidden
                elif destination.name is None:
                    raise Unusable(f"{move.copy_in(directory)}, which holds {move.name}, is missing")
                elif not _stamp(destination.path):
                    self._expect_present(directory)
        return waiting

    def _expect_present(self, *directories: str) -> None:
        for directory in directories:
            if os.stat(directory).st_ino != self.batch.inodes[directory]:
                raise Unusable(f"{directory} is not the folder it was; is its file system mounted?")

    def _sync_folders(self) -> None:
        for directory in self.batch.inodes:
            with suppress(FileNotFoundError):
                sync_folder(directory)


def _stamp(path: str) -> Stamp | None:
    try:
        return Stamp.of(os.lstat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _remove(path: str) -> None:
    if _stamp(path):
        os.unlink(path)


def _remove_copies(move: Move) -> None:
    for destination in move.destinations:
        # It may be the folder's fault that the move failed, and a stray hidden copy raises nothing.
        with suppress(OSError):
            os.unlink(move.copy_in(destination.directory))


def _rename_unchanged(origin: str, stamp: Stamp, target: str) -> None:
    if _stamp(origin) != stamp:
        raise Changed
    os.rename(origin, target)


def _copy(origin: str, stamp: Stamp, target: str) -> None:
    with unchanged(origin, stamp) as original, opened(target, CREATE) as copy:
        with open(copy, "wb", closefd=False) as file:
            file.writelines(chunks(original))
        status = os.fstat(original)
        # As with `mv`, the copy keeps as much of these as we and its file system can give it.
        with suppress(OSError):
            os.fchown(copy, status.st_uid, status.st_gid)
        with suppress(OSError):
            os.fchmod(copy, status.st_mode & 0o777)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.fsync(copy)
    sync_folder(os.path.dirname(target))


def _rename_unless_taken(origin: str, target: str) -> bool:
    """Renames without replacing. A placeholder reserves the name, which unlike a hard link works everywhere."""
    try:
        with opened(target, CREATE, mode=0):
            os.rename(origin, target)
    except FileExistsError:
        return False
    return True


def _remove_placeholder(path: str) -> None:
    with suppress(FileNotFoundError):
        status = os.lstat(path)
        if status.st_size == 0 and status.st_mode == stat.S_IFREG:
            os.unlink(path)


def _free_path(directory: str, name: str, reserved: dict[str, str]) -> str:
    """Gives `a.csv` if that is free, else `a.1.csv`, `a.2.csv` and so on."""

    def numbered(number: int) -> str:
        stem, extension = os.path.splitext(name)
        ending = f".{number}{extension[:32]}"
        while len(os.fsencode(stem + ending)) > NAME_BYTES:
            stem = stem[:-1]
        return f"{directory}/{stem}{ending}"

    def is_free(path: str) -> bool:
        return path not in reserved and not _stamp(path)

    if is_free(path := f"{directory}/{name}"):
        return path
    return numbered(bisect_left(range(2**30), True, lo=1, key=lambda number: is_free(numbered(number))))
