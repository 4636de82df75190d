"""A reader that opened a log with no engine, while one starts and stops."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import latchlog
from latchlog.adapters.app import open_read_only
from latchlog.adapters.stores.sqlite.connections import Reader
from latchlog.adapters.stores.sqlite.log import open_reader
from latchlog.engine.model.definitions import Definitions, EventDefinition
from latchlog.engine.model.errors import LatchlogError, Unavailable


def add_rows(path, count):
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS rows (text);")
        with writer:
            writer.executemany("INSERT INTO rows VALUES (?)", [("x" * 500,)] * count)


def count_rows(connection):
    return connection.execute("SELECT count(*) FROM rows").fetchone()[0]


async def raise_many(home, count):
    async with latchlog.open(home, Definitions(events={"Tick": EventDefinition()})) as engine:
        await engine.execute_many([latchlog.RaiseEvent("Tick", comment="x" * 200)] * count)


def test_a_query_that_a_writer_overtakes_is_asked_again(tmp_path):
    add_rows(path := tmp_path / "file.db", 10)
    writes = [500]

    def overtaken(connection):
        before = count_rows(connection)
        if writes:
            add_rows(path, writes.pop())
        return before, count_rows(connection)

    with closing(Reader(path)) as reader:
        assert reader.run_blocking(overtaken) == (510, 510)
    assert [each.name for each in tmp_path.iterdir()] == ["file.db"]


def test_a_file_put_in_its_place_is_not_taken_for_it(tmp_path):
    add_rows(path := tmp_path / "file.db", 10)
    add_rows(other := tmp_path / "other.db", 20)
    with closing(Reader(path)) as reader:
        other.replace(path)
        with pytest.raises(Unavailable, match="was replaced"):
            reader.run_blocking(count_rows)


def test_a_read_only_copy_with_a_write_ahead_log_but_no_index_is_read_whole(tmp_path):
    add_rows(path := tmp_path / "file.db", 10)
    user = os.geteuid()
    # Not under pytest's temporary folder, which only its owner can enter.
    with closing(sqlite3.connect(path)) as crashed, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        count_rows(crashed)
        add_rows(path, 5)
        for name in ("file.db", "file.db-wal"):
            Path(shutil.copy(tmp_path / name, folder)).chmod(0o444)
        Path(folder).chmod(0o555)
        os.seteuid(user or 65534)
        try:
            with closing(Reader(Path(folder, "file.db"))) as reader:
                assert reader.run_blocking(count_rows) == 15
        finally:
            os.seteuid(user)


async def test_a_home_is_read_whole_after_an_engine_came_and_went(tmp_path):
    await raise_many(tmp_path, 300)
    async with open_read_only(tmp_path) as queries:
        end = (await queries.status()).position
        await raise_many(tmp_path, 3000)
        assert [entry.position async for entry in queries.entries()] == list(range(1, end + 1))
        assert (await queries._reader.service.present.log.head()).position > end + 3000


async def test_a_log_is_followed_into_the_write_ahead_log_of_an_engine_that_started(tmp_path):
    await raise_many(tmp_path, 1)
    async with open_reader(tmp_path / "log.db") as log, latchlog.open(tmp_path) as engine:
        receipt = await engine.raise_event("Tick")
        assert (await log.head()).position >= receipt.position


async def test_a_log_that_is_being_created_is_not_called_foreign(tmp_path):
    (tmp_path / "log.db").touch()
    with pytest.raises(LatchlogError, match="just creating it"):
        async with open_read_only(tmp_path):
            pass
