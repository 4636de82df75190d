"""The follower against a plain scan, on a log with snapshots, large commits and a clock that was set back."""

import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest

import latchlog
from latchlog import RaiseEvent, Refused, Unavailable
from latchlog.adapters.app import open_read_only
from latchlog.engine.log import following
from latchlog.engine.log.feed import Selection
from tests.engines import listed

START = datetime(2027, 3, 1, tzinfo=UTC)


class Clock:
    elapsed_s = staticmethod(time.monotonic)
    time = START

    def now(self):
        return self.time


def count_reads(engine):
    """Gives a list that gains the size of each commit read."""
    log = engine._reader.service.present.log
    sizes, read = [], log.read

    async def counted(*arguments):
        commits = await read(*arguments)
        sizes.extend(len(commit.data) for commit in commits)
        return commits

    log.read = counted
    return sizes


async def test_times_are_found_though_the_clock_was_set_back(tmp_path, definitions):
    clock = Clock()
    for hours in ([0, 1, 2, 9_000, 3, 4, -9_000, 5], [1, 6, 7]):
        clock.time = START + timedelta(hours=hours[0])
        async with latchlog.open(tmp_path / "home", definitions, clock=clock) as engine:
            for hour in hours:
                clock.time = START + timedelta(hours=hour)
                await engine.execute_many([RaiseEvent("Bulk")] * 400)
    async with open_read_only(tmp_path / "home") as reader:
        everything = await listed(reader.entries())
        for first, last in [(0, 1), (1, 2), (2, 6), (4, 5), (7, 9_001), (-9_000, 0)]:
            since, until = START + timedelta(hours=first), START + timedelta(hours=last)
            expected = [entry for entry in everything if since <= entry.time < until]
            assert expected and await listed(reader.entries(since=since, until=until)) == expected
        with pytest.raises(Unavailable, match="no engine is running"):
            await listed(reader.entries(follow=True))


async def test_filters_read_little_of_a_long_log(tmp_path, definitions):
    clock, home = Clock(), tmp_path / "home"
    async with latchlog.open(home, definitions, clock=clock) as engine:
        await engine.raise_event("Hr.In")
        job = await engine.submit("Pay.Both")
    for waive in (False, True, False):
        async with latchlog.open(home, clock=clock) as engine:
            if waive:
                await engine.execute(latchlog.WaiveWait(job))
            for _ in range(2 if waive else 150):
                clock.time += timedelta(seconds=20)
                await engine.execute_many([RaiseEvent("Bulk")] * (1_500 if waive else 100))

    async def assert_reads_little(*cases):
        async with open_read_only(home) as reader:
            sizes = count_reads(reader)
            everything = await listed(reader.entries())
            whole_bytes = sum(sizes)
            for filters, keeps in cases:
                sizes.clear()
                found = await listed(reader.entries(**filters))
                assert found and found == list(filter(keeps, everything))
                assert sum(sizes) < whole_bytes / 4, filters

    def names_the_event(entry):
        return getattr(entry, "event", None) == "Pay.In"

    await assert_reads_little(
        ({"event": "Pay.In", "types": ["event.*", "wait.*"]}, names_the_event),
        ({"since": clock.time}, lambda entry: entry.time >= clock.time),
        ({"job": job, "types": ["job.status*"]}, lambda entry: entry.type == "job.status_changed"),
    )
    # Only the index says where an event's refused commands are, and an engine extends it before it answers.
    async with latchlog.open(home, clock=clock) as engine:
        await listed(engine.entries(event="Pay.In"))
    await assert_reads_little(({"event": "Pay.In"}, names_the_event))


@pytest.mark.parametrize("page_bytes", [1, 700, 5_000])
async def test_pages_are_bounded_and_join_up(tmp_path, definitions, monkeypatch, page_bytes):
    monkeypatch.setattr(following, "STREAM_PAGE_BYTES", page_bytes)
    async with latchlog.open(tmp_path / "home", definitions) as engine:
        for size in (1, 60, 2, 1, 1, 25):
            await engine.execute_many([RaiseEvent("Bulk")] * size)
        lines = b"".join(commit.data for commit in await engine._node.log.read(0)).splitlines(keepends=True)
        for after in (0, 4, 5, 30, 66, len(lines) - 1, len(lines)):
            pages = await listed(following.follow_log(engine._node, Selection(), after))
            assert b"".join(page.data for page in pages) == b"".join(lines[after:])
            assert all(len(b"".join(page.data.splitlines(keepends=True)[:-1])) <= page_bytes for page in pages)
            assert [page.caught_up for page in pages] == [False] * (len(pages) - 1) + [True]


async def test_an_idle_follower_is_kept_alive(tmp_path, definitions, monkeypatch):
    monkeypatch.setattr(following, "KEEP_ALIVE_S", 0.01)
    async with latchlog.open(tmp_path / "home", definitions) as engine:
        batches = engine.batches()
        first, second = await anext(batches), await anext(batches)
        assert first.entries and (second.entries, second.cursor) == ([], first.cursor)
        await batches.aclose()


async def test_a_cursor_holds_only_where_its_history_does(tmp_path, definitions):
    async def last_cursor(home, event):
        async with latchlog.open(home, definitions) as engine:
            await engine.raise_event(event)
            return (await listed(engine.stream(follow=False)))[-1][1]

    shared = await last_cursor(tmp_path / "home", "Bulk")
    (tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "home/log.db", tmp_path / "copy")
    lost = await last_cursor(tmp_path / "home", "Pay.In")
    await last_cursor(tmp_path / "copy", "Hr.In")
    async with open_read_only(tmp_path / "copy") as reader:
        resumed = await listed(reader.stream(shared, follow=False, types=["event.raised"]))
        assert [entry.event for entry, _ in resumed] == ["Hr.In"]
        with pytest.raises(Refused, match="does not match this log"):
            await anext(reader.stream(lost))
