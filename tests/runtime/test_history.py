"""Jobs and events that have left memory, and the disposable index that finds them."""

import asyncio
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from msgspec.structs import replace

import latchlog
from latchlog import ClearEvent, MarkJobFailed, Message, RaiseEvent, Refused, RestartJob, SubmitJob, Unavailable
from latchlog.adapters.app import open_read_only
from latchlog.adapters.stores.sqlite import history
from tests.definitions.loaded import loaded
from tests.engines import logged
from tests.replaying import assert_home_replays
from tests.runtime.harness import DEFINITIONS, sql
from tests.waiting import until

pytestmark = pytest.mark.usefixtures("frequent_snapshots")


async def pass_a_snapshot(engine):
    await engine.execute_many([Message("filler")] * 100)


async def work(home, rounds):
    async with latchlog.open(home, DEFINITIONS) as engine:
        for _ in range(rounds):
            await engine.execute_many([RaiseEvent("A"), RaiseEvent("A"), ClearEvent("A"), SubmitJob("Quick")])
        await engine.execute(MarkJobFailed((await engine.jobs())[rounds // 2].id))
        await engine.execute(latchlog.BuildWorkflow("Flow", force=True))
        await pass_a_snapshot(engine)
        return await everything(engine)


async def everything(reader):
    status = replace(await reader.status(), position=0)
    return status, await reader.jobs(), await reader.runs(), await reader.events("A")


async def delete(home):
    (home / "history.db").unlink()


async def put_back_an_old_one(home):
    shutil.copy(home / "old.db", home / "history.db")


async def take_another_logs(home):
    await work(home.with_name("other"), 3)
    shutil.copy(home.with_name("other") / "history.db", home)


async def overwrite(home):
    (home / "history.db").write_bytes(b"junk" * 5000)


async def cut_short(home):
    path = home / "history.db"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


async def spoil_the_snapshots(home):
    sql(home / "history.db", "UPDATE snapshots SET state = substr(state, 1, 100)")


async def blank_the_snapshots(home):
    sql(home / "history.db", "UPDATE snapshots SET state = NULL")


async def spoil_the_mark(home):
    sql(home / "history.db", "UPDATE mark SET position = 'x'")


async def change_the_layout(home):
    sql(home / "history.db", "UPDATE mark SET layout = 'older'; UPDATE records SET record = '{}'")


async def change_the_tables(home):
    sql(home / "history.db", "DROP TABLE records; CREATE TABLE records (id, other)")


@pytest.mark.parametrize(
    "mishap",
    [
        delete,
        put_back_an_old_one,
        take_another_logs,
        overwrite,
        cut_short,
        spoil_the_snapshots,
        blank_the_snapshots,
        spoil_the_mark,
        change_the_layout,
        change_the_tables,
    ],
)
async def test_no_answer_depends_on_the_index(home, mishap):
    await work(home, 4)
    shutil.copy(home / "history.db", home / "old.db")
    expected = await work(home, 10)
    await mishap(home)
    if mishap is not change_the_tables:
        async with open_read_only(home) as reader:
            assert await everything(reader) == expected
    for _ in range(2):
        async with latchlog.open(home) as engine:
            assert await everything(engine) == expected


async def test_an_index_that_is_ahead_of_the_log_is_not_believed(home):
    _, *expected = await work(home, 4)
    shutil.copy(home / "log.db", home / "old.db")
    await work(home, 4)
    shutil.copy(home / "old.db", home / "log.db")
    async with latchlog.open(home) as engine:
        assert list(await everything(engine))[1:] == expected


async def test_damage_that_a_decision_meets_is_repaired(home):
    _, jobs, _, _ = await work(home, 4)
    sql(home / "history.db", "UPDATE records SET record = 'junk'")
    async with latchlog.open(home) as engine:
        await engine.execute(RestartJob(jobs[0].id))
        assert [job.attempt for job in await engine.jobs()] == [2, 1, 1, 1, 1]
    assert_home_replays(home)


def damage_page(home, table):
    with closing(sqlite3.connect(home / "history.db")) as connection:
        ((page,),) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
    with (home / "history.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"junk" * 1024)


def is_sound(home):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{home}/history.db?mode=ro", uri=True)) as connection:
        return connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("table", ["records", "runs", "spans"])
async def test_damage_that_a_read_meets_is_repaired_while_the_engine_goes_on(home, table):
    expected = await work(home, 4)
    damage_page(home, table)
    async with open_read_only(home) as reader:
        assert await everything(reader) == expected
    assert not is_sound(home)
    async with latchlog.open(home) as engine:
        assert await everything(engine) == expected
        assert len(await logged(engine, "engine.started")) == 2
    assert is_sound(home)


async def test_damage_that_a_write_meets_is_repaired_and_no_job_is_lost(home):
    await work(home, 4)
    damage_page(home, "records_by_definition")
    async with latchlog.open(home) as engine:
        for _ in range(20):
            await engine.execute_many([SubmitJob("Quick")] * 5)
        await until(lambda: is_sound(home))
        assert len(await engine.jobs("Quick", limit=1000)) == 104
    async with open_read_only(home) as reader:
        assert len(await reader.jobs("Quick", limit=1000)) == 104


async def test_a_read_that_a_rebuild_overtakes_is_not_answered_in_part(home):
    await work(home, 4)
    async with latchlog.open(home) as engine:
        reader, let_go = engine._node.history._reader, asyncio.Event()
        run = reader.run

        async def slow(query):
            rows = await run(query)
            arrived.set()
            await let_go.wait()
            return rows

        reader.run, arrived = slow, asyncio.Event()
        listing = asyncio.create_task(engine.jobs())
        await arrived.wait()
        await engine._node.history.check(engine._node.log)
        let_go.set()
        with pytest.raises(Unavailable, match="try again"):
            await listing


async def test_a_raised_event_is_whole_after_a_start_from_a_snapshot(home):
    definitions = loaded("""
        events: {A: {}}
        queues: {slow: {}}
        jobs: {Load: {queue: slow, wait: [{event: A, clears: true}]}}
    """).definitions
    async with latchlog.open(home, definitions) as engine:
        await engine.execute_many([latchlog.HoldQueue("slow"), RaiseEvent("A")])
        await pass_a_snapshot(engine)
    async with latchlog.open(home) as engine:
        await engine.execute_many([SubmitJob("Load"), SubmitJob("Load"), latchlog.ReleaseQueue("slow")])
        assert [job.status for job in await engine.jobs()] == ["FinishedOk", "EventWait"]
    assert_home_replays(home)


async def test_acting_on_jobs_that_left_memory(home):
    _, jobs, _, _ = await work(home, 4)
    async with latchlog.open(home) as engine:
        assert engine._node.runtime.state.jobs == {}
        await engine.execute(latchlog.FixJob("Quick"))
        await engine.execute_many([MarkJobFailed(jobs[0].id), RestartJob(jobs[0].id), MarkJobFailed(jobs[1].id)])
        with pytest.raises(Refused, match="several jobs"):
            await engine.execute(RestartJob("Quick"))
        with pytest.raises(Refused, match="no job 2"):
            await engine.execute(RestartJob(2))
    async with open_read_only(home) as reader:
        found = [(job.status, job.attempt) for job in await reader.jobs("Quick")]
    assert found == [("FinishedOk", 2), ("Failed", 1), ("Fixed", 1), ("FinishedOk", 1)]
    assert_home_replays(home)


async def test_paging_gives_each_job_once_wherever_it_is_kept(home, monkeypatch):
    monkeypatch.setattr(history, "RECORDS_PER_WRITE", 7)
    async with latchlog.open(home, DEFINITIONS) as engine:
        ids = [await engine.submit(("Quick", "Other")[n % 2], hold=n % 5 == 0) for n in range(30)]
        await pass_a_snapshot(engine)
        # The index keeps the earlier ends of these.
        await engine.execute_many([latchlog.PauseEngine(), *map(RestartJob, ids[1:5]), MarkJobFailed(ids[7])])
        jobs = await engine.jobs()
        assert [job.id for job in jobs] == ids
        assert [job.status for job in jobs[:8]] == ["Held", *["Queued"] * 4, "Held", "FinishedOk", "Failed"]
        for definition, statuses in [(None, ()), ("Quick", ()), (None, ["FinishedOk"]), ("Other", ["Failed", "Held"])]:
            expected = [j for j in jobs if definition in (None, j.definition) and j.status in (statuses or [j.status])]
            for limit in (1, 3, 50):
                forward, backward, chosen = [], [], {"statuses": statuses, "limit": limit}
                while page := await engine.jobs(definition, **chosen, after=forward[-1].id if forward else 0):
                    assert len(page) <= limit
                    forward += page
                while page := await engine.jobs(
                    definition, **chosen, newest=True, before=backward[0].id if backward else 10**6
                ):
                    backward = page + backward
                assert forward == backward == expected


@pytest.mark.parametrize("paging", [{"limit": 0}, {"limit": -1}, {"limit": 2**70}, {"after": 2**70}, {"after": "x"}])
async def test_bad_paging_is_refused(home, paging):
    async with latchlog.open(home, DEFINITIONS) as engine:
        for read, name in ((engine.jobs, "Quick"), (engine.runs, "Flow"), (engine.events, "A")):
            with pytest.raises(Refused, match=r"whole number|`after` cannot be"):
                await read(name, **paging)
            with pytest.raises(Refused, match="not a name"):
                await read("caf\udce9")


async def test_the_history_of_events_spans_snapshots(home):
    async with latchlog.open(home, DEFINITIONS) as engine:
        ids = []
        for command in (RaiseEvent("A"), RaiseEvent("A"), RaiseEvent("B"), ClearEvent("A"), RaiseEvent("A")):
            ids.append((await engine.execute(command)).id)
            await pass_a_snapshot(engine)
        await engine.execute(latchlog.WithdrawEvent(ids[4]))
        await engine.raise_event("B", data={"event": "A"})
    async with open_read_only(home) as reader:
        events = await reader.events("A")
        assert [(each.id, each.status) for each in events] == [
            (ids[0], "Cleared"),
            (ids[1], "Raised"),
            (ids[4], "Withdrawn"),
        ]
        assert await reader.events("A", after=ids[0], limit=1) == events[1:2]
        assert len(await reader._reader.service.present.history.spans("B")) == 2


@pytest.mark.parametrize("defined_again", [False, True])
async def test_the_history_of_a_removed_event_stays(home, defined_again):
    async with latchlog.open(home, DEFINITIONS) as engine:
        await engine.execute_many([RaiseEvent("A"), ClearEvent("A")])
        await engine.apply(replace(DEFINITIONS, events={}))
        if defined_again:
            await engine.apply(DEFINITIONS)
        await pass_a_snapshot(engine)
        [raised] = await logged(engine, "event.raised")
    async with open_read_only(home) as reader:
        assert [(each.id, each.status) for each in await reader.events("A")] == [(raised.position, "Cleared")]
