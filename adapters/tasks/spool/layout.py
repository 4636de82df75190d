"""The spool folder: where the keeper's files and the tasks' output are."""

from pathlib import Path

OUTPUT = "output"
DESCRIPTIONS = "descriptions"
HELD_BACK = "held-back"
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
    """Where a task's output is. The file grows while the task runs, and is absent if the task wrote nothing."""
    return spool / OUTPUT / task_id
