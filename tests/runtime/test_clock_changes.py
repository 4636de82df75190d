"""A change of the clock reaches the log, whatever is the first entry to have the new time."""

import shutil
from datetime import timedelta

import pytest

import latchlog
from latchlog import Unavailable
from latchlog.adapters.audit.restoring import restore
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.sqlite.log import SqliteStore
from latchlog.engine.model import commits
from tests.engines import logged
from tests.replaying import assert_home_replays
from tests.runtime.harness import DEFINITIONS, SettableClock

YEAR = timedelta(days=365)


@pytest.fixture
def clock():
    return SettableClock()


async def raise_and_stop(home, clock):
    async with latchlog.open(home, DEFINITIONS, clock=clock) as engine:
        await engine.raise_event("Brief")


async def assert_the_event_lasts_its_hour(home, clock):
    clock.skipped = timedelta(minutes=59)
    async with latchlog.open(home, clock=clock) as engine:
        assert len(await logged(engine, "clock.jumped")) == 1
        assert (await engine.status()).events["Brief"].status == "Raised"
        clock.skipped = timedelta(minutes=61)
        await engine.raise_event("A")
        assert (await engine.status()).events["Brief"].status == "NotRaised"
    assert_home_replays(home)


async def test_a_start_that_is_cut_short_after_its_first_commit(home, clock, monkeypatch):
    append = SqliteStore.append

    async def only_once(store, commit):
        await append(store, commit)
        raise Unavailable("the power failed")

    await raise_and_stop(home, clock)
    clock.offset = -YEAR
    with monkeypatch.context() as patched, pytest.raises(Unavailable):
        patched.setattr(commits, "MOST_COMMIT_BYTES", 1)
        patched.setattr(SqliteStore, "append", only_once)
        async with latchlog.open(home, clock=clock):
            pass
    await assert_the_event_lasts_its_hour(home, clock)


@pytest.mark.parametrize("jump", [-YEAR, timedelta(hours=5)], ids=["back", "ahead"])
async def test_a_change_while_the_engine_stops(home, clock, jump):
    async with latchlog.open(home, DEFINITIONS, clock=clock) as engine:
        await engine.raise_event("Brief")
        runtime = engine._node.runtime
        stop = runtime.stop

        def set_the_clock_and_stop():
            clock.offset = jump
            stop()

        runtime.stop = set_the_clock_and_stop
    await assert_the_event_lasts_its_hour(home, clock)


async def test_a_restore_on_a_clock_that_is_behind_the_backup(home, clock, tmp_path):
    clock.offset = YEAR
    await raise_and_stop(tmp_path / "other", clock)
    clock.offset = timedelta(0)
    await restore(tmp_path / "other" / "log.db", Home(home), "admin")
    await assert_the_event_lasts_its_hour(home, clock)


async def test_a_start_that_finds_commits_lost(home, clock, tmp_path):
    await raise_and_stop(home, clock)
    shutil.copy(home / "log.db", tmp_path / "older.db")
    await raise_and_stop(home, clock)
    shutil.copy(tmp_path / "older.db", home / "log.db")
    clock.offset = -YEAR
    async with latchlog.open(home, clock=clock) as engine:
        assert await logged(engine, "log.restored")
    await assert_the_event_lasts_its_hour(home, clock)
