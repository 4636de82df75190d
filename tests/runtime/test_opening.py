"""Starting and stopping an embedded engine."""

import asyncio
import gc
from contextlib import suppress

import anyio
import psutil
import pytest

import latchlog
from latchlog import InvalidDefinitions, LatchlogError, Unavailable
from latchlog.adapters.app import open_read_only
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from tests.engines import logged
from tests.replaying import assert_home_replays
from tests.runtime.harness import DEFINITIONS, Disk, a_few_turns
from tests.threads import own_threads
from tests.waiting import until


def open_files(home):
    return [file.path for file in psutil.Process().open_files() if file.path.startswith(str(home))]


async def assert_closed(home, threads):
    await until(lambda: asyncio.all_tasks() == {asyncio.current_task()})
    await until(lambda: own_threads() <= threads)
    async with asyncio.timeout(30):
        while open_files(home):
            await asyncio.sleep(0.01)
            gc.collect()  # aiosqlite drops a connection that it was cancelled while making.


async def last_entry(home):
    async with latchlog.open(home) as engine:
        return [entry.type async for entry in engine.entries()][-3]


async def use(home):
    async with latchlog.open(home, DEFINITIONS) as engine:
        await engine.raise_event("A")


@pytest.mark.parametrize("insistent", [False, True])
async def test_cancelling_at_any_point_leaves_nothing_open(home, insistent):
    threads, delay_s, finished = own_threads(), 0.0, False
    while not finished:
        task = asyncio.create_task(use(home))
        await asyncio.sleep(delay_s := delay_s * 1.15 + 0.0001)
        while task.cancel() and insistent:
            await asyncio.sleep(0)
        with suppress(asyncio.CancelledError):
            await task
            finished = True
        del task
        await assert_closed(home, threads)
    assert_home_replays(home)


async def test_a_cancel_scope_at_any_point_leaves_nothing_open(home):
    threads, delay_s, cancelled = own_threads(), 0.0, True
    while cancelled:
        with anyio.move_on_after(delay_s := delay_s * 1.15 + 0.0001) as scope:
            await use(home)
        cancelled = scope.cancelled_caught
        await assert_closed(home, threads)
    assert_home_replays(home)


async def test_an_error_in_the_block_comes_out_as_it_is_after_a_clean_stop(home):
    with pytest.raises(ZeroDivisionError):
        async with latchlog.open(home):
            raise ZeroDivisionError
    assert await last_entry(home) == "engine.stopped"


async def test_busy_callers_cannot_keep_the_engine_from_stopping(home):
    async def flood(pause_turns):
        with suppress(Unavailable):
            while True:
                receipts.append(await engine.raise_event("A"))
                for _ in range(pause_turns):
                    await asyncio.sleep(0)

    receipts = []
    async with asyncio.TaskGroup() as callers, latchlog.open(home, DEFINITIONS) as engine:
        for pause_turns in range(40):
            callers.create_task(flood(pause_turns % 4))
        await until(lambda: len(receipts) > 200)
    assert await last_entry(home) == "engine.stopped"
    async with open_read_only(home) as reader:
        assert [event.id for event in await reader.events("A")] == sorted(each.id for each in receipts)


async def test_those_who_wait_are_told_when_the_engine_stops(home):
    async def drain(iterator):
        async for _ in iterator:
            pass

    async with latchlog.open(home, DEFINITIONS) as engine:
        held = await engine.submit("Quick", hold=True)
        waits = (engine.wait(held), drain(engine.entries(follow=True)), drain(engine._node.runtime.watch_definitions()))
        tasks = list(map(asyncio.create_task, waits))
        await a_few_turns()
    late = (engine.status(), engine.raise_event("A"), engine.events("A"), engine.jobs())
    assert [type(each) for each in await asyncio.gather(*tasks, *late, return_exceptions=True)] == [Unavailable] * 7


async def test_stopping_does_not_wait_for_a_store_that_is_away(home):
    async with latchlog.open(home, DEFINITIONS) as engine:
        Disk(engine).fail(1000)
        reported = engine._node.runtime.report(TroubleReported(*UNSTAMPED, "folder", "inbox", "it is gone"))
        await until(lambda: engine._node.runtime.failure is not None)
    assert reported.cancelled()


async def test_a_failed_commit_while_stopping_starts_no_job(home):
    async with latchlog.open(home, DEFINITIONS) as engine:
        engine._node.runtime.wind_down()
        job = await engine.submit("Quick")
        Disk(engine).fail()
        await engine._node.runtime.report(TroubleReported(*UNSTAMPED, "folder", "inbox", "it is gone"))
        assert (await engine.job(job)).status == "Queued"


async def test_a_second_engine_is_refused_and_the_first_goes_on(home):
    async with latchlog.open(home, DEFINITIONS) as engine:
        with pytest.raises(LatchlogError, match=r"another engine \(process \d+\)"):
            await use(home)
        await engine.raise_event("A")
        assert len(await logged(engine, "engine.started")) == 1


class TestStartingWithAPath:
    @pytest.fixture
    def paths(self, tmp_path):
        def written(name, event):
            (tmp_path / name).write_text(f"events: {{{event}: {{}}}}")
            return tmp_path / name

        return written

    async def events_after_a_start(self, home, path):
        async with latchlog.open(home, path) as engine:
            return list((await engine.definitions()).events)

    async def test_it_never_undoes_a_later_apply_until_it_is_edited(self, home, paths):
        served = paths("served.yaml", "One")
        async with latchlog.open(home, served) as engine:
            await engine.apply(paths("other.yaml", "Two"))
        served.write_text(f"# Only a remark is new.\n{served.read_text()}")
        assert await self.events_after_a_start(home, served) == ["Two"]
        assert await self.events_after_a_start(home, paths("served.yaml", "Three")) == ["Three"]

    async def test_it_undoes_no_later_apply_if_it_held_what_was_in_force_already(self, home, paths):
        await self.events_after_a_start(home, paths("other.yaml", "One"))
        async with latchlog.open(home, served := paths("served.yaml", "One")) as engine:
            await engine.apply(paths("other.yaml", "Two"))
        assert await self.events_after_a_start(home, served) == ["Two"]

    async def test_it_undoes_no_later_apply_if_it_was_edited_to_match_and_applied(self, home, paths):
        async with latchlog.open(home, paths("served.yaml", "One")) as engine:
            await engine.apply(paths("other.yaml", "Two"))
            assert (await engine.apply(served := paths("served.yaml", "Two"))).position is None
            await engine.apply(paths("other.yaml", "Three"))
        assert await self.events_after_a_start(home, served) == ["Three"]
        assert_home_replays(home)

    async def test_removing_what_is_in_use_is_refused_and_changes_nothing(self, home, paths):
        async with latchlog.open(home, paths("served.yaml", "One")) as engine:
            await engine.raise_event("One")
        threads = own_threads()
        with pytest.raises(InvalidDefinitions, match="'One' cannot be removed"):
            await self.events_after_a_start(home, paths("served.yaml", "Two"))
        await assert_closed(home, threads)
        assert await self.events_after_a_start(home, None) == ["One"]
