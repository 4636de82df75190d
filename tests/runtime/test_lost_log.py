"""A home whose log is gone, or is an older copy, must not repeat what it has done."""

import os
import shutil
from types import SimpleNamespace

import psutil
import pytest

import latchlog
from latchlog import LatchlogError, Message
from latchlog.adapters.audit.restoring import restore
from latchlog.adapters.home.layout import Home
from latchlog.adapters.system.mounts import mount_point
from tests.engines import logged
from tests.replaying import assert_home_replays
from tests.runtime.harness import DEFINITIONS


async def work(home, messages=1):
    async with latchlog.open(home, DEFINITIONS) as engine:
        await engine.execute_many([Message("filler")] * messages)


def contents(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


@pytest.mark.parametrize("has_mark", [True, False])
@pytest.mark.parametrize("finding", ["empty", "missing"])
async def test_a_home_does_not_start_without_its_log(home, finding, has_mark):
    await work(home)
    if not has_mark:
        (home / "seen.json").unlink()
    (home / "log.db").write_bytes(b"") if finding == "empty" else (home / "log.db").unlink()
    (home / "log.db-wal").write_bytes(b"the newest commits")
    before = contents(home)
    with pytest.raises(LatchlogError, match=rf"has had a log, but .*log\.db is {finding}"):
        await work(home)
    assert contents(home) == before


async def test_another_log_is_refused_until_it_is_restored(home):
    other = home.with_name("other")
    await work(home, 2000), await work(other)
    shutil.copy(other / "log.db", home)
    before = contents(home)
    with pytest.raises(LatchlogError, match="holds another log"):
        await work(home)
    assert contents(home) == before
    await restore(other / "log.db", Home(home), "admin")
    async with latchlog.open(home) as engine:
        assert len(await logged(engine, "log.restored")) == 1


@pytest.mark.parametrize("has_mark", [True, False])
async def test_an_older_copy_is_treated_as_a_restore_once(home, has_mark):
    await work(home)
    older = (home / "log.db").read_bytes()
    await work(home, 1 if has_mark else 2000)
    if not has_mark:
        (home / "seen.json").unlink()
    (home / "log.db").write_bytes(older)
    async with latchlog.open(home) as engine:
        status = await engine.status()
        assert status.paused and [alert.kind for alert in status.alerts] == ["restored"]
        await engine.execute(latchlog.ResumeEngine())
    async with latchlog.open(home) as engine:
        assert not (await engine.status()).paused
    assert_home_replays(home)


async def test_a_copy_that_lacks_only_the_last_commit_before_a_kill_is_noticed(home, tmp_path):
    async with latchlog.open(home, DEFINITIONS) as engine:
        await engine.backup(tmp_path / "older.db")
        await engine.execute(Message("paid"))
        as_a_kill_leaves_it = (home / "seen.json").read_bytes()
    (home / "seen.json").write_bytes(as_a_kill_leaves_it)
    shutil.copy(tmp_path / "older.db", home / "log.db")
    async with latchlog.open(home) as engine:
        assert (await engine.status()).paused


async def test_a_start_removes_abandoned_drafts_and_nothing_else(home):
    await work(home)
    for name in ("history.db.new", ".latchlog-old", ".latchlog-in-use", ".gitignore"):
        (home / name).touch()
    os.utime(home / ".latchlog-old", (0, 0)), os.utime(home / ".gitignore", (0, 0))
    (home / "spool/keeper.log").write_bytes(bytes(2**21) + b"the end")
    (home / "secrets").mkdir()
    (home / "secrets/.latchlog-new").touch()
    await work(home)
    assert not list((home / "secrets").iterdir())
    assert {path.name for path in [*home.glob(".*"), *home.glob("*.new")]} == {".latchlog-in-use", ".gitignore"}
    assert (home / "spool/keeper.log").read_bytes() == bytes(2**19 - 7) + b"the end"


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
async def test_a_home_on_a_network_file_system_is_refused(home, monkeypatch, kind):
    mount = SimpleNamespace(mountpoint=mount_point(home), fstype=kind)
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    with pytest.raises(LatchlogError, match=rf"network file system \({kind}\)"):
        await work(home)
    assert not home.exists()
