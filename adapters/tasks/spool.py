"""The spool folder: where tasks' output is, and how long it stays."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

OUTPUT = "output"
DESCRIPTIONS = "descriptions"
JOURNAL = "journal"
BOOT = "boot"
KEEPER_LOCK = "keeper.lock"
KEEPER_LOG = "keeper.log"
KEEPER_SOCKET = "keeper.sock"


def create_spool(spool: Path) -> None:
    for folder in (spool, spool / OUTPUT, spool / DESCRIPTIONS):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    spool.chmod(0o700)


def output_path(spool: Path, task_id: str) -> Path:
    """The file grows while the task runs, and is absent if the task wrote nothing."""
    return spool / OUTPUT / task_id


def prune_output(spool: Path, older_than: datetime) -> None:
    """Deletes the output of tasks that ended before `older_than`, unless their end is yet to be recorded."""
    from latchlog.adapters.tasks.journal import History

    cutoff = older_than.timestamp()
    old = []
    with suppress(FileNotFoundError), os.scandir(spool / OUTPUT) as files:
        for file in files:
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < cutoff:
                    old.append(file.name)
    # Read after the listing, so that it covers every task listed.
    open_tasks = History(spool).records
    for task_id in old:
        if task_id not in open_tasks:
            output_path(spool, task_id).unlink(missing_ok=True)
