"""What callers see while a commit is in flight, when it fails, and when a decision does."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest

import latchlog
from latchlog import LatchlogError, Message, RaiseEvent, Receipt, Refused, Unavailable
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.rules import decide
from latchlog.engine.runtime import standalone
from latchlog.engine.runtime.commit_loop import LEAST_ENTRIES_OVERLAPPED
from latchlog.engine.runtime.modes import TRANSITIONS, Mode
from tests.engines import logged, status_becomes
from tests.replaying import assert_home_replays
from tests.runtime.harness import DEFINITIONS, Disk, SettableClock, a_few_turns, healthy
from tests.waiting import until

TROUBLE = TroubleReported(*UNSTAMPED, "folder", "inbox", "it is gone")


@pytest.fixture
async def engine(home):
    async with latchlog.open(home, DEFINITIONS, clock=SettableClock()) as engine:
        yield engine
    assert_home_replays(home)


async def test_nothing_is_answered_or_shown_before_it_is_durable(engine):
    async def next_entry():
        return await anext(engine.entries(before, follow=True))

    disk, before = Disk(engine), (await engine.status()).position
    disk.hold()
    waiting = [asyncio.create_task(engine.raise_event("A", request_id="r"))]
    await disk.waiting.wait()
    duplicate, conflict = engine.raise_event("A", request_id="r"), engine.raise_event("B", request_id="r")
    waiting += map(asyncio.create_task, (duplicate, conflict, engine.status(), engine.jobs(), next_entry()))
    await a_few_turns()
    assert not any(task.done() for task in waiting)
    disk.release()
    receipt, duplicate, conflict, status, _, entry = await asyncio.gather(*waiting, return_exceptions=True)
    assert receipt == duplicate
    assert isinstance(conflict, Refused)
    assert status.raised[0].id == entry.position == receipt.id


async def test_a_read_never_shows_a_commit_that_failed(engine):
    disk = Disk(engine)
    disk.hold()
    disk.fail()
    raising = asyncio.create_task(engine.raise_event("A"))
    await disk.waiting.wait()
    reading = asyncio.create_task(engine.status())
    await a_few_turns()
    disk.release()
    assert [type(each) for each in await asyncio.gather(raising, reading, return_exceptions=True)] == [Unavailable] * 2
    await healthy(engine)
    assert (await engine.status()).raised == []


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("error", [None, RuntimeError("unforeseen")])
async def test_a_commit_in_doubt_counts_once_when_retried(engine, stored, error):
    Disk(engine).fail(stored=stored, error=error)
    reported = engine._node.runtime.report(TROUBLE)
    with pytest.raises(Unavailable, match="retry with the same request id"):
        await engine.raise_event("A", request_id="r")
    with pytest.raises(Unavailable, match="nothing was recorded"):
        await engine.raise_event("B")
    await reported
    receipt = await engine.raise_event("A", request_id="r")
    status = await engine.status()
    assert [event.id for event in await engine.events("A")] == [receipt.id]
    assert [alert.text for alert in status.alerts] == ["it is gone"]


CALLED = []


async def note_call(context):
    CALLED.append(context.job_id)


@pytest.mark.parametrize("stored", [False, True])
async def test_launches_prepared_during_a_write_wait_for_it_and_go_with_it_if_it_fails(home, stored):
    count = LEAST_ENTRIES_OVERLAPPED // 4
    job = {"python": f"{__name__}:note_call", "inline": True}
    submits = [latchlog.SubmitJob("Note", request_id=str(number)) for number in range(count)]
    CALLED.clear()
    async with latchlog.open(home, {"queues": {"default": {"limit": count}}, "jobs": {"Note": job}}) as engine:
        disk = Disk(engine)
        disk.hold()
        disk.fail(stored=stored)
        first_try = asyncio.create_task(engine.execute_many(submits))
        await disk.waiting.wait()
        await a_few_turns()
        assert not engine._node.runtime.decision.entries, "the launches have been prepared"
        assert not CALLED
        disk.release()
        with pytest.raises(Unavailable):
            await first_try
        await healthy(engine)
        ids = [receipt.id for receipt in await engine.execute_many(submits)]
        assert {(await engine.wait(id)).status for id in ids} == {"FinishedOk"}
    assert sorted(CALLED) == ids
    assert_home_replays(home)


async def test_cancelled_callers_disturb_nobody(engine):
    disk = Disk(engine)
    disk.hold()
    in_flight = [asyncio.create_task(engine.raise_event(name)) for name in ("A", "Nope", "A")]
    await disk.waiting.wait()
    behind = [asyncio.create_task(engine.raise_event(name, request_id=name)) for name in ("B", "Nope", "A")]
    reading = asyncio.create_task(engine.status())
    await a_few_turns()
    for task in (*in_flight[:2], *behind[:2], reading):
        task.cancel()
    disk.release()
    assert (await in_flight[2]).position < (await behind[2]).position
    await engine.raise_event("B", request_id="B")
    assert len(await engine.events("B")) == 1


async def test_a_fault_in_a_decision_fails_only_its_own_command(engine, monkeypatch, caplog):
    def half_done(d, command):
        d.accept(command)
        d.state.paused = True
        raise KeyError("a bug")

    monkeypatch.setitem(decide._COMMANDS, Message, half_done)
    commands = (RaiseEvent("A"), Message("boom"), RaiseEvent("A"))
    before, fault, after = await asyncio.gather(*map(engine.execute, commands), return_exceptions=True)
    assert isinstance(fault, LatchlogError)
    assert "a bug" in str(fault) and "nothing was recorded" in str(fault)
    assert [event.id for event in await engine.events("A")] == [before.id, after.id]
    assert not (await engine.status()).paused
    assert "Traceback" in caplog.text


async def test_a_report_that_cannot_be_stored_does_not_stop_the_engine(engine):
    engine._node.runtime.report(TroubleReported(*UNSTAMPED, "folder", "inbox", "\udcff"))
    await until(lambda: engine._node.runtime.failure is not None)
    await healthy(engine)
    assert isinstance(await engine.raise_event("A"), Receipt)


async def test_an_engine_that_fails_again_and_again_slows_down(engine, monkeypatch):
    delays_s, sleep = [], standalone.anyio.sleep

    async def noted(delay_s):
        delays_s.append(delay_s)
        await sleep(0)

    # Only in this module, since the engine's chores sleep too.
    monkeypatch.setattr(standalone, "anyio", SimpleNamespace(**vars(standalone.anyio) | {"sleep": noted}))
    monkeypatch.setattr(standalone, "RELAPSE_S", 300)
    disk = Disk(engine)
    for _ in standalone.RETRY_DELAYS_S:
        disk.fail()
        with pytest.raises(Unavailable):
            await engine.raise_event("A")
        await healthy(engine)
    assert tuple(delays_s) == standalone.RETRY_DELAYS_S


@pytest.mark.parametrize("stored", [False, True])
async def test_a_leap_of_the_clock_outlasts_a_failed_commit(engine, stored):
    await engine.raise_event("Brief")
    Disk(engine).fail(2, stored=stored)
    engine._node.runtime.clock.offset = timedelta(days=3650)
    with pytest.raises(Unavailable):
        await engine.raise_event("A")
    await healthy(engine)
    assert (await engine.status()).events["Brief"].status == "Raised"
    assert len(await logged(engine, "clock.jumped")) == 1


async def test_listeners_that_give_up_are_not_kept(engine):
    patient = engine._node.runtime.changed()
    for _ in range(5_000):
        engine._node.runtime.changed().cancel()
    assert len(engine._node.runtime._listeners) < 200
    await engine.raise_event("A")
    assert patient.done()


def test_the_table_has_a_row_for_each_mode_and_a_way_into_it():
    assert set(TRANSITIONS) == set(Mode)
    assert set().union(*TRANSITIONS.values()) == set(Mode) - {Mode.STARTING, Mode.STOPPED}


async def test_a_move_that_is_not_in_the_table_changes_nothing(engine):
    with pytest.raises(RuntimeError, match="from LEADING to STANDING_BY"):
        engine._node.runtime.enter(Mode.STANDING_BY)
    assert (await engine.raise_event("A")).position


async def test_a_mode_that_turns_callers_away_is_not_a_failure(engine):
    runtime = engine._node.runtime
    runtime.stop()
    while runtime.mode is not Mode.STOPPED:
        await runtime.changed()
    with pytest.raises(Unavailable, match="the engine has stopped; nothing was recorded"):
        await engine.raise_event("A")
    assert runtime.failure is None


async def test_a_run_time_limit_fires_though_the_clock_is_set_back(home):
    clock = SettableClock()
    (definitions := home.with_name("latchlog.yaml")).write_text("jobs: {Slow: {run: sleep 60, max_run_time: 10m}}")
    async with latchlog.open(home, definitions, clock=clock) as engine:
        job = await engine.submit("Slow")
        await status_becomes(engine, job, "Running")
        clock.offset, clock.skipped = timedelta(hours=-1), timedelta(minutes=10)
        await engine.execute(latchlog.KillJob(job))
        await engine.wait(job)
        assert [each.kind for each in await logged(engine, "timer.fired")] == ["max_run_time"]
    assert_home_replays(home)
