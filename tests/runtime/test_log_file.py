"""The log as a file that people and programs can get at."""

import sqlite3
from contextlib import closing

import pytest

import latchlog
from latchlog import LatchlogError, RaiseEvent, Unavailable
from latchlog.adapters.app import open_read_only
from tests.replaying import assert_home_replays
from tests.runtime.harness import DEFINITIONS, healthy, sql

UNGUARDED = "DROP TRIGGER commits_never_change; DROP TRIGGER commits_never_go;"


@pytest.fixture
async def log(home):
    async with latchlog.open(home, DEFINITIONS) as engine:
        for number in range(3):
            await engine.raise_event("A", comment=f"number {number}\n" + "x" * 3000)
        await engine.submit("Quick")
    return home / "log.db"


def files_of(home):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [home, *home.rglob("*")]}


async def test_reads_with_no_engine_write_nothing(home, log):
    before = files_of(home)
    async with open_read_only(home) as reader:
        assert (await reader.status()).events["A"].pending == 2
        assert (len(await reader.jobs()), len(await reader.events("A"))) == (1, 3)
    assert files_of(home) == before


async def test_reading_a_home_that_is_not_there_makes_none(home):
    with pytest.raises(LatchlogError, match="there is no log"):
        await open_read_only(home).__aenter__()
    assert not home.exists()


async def test_a_reader_beside_an_engine_keeps_to_its_moment(home, log, frequent_snapshots):
    async with latchlog.open(home) as engine, open_read_only(home) as reader:
        await engine.execute_many([latchlog.SubmitJob("Quick")] * 20)
        await engine.execute_many([latchlog.SubmitJob("Quick")] * 20)
        assert len(await reader.jobs()) == 1


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE commits SET entries = ''",
        "DELETE FROM commits",
        "INSERT INTO commits SELECT last + 5, last + 2, hash, entries FROM commits ORDER BY last DESC LIMIT 1",
        "REPLACE INTO commits SELECT last, first, hash, '' FROM commits LIMIT 1",
        "REPLACE INTO commits SELECT min(last), max(last) + 1, '', '' FROM commits",
    ],
)
async def test_the_log_is_append_only(home, log, statement):
    with pytest.raises(sqlite3.IntegrityError, match=r"append-only|must follow"):
        sql(log, statement)
    assert_home_replays(home)


async def test_plain_sql_shows_a_row_for_each_entry(home, log):
    async with latchlog.open(home) as engine:
        expected = [(entry.position, entry.type, entry.actor, entry.cause) async for entry in engine.entries()]
        with closing(sqlite3.connect(log)) as connection:
            assert connection.execute("SELECT position, type, actor, cause FROM entries").fetchall() == expected


def replaced_by_a_foreign_database(log):
    log.unlink()
    sql(log, "CREATE TABLE customers (name)")


@pytest.mark.parametrize(
    ("mishap", "complaint"),
    [
        (lambda log: log.write_text("not a database\n" * 100), "not a database"),
        (lambda log: log.write_bytes(log.read_bytes()[:-8192]), "malformed"),
        (replaced_by_a_foreign_database, "not a Latchlog log"),
        (lambda log: sql(log, "PRAGMA user_version = 99"), "format 99, which needs a newer Latchlog"),
        (lambda log: log.write_bytes(log.read_bytes().replace(b"number 1", b"number 7")), "damaged or was altered"),
        (lambda log: sql(log, f"{UNGUARDED} DELETE FROM commits WHERE entries LIKE '%number 1%'"), "damaged"),
        (
            lambda log: sql(log, f"{UNGUARDED} UPDATE commits SET last = 99 WHERE entries LIKE '%engine.stopped%'"),
            "damaged",
        ),
    ],
    ids=["text", "cut short", "foreign", "newer", "altered", "a commit removed", "a position altered"],
)
async def test_an_unusable_log_is_named_and_left_as_it_is(home, log, mishap, complaint):
    mishap(log)
    before = log.read_bytes()
    for opening in (open_read_only, latchlog.open):
        with pytest.raises(LatchlogError, match=complaint):
            await opening(home).__aenter__()
    assert log.read_bytes() == before


async def test_a_copy_without_a_write_ahead_log_can_be_served(home, log):
    sql(log, "PRAGMA journal_mode = DELETE")
    async with latchlog.open(home) as engine:
        await engine.raise_event("A")
        assert len(await engine.events("A")) == 4


@pytest.mark.parametrize("name", ["log.db", "log.db-wal"])
async def test_nothing_is_acknowledged_while_the_log_is_gone(home, monkeypatch, name):
    monkeypatch.setattr("latchlog.adapters.stores.sqlite.log.LOOK_FOR_FILES_EVERY_S", -1)
    async with latchlog.open(home, DEFINITIONS) as engine:
        (home / name).rename(home / "elsewhere")
        with pytest.raises(Unavailable, match="is gone"):
            await engine.execute(command := RaiseEvent("A", request_id="r"))
        assert "is gone" in engine._node.runtime.failure
        (home / "elsewhere").rename(home / name)
        await healthy(engine)
        await engine.execute(command)
        assert len(await engine.events("A")) == 1
    assert_home_replays(home)


async def test_the_engine_resumes_when_a_lock_on_the_log_is_let_go(home):
    async with latchlog.open(home, DEFINITIONS) as engine:
        with closing(sqlite3.connect(home / "log.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(Unavailable, match="locked"):
                await engine.raise_event("A")
        await healthy(engine)
        await engine.raise_event("A")
        assert len(await engine.events("A")) == 1
