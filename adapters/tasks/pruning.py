"""Removes tasks' old output from the spool."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from latchlog.adapters.tasks.journal import JournalReader
from latchlog.adapters.tasks.spool import OUTPUT, output_path


def prune_output(spool: Path, older_than: datetime) -> None:
    """Deletes the output of tasks that ended before `older_than`, unless their end is yet to be recorded."""
    cutoff = older_than.timestamp()
    old = []
    with suppress(FileNotFoundError), os.scandir(spool / OUTPUT) as files:
        for file in files:
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < cutoff:
                    old.append(file.name)
    # Read after the listing, so that it covers every task listed.
    open_tasks = JournalReader(spool).records
    for task_id in old:
        if task_id not in open_tasks:
            output_path(spool, task_id).unlink(missing_ok=True)
