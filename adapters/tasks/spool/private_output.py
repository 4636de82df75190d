"""The output of tasks that were given private events, which an erasure must find.

Before such a task starts, a mark in the spool durably names the encryption keys that opened its events. The mark stays
as long as the output may. What else the task says, its description, goes into that output and not into the log.
"""

import os
from collections.abc import Callable, Collection, Container, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from latchlog.adapters.system.durable_files import make_folder, sync_folder, write_atomically
from latchlog.adapters.tasks.keeper_protocol import Outcome
from latchlog.adapters.tasks.spool.journal import JournalReader
from latchlog.adapters.tasks.spool.layout import DESCRIPTIONS, OUTPUT, output_path
from latchlog.engine.model.records import Output

MARKS = "private"


def mark(spool: Path, task_id: str, key_ids: Collection[str]) -> None:
    if not is_marked(spool, task_id):
        make_folder(spool / MARKS)
        write_atomically(spool / MARKS / task_id, " ".join(key_ids).encode(), replace=True)


def is_marked(spool: Path, task_id: str) -> bool:
    return (spool / MARKS / task_id).exists()


def read_marks(spool: Path) -> dict[str, list[str]]:
    """The key ids of each marked task."""
    marks = {}
    for path in (spool / MARKS).glob("[!.]*"):
        with suppress(FileNotFoundError):
            marks[path.name] = path.read_text(errors="replace").split()
    return marks


def sweep(
    spool: Path, marks: Mapping[str, list[str]], open_ids: Container[str], is_erased: Callable[[str], bool]
) -> bool:
    """Destroys the output that an erased key led to, and drops the marks that are no longer needed.

    Take `open_ids` after the `marks`. Returns whether such a task is still running, and so may print more."""
    if not marks:
        return False
    unrecorded = JournalReader(spool).records
    is_unfinished = False
    needless = []
    for task_id, key_ids in marks.items():
        is_over = task_id not in open_ids and task_id not in unrecorded
        if any(map(is_erased, key_ids)):
            output_path(spool, task_id).unlink(missing_ok=True)
            is_unfinished |= not is_over
        if is_over and not output_path(spool, task_id).exists():
            needless.append(task_id)
    # Or a power cut could bring back output that has lost its mark.
    sync_folder(spool / OUTPUT)
    for task_id in needless:
        (spool / DESCRIPTIONS / task_id).unlink(missing_ok=True)
        (spool / MARKS / task_id).unlink(missing_ok=True)
    return is_unfinished


def fit_to_log(spool: Path, task_id: str, outcome: Outcome) -> Outcome:
    """Moves a private task's description into its output. It drops that output's digest, which could be guessed at."""
    output = outcome.output and replace(outcome.output, digest="")
    if outcome.description:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with suppress(OSError), open(os.open(output_path(spool, task_id), flags, 0o600), "ab") as file:
            file.write(f"[latchlog: its description: {outcome.description}]\n".encode(errors="replace"))
            output = Output(file.tell(), "", output.dropped if output else 0)
    return replace(outcome, description=None, output=output)
