"""What is particular to PostgreSQL."""

import asyncio
import socket
import subprocess
import sys

import pytest

import latchlog
from latchlog.engine.model.errors import Unavailable
from tests.postgres import PASSWORD, refusal_of_sql, running_postgres, sql
from tests.stores.helpers import commit_after, fill, refusal_to_open
from tests.waiting import until


async def test_an_old_epoch_cannot_append_though_it_is_still_connected(open_store, postgres_url):
    async with open_store(postgres_url) as old:
        assert await old.claim_if_vacant()
        commits = await fill(old, "a")
        await sql(postgres_url, "UPDATE head SET epoch = epoch + 1")
        with pytest.raises(Unavailable, match="no longer its writer"):
            await old.append(commit_after(commits[0].head, "b"))
        assert (await old.read(0), old.epoch) == (commits, None)


async def test_one_of_many_claims_wins(open_store, postgres_url):
    async def claim():
        async with open_store(postgres_url) as store:
            return await store.claim(0, None)

    assert sorted(await asyncio.gather(*(claim() for _ in range(4)))) == [False, False, False, True]


async def test_a_writer_frozen_with_the_head_locked_is_replaced(open_store, postgres_url):
    async with open_store(postgres_url) as old, open_store(postgres_url) as new:
        assert await old.claim_if_vacant()
        assert not await new.claim_if_vacant()
        async with old._writer.use() as connection:
            await connection.execute("SET idle_in_transaction_session_timeout = 0; BEGIN; UPDATE head SET position = 9")
        assert await new.claim(old.epoch, None)
        assert await fill(new, "a") == await new.read(0)


async def test_the_log_cannot_be_truncated(open_store, postgres_url):
    async with open_store(postgres_url):
        assert "append-only" in await refusal_of_sql(postgres_url, "TRUNCATE commits")


@pytest.mark.parametrize(("asked", "used"), [("off", "on"), ("local", "on"), ("remote_apply", "remote_apply")])
async def test_commits_are_synchronous_whatever_is_asked(postgres_url, asked, used):
    assert await sql(f"{postgres_url}&synchronous_commit={asked}", "SHOW synchronous_commit") == [(used,)]


async def test_a_server_that_does_not_sync_is_refused(postgres, tmp_path):
    with running_postgres() as server:
        server.stop()
        server.start("fsync=off")
        assert "runs with fsync off" in await refusal_to_open(tmp_path, server.new_url())


async def test_a_schema_with_other_tables_is_left_alone(postgres_url, tmp_path):
    schema = postgres_url.rpartition("=")[2]
    await sql(postgres_url, f"CREATE SCHEMA {schema}")
    await sql(postgres_url, "CREATE TABLE ledger ()")
    assert "is not a Latchlog log" in await refusal_to_open(tmp_path, postgres_url)
    assert await sql(postgres_url, f"SELECT tablename FROM pg_tables WHERE schemaname = '{schema}'") == [("ledger",)]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://latchlog:tops3cret@{here}/postgres", "password authentication failed"),
        ("postgresql://{here}/postgres?user=latchlog&password=tops3cret", "password authentication failed"),
        ("postgresql://latchlog:tops3cret@{closed}/postgres", "cannot be used"),
        ("postgresql://latchlog:x@tops3cret@{here}/postgres", "%40"),
        ("postgresql://latchlog:tops3cret/x@{here}/postgres", "%2F"),
        ("postgresql://latchlog:tops3cret#x@{here}/postgres", "%23"),
        ("postgresql://latchlog:tops3cret/postgres", "cannot be read"),
        ("postgresql://latchlog:tops3cret@{here}/postgres?schema=a;b", "lower-case letters"),
        ("postgresql://latchlog:tops3cret@{here}/postgres?sslmode=sometimes", "an option that cannot be read"),
        ("mysql://latchlog:tops3cret@{here}/postgres", "must read postgresql://"),
        ("user=latchlog password=tops3cret", "must read postgresql://"),
    ],
)
async def test_errors_name_the_cause_and_no_password(postgres, tmp_path, url, cause):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = url.format(here=f"127.0.0.1:{postgres.port}", closed=f"127.0.0.1:{unused.getsockname()[1]}")
        shown = await refusal_to_open(tmp_path, url)
    assert cause in shown
    assert "tops3cret" not in shown


async def test_the_password_reaches_neither_tasks_nor_the_home(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("LATCHLOG_STORE", postgres_url)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    (path := tmp_path / "latchlog.yaml").write_text("jobs: {Show: {run: env > seen}}")
    async with latchlog.open(tmp_path / "home", path) as engine:
        await engine.wait(await engine.submit("Show"))
    assert "LATCHLOG_JOB_ID" in (tmp_path / "seen").read_text()
    assert [file for file in tmp_path.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()] == []


async def test_a_home_is_not_started_on_the_wrong_store(postgres_url, tmp_path):
    async with latchlog.open(tmp_path / "own"):
        pass
    assert "move it there with `latchlog copy`" in await refusal_to_open(tmp_path / "own", postgres_url)
    async with latchlog.open(tmp_path / "node", store=postgres_url) as engine:
        await until(engine.nodes)
    assert "give its URL with --store" in await refusal_to_open(tmp_path / "node", None)
    assert not (tmp_path / "node" / "log.db").exists()


def test_only_this_store_needs_the_extra(tmp_path):
    program = """
import asyncio, sys, latchlog
sys.modules["asyncpg"] = None
async def main():
    async with latchlog.open("a"):
        pass
    try:
        await latchlog.open("b", store="postgresql:///unused").__aenter__()
    except latchlog.LatchlogError as error:
        print(error)
asyncio.run(main())
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "pip install 'latchlog[postgres]'" in result.stdout
