"""Putting a backup in place of a home's log."""

import secrets
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from latchlog.adapters.audit.copies import drafting_log, written
from latchlog.adapters.audit.files import PathLike, drafting, failing_as
from latchlog.adapters.audit.local import LocalAudits
from latchlog.adapters.home.layout import Home
from latchlog.adapters.secrets import vault
from latchlog.adapters.stores import archives
from latchlog.adapters.stores.choosing import allow_running, store_url
from latchlog.adapters.stores.home_values import HomeValues
from latchlog.adapters.stores.saved_mark import save_mark
from latchlog.adapters.stores.sqlite.connections import remove_database
from latchlog.adapters.stores.sqlite.history import open_history
from latchlog.adapters.stores.sqlite.log import SqliteReader, open_reader, open_store
from latchlog.adapters.system.durable_files import make_folder, sync_folder
from latchlog.adapters.system.garbage import collecting_less_often
from latchlog.engine.audit.chain import verify
from latchlog.engine.audit.results import Progress, Restored
from latchlog.engine.cluster.high_water_mark import HighWaterMark
from latchlog.engine.log.reading import time_at_end
from latchlog.engine.log.rebuild import Projector
from latchlog.engine.model.commits import CorruptLog, Head, seal
from latchlog.engine.model.entries import LogRestored
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.records import Secret
from latchlog.engine.rules.clock import waiting_jobs_warning
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.input_order import jump_while_stopped
from latchlog.engine.rules.transaction import Transaction
from latchlog.projections.state import State

REPLACED = "replaced"
# About how much of a restore's time has passed when it begins to fold the log.
COPYING_PERCENT = 25


async def restore(
    backup: PathLike, home: Home, actor: str, checkpoints: list[Head] | None = None, progress: Progress | None = None
) -> Restored:
    """Nothing in the home changes until the backup has been verified. `progress` is told a percentage."""
    source = Path(backup)
    if not source.is_file():
        raise Refused("not_found", f"there is no backup at {source}")
    if home.store.exists() or store_url(home, None) is not None:
        raise Refused("not_allowed", "this home's log is in PostgreSQL; restore into a new home, then `latchlog copy`")
    with home.locked(), failing_as(f"{home.path} cannot be written"), collecting_less_often():
        with tempfile.TemporaryDirectory(prefix=".latchlog-", dir=home.path) as folder:
            draft = Path(folder, home.log.name)
            history = Path(folder, home.history.name)
            async with open_reader(source) as log:
                head = await log.head()

                def stage(start_percent: int, end_percent: int, position: int) -> None:
                    if progress is not None:
                        progress(start_percent + (end_percent - start_percent) * position // head.position)

                await _copy_verified(log, draft, home, checkpoints or [], partial(stage, 0, COPYING_PERCENT))
                await _bring_archives(log, home)
            state, new_head = await _begin_incarnation(
                draft, history, home, actor, partial(stage, COPYING_PERCENT, 100)
            )
            replaced = _set_aside(home)
            draft.replace(home.log)
            sync_folder(home.path)
            await save_mark(home, HighWaterMark.of(state, new_head))
            # Without it, the engine would fold the whole log again as it starts.
            remove_database(home.history)
            history.replace(home.history)
        await allow_running(HomeValues(home.shared))
    notes = _missing_secrets(state, home)
    if warning := waiting_jobs_warning(state):
        notes.append(f"{warning}.")
    return Restored(head.position, state.incarnation, str(replaced) if replaced else None, notes)


async def _copy_verified(
    log: SqliteReader, draft: Path, home: Home, checkpoints: list[Head], progress: Progress
) -> None:
    """Archives are looked for beside the backup, and then in the home."""
    blocks = await log.blocks()
    if not all(archives.archive_path(log.archives, file).exists() for file in {block.file for block in blocks}):
        log.archives = home.path / archives.FOLDER
    async with drafting_log(draft, blocks) as write:
        result = await verify(written(LocalAudits(log, home).commits(), write), checkpoints, progress)
        if result.fault is not None or not result.position:
            why = result.fault.text if result.fault else "it holds no entries"
            raise CorruptLog(f"nothing was restored, because {log.path} does not verify: {why}")


async def _bring_archives(log: SqliteReader, home: Home) -> None:
    folder = home.path / archives.FOLDER
    for file in {block.file for block in await log.blocks()}:
        make_folder(folder)
        if not log.archives.samefile(folder):
            with drafting(archives.archive_path(folder, file)) as draft:
                shutil.copyfile(archives.archive_path(log.archives, file), draft)


async def _begin_incarnation(
    draft: Path, history_file: Path, home: Home, actor: str, progress: Progress
) -> tuple[State, Head]:
    async with open_store(draft) as log, open_history(history_file, writable=True) as history:
        log.archives = home.path / archives.FOLDER
        await history.check(log)
        projector = Projector(state := State(), Head(), history)
        await projector.catch_up(log, progress)
        await projector.close()
        d, now = Decision(state, history), datetime.now(UTC)
        last_time = await time_at_end(log, projector.head)
        transaction = Transaction(d, now)
        transaction.record(LogRestored(0, now, actor, None, secrets.token_hex(4)))
        for jump in jump_while_stopped(last_time, now):
            transaction.record(jump)
        await log.append_all(seal(d.entries, projector.head))
        return state, await log.head()


def _set_aside(home: Home) -> Path | None:
    """Keeps the present log under another name. The home is never without a whole log, so a crash here is harmless."""
    wal, shm = Path(f"{home.log}-wal"), Path(f"{home.log}-shm")
    if not home.log.exists() and not wal.exists():
        return None
    make_folder(home.path / REPLACED)
    folder = Path(tempfile.mkdtemp(prefix=f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-", dir=home.path / REPLACED))
    (folder / archives.FOLDER).symlink_to(Path("..", "..", archives.FOLDER))
    if wal.exists():
        with drafting(folder / wal.name) as draft:
            shutil.copyfile(wal, draft)
    if home.log.exists():
        (folder / home.log.name).hardlink_to(home.log)
        with suppress(sqlite3.Error), closing(sqlite3.connect(home.log)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    sync_folder(folder)
    sync_folder(folder.parent)
    # SQLite would apply an old write-ahead log to the new file.
    wal.unlink(missing_ok=True)
    shm.unlink(missing_ok=True)
    sync_folder(home.path)
    return folder


def _missing_secrets(state: State, home: Home) -> list[str]:
    named = [value for value in state.properties.values() if isinstance(value, Secret)]
    missing = [each.name for each in named if not (home.path / vault.FOLDER / each.version).exists()]
    way_out = f"put back {vault.KEY_FILE} and {vault.FOLDER}/, or set them again"
    return [f"The home lacks the secrets {', '.join(missing)}; {way_out}."] if missing else []
