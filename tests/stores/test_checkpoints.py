"""When the SQLite store moves commits from the write-ahead log to the file."""

import math
import sqlite3

import pytest

from latchlog.adapters.stores.sqlite import log
from latchlog.engine.model.commits import Commit

DATA = b"x" * log.CHECKPOINT_EVERY_BYTES
COMMITS = [Commit(1, 1, "a", DATA), Commit(2, 2, "b", b"small")]


@pytest.mark.parametrize(("quick_s", "is_moved"), [(math.inf, True), (0, False)])
async def test_only_a_quick_disk_is_checkpointed_early(tmp_path, monkeypatch, quick_s, is_moved):
    monkeypatch.setattr(log, "QUICK_COMMIT_S", quick_s)
    async with log.open_store(tmp_path / "log.db") as store:
        for commit in COMMITS:
            await store.append(commit)
        assert (store.path.stat().st_size > len(DATA)) is is_moved
        assert await store.read(0) == COMMITS


async def test_a_checkpoint_that_fails_fails_no_commit(tmp_path, monkeypatch):
    failed = []

    def refuse_checkpoints(action, name, *rest):
        if name != "wal_checkpoint":
            return sqlite3.SQLITE_OK
        failed.append(name)
        return sqlite3.SQLITE_DENY

    async with log.open_store(tmp_path / "log.db") as store:
        await store._writer.set_authorizer(refuse_checkpoints)
        for commit in COMMITS:
            await store.append(commit)
        await store._checkpointing
        assert failed
        assert await store.read(0) == COMMITS
