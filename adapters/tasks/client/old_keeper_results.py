"""Collects the results of tasks that run under a keeper of version 0, which knows nothing of results.

The runner names each task's result file, and reads it when the task has ended. The name is the one that a later keeper
uses, so nothing changes if the keeper turns out to be one. The file stays until the log has the task's end.
"""

import os
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from latchlog.adapters.tasks.keeper.spawning import read_plain_file
from latchlog.adapters.tasks.keeper_protocol import Outcome, Start
from latchlog.adapters.tasks.results import RESULT_BYTES, not_stored, read_result
from latchlog.adapters.tasks.spool.layout import DESCRIPTIONS
from latchlog.adapters.tasks.task_channels import RESULT_REFUSED, RESULT_SUFFIX, RESULT_VARIABLE


class OldKeeperResults:
    def __init__(self, spool: Path) -> None:
        self._folder = spool / DESCRIPTIONS
        self._read_ids: set[str] = set()

    def name_files(self, start: Start) -> None:
        for command in start.commands:
            # Another user can't reach the spool.
            path = RESULT_REFUSED if start.run_as else self._file_of(command.id)
            command.env = command.env | {RESULT_VARIABLE: path}

    def add_to(self, outcome: Outcome, task_id: str, secrets: Sequence[bytes]) -> Outcome:
        try:
            written = read_plain_file(self._file_of(task_id), RESULT_BYTES + 1)
        except FileNotFoundError:
            written = b""
        else:
            self._read_ids.add(task_id)
        if outcome.exit_code is None:
            return outcome
        if lost := not_stored(outcome.description):
            return replace(outcome, error=lost.error)
        if written == b"":
            return outcome
        result, error = read_result(written, secrets)
        return replace(outcome, result=result, error=error)

    def forget(self, task_id: str) -> None:
        if task_id in self._read_ids:
            self._read_ids.remove(task_id)
            self._remove(task_id)

    def keep_only(self, open_ids: Container[str]) -> None:
        """Removes the files that an earlier runner left behind, since they are not masked."""
        for path in self._folder.glob(f"*{RESULT_SUFFIX.decode()}"):
            if path.stem not in open_ids:
                self._remove(path.stem)

    def _remove(self, task_id: str) -> None:
        with suppress(OSError):
            os.unlink(self._file_of(task_id))

    def _file_of(self, task_id: str) -> bytes:
        return os.fsencode(self._folder / task_id) + RESULT_SUFFIX
