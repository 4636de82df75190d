"""Archives, backups and restores, with a real engine."""

import asyncio
import gzip
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import latchlog
from latchlog.adapters.audit import archiving
from latchlog.adapters.audit.files import read_export
from latchlog.adapters.audit.migrating import copy_log
from latchlog.adapters.audit.restoring import restore
from latchlog.adapters.home.layout import Home
from latchlog.engine.audit.chain import verify
from latchlog.engine.model.commits import CorruptLog, Head
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable
from tests import postgres
from tests.audit.logs import commits_of, store
from tests.engines import alerts
from tests.replaying import assert_home_replays
from tests.rules.harness import Bench
from tests.waiting import until

DEFINITIONS = """
events: {Old: {}, In: {}}
jobs: {Month: {wait: [{event: In, auto_submit: always, clears: true}]}, Long: {run: sleep 1}}
"""
NOW = datetime.now(UTC)
JUNE, DECEMBER = NOW - timedelta(days=200), NOW - timedelta(days=45)


def a_year():
    sim = Bench(DEFINITIONS, start=(NOW - timedelta(days=361)).isoformat())
    for month in range(12):
        sim.raises("Old", comment=f"month {month}")
        for _ in range(20):
            sim.raises("In", comment="x" * 1_000)
        sim.wait("30d")
    return sim


YEAR = a_year()


@pytest.fixture
async def home(tmp_path):
    return await store(commits_of(YEAR.log), tmp_path / "home")


def sql(path, query):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query).fetchall()


async def assert_whole(home):
    for cache in home.glob("history.db*"):
        cache.unlink()
    async with latchlog.open(home) as engine:
        assert [entry async for entry in engine.entries()][: len(YEAR.log)] == YEAR.log
        assert (await engine.status()).events["Old"].pending == 11
    assert_home_replays(home)


async def test_eleven_of_twelve_months_are_archived(home, tmp_path):
    async with latchlog.open(home) as engine:
        checkpoint, shares = await engine.checkpoint(), []
        first, second = await engine.archive(JUNE), await engine.archive(DECEMBER, progress=shares.append)
        assert first.entries + second.entries == second.position == sum(each.time < DECEMBER for each in YEAR.log)
        assert shares == sorted(shares) and shares[-1] == 1
        assert (await engine.archive(DECEMBER)).file is None
        assert (await engine.verify([checkpoint])).proven == checkpoint.position
        assert (await engine.replay()).ok
        assert (await engine.why(YEAR.jobs()[0].id)).cause.because[0].type == "event.raised"
        assert (await engine.status(at=JUNE)).events["Old"].pending == 5
        await engine.export(tmp_path / "export")
    files = sorted((home / "archives").iterdir())
    assert (tmp_path / "export").read_bytes().startswith(gzip.decompress(b"".join(f.read_bytes() for f in files)))
    assert (await verify(read_export(tmp_path / "export"), [checkpoint])).ok
    assert sql(home / "log.db", "SELECT min(position) FROM entries") == [(second.position + 1,)]
    assert sql(
        home / "log.db", "SELECT freelist_count > page_count / 2 FROM pragma_freelist_count, pragma_page_count"
    ) == [(1,)]
    for statement in (
        "DELETE FROM commits WHERE last = (SELECT min(last) FROM commits)",
        "UPDATE commits SET hash = ''",
        "DELETE FROM archived",
        "UPDATE archived SET last = last + 1",
    ):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            sql(home / "log.db", statement)
    await assert_whole(home)
    async with latchlog.open(home) as engine:
        await engine.clear_event("Old")
        assert (await engine.status()).raised[0].comment == "month 1"


async def test_archiving_everything_beside_callers_and_a_reader(home):
    async def copy():
        return [entry.position async for entry in engine.entries()]

    async def call():
        return [await engine.raise_event("In") for _ in range(50)]

    async with latchlog.open(home) as engine:
        result, positions, _ = await asyncio.gather(engine.archive(NOW + timedelta(days=1)), copy(), call())
        assert result.position > len(YEAR.log) and positions == list(range(1, len(positions) + 1))
        assert len(await engine.jobs("Month")) == 290
    await assert_whole(home)


async def test_a_start_needs_no_archive_but_a_check_does(home):
    async with latchlog.open(home) as engine:
        await engine.archive(DECEMBER)
    (file,) = (home / "archives").iterdir()
    content = file.read_bytes()
    file.unlink()
    async with latchlog.open(home) as engine:
        with pytest.raises(Unavailable, match=file.name):
            await engine.verify()
        file.write_bytes(content[:-20] + bytes(20))
        result = await engine.verify()
        assert file.name in result.fault.text and result.fault.first == result.position + 1 > 1


async def test_a_copy_that_reads_back_wrong_moves_nothing(home, monkeypatch):
    packed = archiving.packed
    monkeypatch.setattr(archiving, "packed", lambda commits: packed(commits)[:-1])
    async with latchlog.open(home) as engine:
        with pytest.raises(CorruptLog):
            await engine.archive(DECEMBER)
    assert sql(home / "log.db", "SELECT min(first), (SELECT count(*) FROM archived) FROM commits") == [(1, 0)]


CRASH = """
import asyncio, os, sys
from datetime import datetime
import latchlog

async def main(home, before, share):
    async with latchlog.open(home) as engine:
        if share == "listed":
            engine._node.log.drop_archived = lambda until: os._exit(9)
        crash = lambda done: share != "listed" and done >= float(share) and os._exit(9)
        await engine.archive(datetime.fromisoformat(before), progress=crash)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.parametrize("share", ["0.1", "0.61", "listed", "0.81"])
async def test_a_crash_at_each_step_leaves_a_whole_log_and_the_next_archive_finishes(home, share):
    assert subprocess.run([sys.executable, "-c", CRASH, home, DECEMBER.isoformat(), share]).returncode == 9
    await assert_whole(home)
    async with latchlog.open(home) as engine:
        result = await engine.archive(DECEMBER)
    assert sql(home / "log.db", "SELECT min(first) FROM commits") == [(result.position + 1,)]
    assert len(list((home / "archives").iterdir())) == 1
    await assert_whole(home)


async def test_a_backup_names_what_to_keep_and_restores_elsewhere(home, tmp_path):
    (safe := tmp_path / "safe").mkdir()
    async with latchlog.open(home) as engine:
        await engine.backup(safe / "log.db")
        await engine.execute({"type": "property.set", "name": "Key", "value": "hunter22", "secret": True})
        archived = await engine.archive(NOW + timedelta(days=1))
        backup = await engine.backup(safe / "log.db")
    assert backup.keep == [archived.file.removeprefix(f"{home}/"), "secret.key", "secrets/"]
    new = Home(tmp_path / "new")
    with pytest.raises(Unavailable, match="put it back"):
        await restore(safe / "log.db", new, "user:ops")
    assert not new.log.exists()
    shutil.copytree(home / "archives", safe / "archives")
    assert_home_replays(safe)
    result = await restore(safe / "log.db", new, "user:ops", [Head(backup.position, backup.hash)])
    assert (result.position, result.replaced) == (backup.position, None)
    assert "lacks the secrets Key" in result.notes[0]
    await assert_whole(new.path)


async def test_a_restore_starts_paused_keeps_the_old_log_and_runs_nothing_twice(home, tmp_path):
    async with latchlog.open(home) as engine:
        job = await engine.submit("Long")
        await engine.backup(tmp_path / "backup")
        await engine.execute({"type": "job.kill", "job": job})
        await engine.wait(job)
        with pytest.raises(LatchlogError, match="another engine"):
            await restore(tmp_path / "backup", Home(home), "user:ops")
    before = (home / "log.db").read_bytes()
    result = await restore(tmp_path / "backup", Home(home), "user:ops")
    assert Home(result.replaced).log.read_bytes() == before
    async with latchlog.open(home) as engine:
        assert (await engine.status()).paused and (await engine.job(job)).status == "Unknown"
        (entry,) = [entry async for entry in engine.entries() if entry.type == "log.restored"]
        assert (entry.position, entry.actor, entry.incarnation) == (result.position + 1, "user:ops", result.incarnation)
    assert_home_replays(home)


async def test_a_bad_backup_changes_nothing(home, tmp_path):
    shutil.copy(home / "log.db", tmp_path / "changed")
    sql(tmp_path / "changed", "DROP TRIGGER commits_never_change")
    sql(tmp_path / "changed", "UPDATE commits SET entries = replace(entries, 'month 3', 'month 4')")
    (tmp_path / "text").write_text("no database" * 100)
    await store([], tmp_path / "blank")
    before = (home / "log.db").read_bytes()
    for name in ("changed", "text", "absent", "blank/log.db"):
        with pytest.raises(LatchlogError, match=name):
            await restore(tmp_path / name, Home(home), "user:ops")
    assert (home / "log.db").read_bytes() == before and not (home / "replaced").exists()


async def test_a_backup_that_misses_a_checkpoint_or_misnames_its_archives_is_not_restored(home, tmp_path):
    async with latchlog.open(home) as engine:
        await engine.archive(DECEMBER)
        backup = await engine.backup(tmp_path / "backup")
    before = sorted(home.rglob("*")), (home / "log.db").read_bytes()
    for checkpoint in (Head(backup.position, "0" * 64), Head(backup.position + 1, backup.hash)):
        with pytest.raises(LatchlogError, match=r"does not verify.*checkpoint"):
            await restore(tmp_path / "backup", Home(home), "user:ops", [checkpoint])
    sql(tmp_path / "backup", "DROP TRIGGER archived_never_changes")
    sql(tmp_path / "backup", f"UPDATE archived SET hash = '{'0' * 64}'")
    with pytest.raises(LatchlogError, match=r"does not verify.*list of archives"):
        await restore(tmp_path / "backup", Home(home), "user:ops")
    assert (sorted(home.rglob("*")), (home / "log.db").read_bytes()) == before


async def test_a_log_that_is_ruined_is_still_kept(home, tmp_path):
    shutil.copy(home / "log.db", tmp_path / "backup")
    (home / "log.db").write_bytes(b"ruined" * 1_000)
    (home / "log.db-wal").write_bytes(b"its tail")
    kept = Home((await restore(tmp_path / "backup", Home(home), "user:ops")).replaced).path
    assert ((kept / "log.db").read_bytes(), (kept / "log.db-wal").read_bytes()) == (b"ruined" * 1_000, b"its tail")
    await assert_whole(home)


async def test_one_archive_at_a_time(home):
    async with latchlog.open(home) as engine:
        results = await asyncio.gather(engine.archive(JUNE), engine.archive(JUNE), return_exceptions=True)
    assert [isinstance(each, Refused) for each in results] == [False, True]


async def test_old_history_is_archived_unasked_and_a_failure_is_an_alert(home):
    (home / "archives").write_text("a file in the way")
    async with latchlog.open(home, archive_after=timedelta(days=45)) as engine:
        (alert,) = await until(lambda: alerts(engine, "archive_failed"))
        assert "archives cannot be written" in alert.text
    (home / "archives").unlink()
    async with latchlog.open(home, archive_after=timedelta(days=45)) as engine:
        await until(lambda: "archives" not in engine._node.runtime.state.alerted)
    assert sql(home / "log.db", "SELECT min(first) FROM commits") == [(sum(e.time < DECEMBER for e in YEAR.log) + 1,)]
    await assert_whole(home)


async def test_every_node_sees_the_whole_of_an_archived_log_in_postgresql(home, tmp_path, postgres_url, monkeypatch):
    monkeypatch.setattr(archiving, "BLOCK_BYTES", 20_000)
    await copy_log(str(home), postgres_url)
    old = sum(each.time < DECEMBER for each in YEAR.log)

    async def is_archived():
        return await postgres.sql(postgres_url, "SELECT min(first) FROM commits") == [(old + 1,)]

    async with latchlog.open(tmp_path / "a", store=postgres_url, archive_after=timedelta(days=45)) as leader:
        await until(is_archived)
        async with latchlog.open(tmp_path / "b", store=postgres_url) as standby:
            assert [entry async for entry in standby.entries()][: len(YEAR.log)] == YEAR.log
            assert (await standby.status(at=JUNE)).events["Old"].pending == 5
            with pytest.raises(Unavailable):
                await standby.archive(NOW)
        result = await leader.archive(NOW)
        assert (result.position, result.entries, result.file) == (len(YEAR.log), len(YEAR.log) - old, None)
        (tmp_path / "backup").mkdir()
        await leader.backup(tmp_path / "backup" / "log.db")
    for table in ("commits", "archived"):
        assert "append-only" in await postgres.refusal_of_sql(postgres_url, f"DELETE FROM {table}")
    assert_home_replays(tmp_path / "a", postgres_url)
    await assert_whole(tmp_path / "backup")
    await copy_log(postgres_url, str(tmp_path / "copy"))
    await assert_whole(tmp_path / "copy")
