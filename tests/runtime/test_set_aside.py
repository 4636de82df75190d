"""A fault in the rules costs the input or step that met it, and nothing else."""

import asyncio
from datetime import timedelta

import pytest

import latchlog
from latchlog import BuildWorkflow, Message, RaiseEvent, Refused, RestartJob
from latchlog.engine.model import entries as e
from latchlog.engine.rules import decide
from latchlog.engine.rules.events import lifecycle as events
from latchlog.engine.rules.jobs import gates, lifecycle, queues, reopening, restarts
from tests.definitions.loaded import loaded
from tests.engines import logged
from tests.replaying import assert_home_replays
from tests.runtime.harness import SettableClock
from tests.waiting import until

DEFINITIONS = loaded("""
    events: {A: {}, Go: {}, Brief: {expire_after: 1s}}
    jobs:
      Good: {wait: [Go]}
      Bad: {wait: [Go]}
      Task: {run: "true", directory: /, triggers: [{status: Unknown, command: "$CONSOLE:DISPLAY,lost"}]}
      Count:
        run: printf '12\\036' > "$LATCHLOG_DESCRIPTION_FILE"
        directory: /
        triggers: [{exit_description: {operator: GreaterThan, value: "5"}, command: "$CONSOLE:DISPLAY,more"}]
      One: {}
      Two: {}
      Three: {}
    workflows: {Night: {jobs: [One, Two, Three]}}
""").definitions


@pytest.fixture
async def engine(home, monkeypatch):
    async with latchlog.open(home, DEFINITIONS) as engine:
        yield engine
    # The log must stand once the fault is mended.
    monkeypatch.undo()
    assert_home_replays(home)


def break_rule(monkeypatch, table, kind):
    """Makes a rule fail after it has done its work, which leaves the most to undo."""
    rule = table[kind]

    def broken(d, input):
        position = d.state.position
        rule(d, input)
        if d.state.position > position:
            raise KeyError("a bug")

    monkeypatch.setitem(table, kind, broken)


def break_for_bad_jobs(monkeypatch, module, name):
    rule = getattr(module, name)

    def broken(d, job):
        rule(d, job)
        if job.definition == "Bad":
            raise KeyError("a bug")

    monkeypatch.setattr(module, name, broken)


async def set_aside_alerts(engine):
    return [alert.text for alert in (await engine.status()).alerts if alert.kind == "set_aside"]


async def ended(engine, id):
    return await asyncio.wait_for(engine.wait(id), 60)


async def test_a_description_that_only_looks_like_a_number_is_compared_as_text(engine):
    job = await ended(engine, await engine.submit("Count"))
    assert (job.status, job.description) == ("FinishedOk", "12\x1e")
    assert await logged(engine, "message.posted", "input.set_aside") == []


async def test_a_command_is_refused_and_the_rest_of_its_batch_stands(engine, monkeypatch, caplog):
    break_rule(monkeypatch, decide._COMMANDS, Message)
    before, fault, after = await engine.execute_many([RaiseEvent("A"), Message("boom"), RaiseEvent("A")])
    assert isinstance(fault, Refused)
    assert "a bug" in str(fault)
    assert [event.id for event in await engine.events("A")] == [before.id, after.id]
    assert [entry.command for entry in await logged(engine, "input.set_aside")] == [Message("boom")]
    assert await logged(engine, "message.posted") == []
    assert len(await set_aside_alerts(engine)) == 1
    assert "Traceback" in caplog.text


async def test_an_outcome_leaves_its_job_unknown(engine, monkeypatch):
    break_rule(monkeypatch, decide._REPORTS, e.TaskEnded)
    job = await ended(engine, await engine.submit("Task"))
    assert (job.status, job.reason) == ("Unknown", "set_aside")
    assert [entry.text for entry in await logged(engine, "message.posted")] == ["lost"]
    assert [entry.exit_code for entry in await logged(engine, "task.ended")] == [0]
    assert f"Task ({job.id})" in (await set_aside_alerts(engine))[0]


async def test_if_ending_the_job_fails_too_it_is_ended_quietly(engine, monkeypatch):
    def broken(d, job):
        raise KeyError("a bug")

    monkeypatch.setattr(lifecycle, "_ended", broken)
    job = await ended(engine, await engine.submit("Task"))
    assert job.status == "Unknown"
    assert [entry.quiet for entry in await logged(engine, "input.set_aside")] == [True]
    assert (await engine.status()).queues["default"].active == 0


async def test_a_timer_is_set_aside_once(engine, monkeypatch):
    break_rule(monkeypatch, decide._REPORTS, e.TimerFired)
    await engine.raise_event("Brief")
    await until(lambda: engine._node.runtime.state.alerts)
    await engine.raise_event("A")
    assert [entry.report.kind for entry in await logged(engine, "input.set_aside")] == ["expiry"]


async def test_a_file_is_named_in_the_alert_and_not_taken_again(engine, monkeypatch):
    monkeypatch.setattr(events, "offer_event", None)
    for _ in range(2):
        await engine._node.runtime.report(e.FileArrived(*e.UNSTAMPED, "A", "a.csv", "1", {"path": "/in/a.csv"}))
    (text,) = await set_aside_alerts(engine)
    assert "a.csv" in text
    assert await engine.events("A") == []


async def test_definitions_are_refused(engine, monkeypatch):
    break_rule(monkeypatch, decide._REPORTS, e.DefinitionsApplied)
    with pytest.raises(Refused, match="set aside"):
        await engine.apply(loaded("events: {Other: {}}").definitions)
    await engine.raise_event("A")


@pytest.mark.parametrize("slice", [2, 1000])
@pytest.mark.parametrize(("module", "rule"), [(gates, "_passes_event_gate"), (queues, "start")])
async def test_a_step_costs_only_its_own_job(home, monkeypatch, slice, module, rule):
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", slice)
    async with latchlog.open(home, DEFINITIONS) as engine:
        with monkeypatch.context() as fault:
            break_for_bad_jobs(fault, module, rule)
            ids = [await engine.submit(name) for name in ("Good", "Bad", "Good", "Bad", "Good")]
            await engine.raise_event("Go")
            statuses = [(await ended(engine, id)).status for id in ids]
        assert statuses == ["FinishedOk", "Failed", "FinishedOk", "Failed", "FinishedOk"]
        assert len(await set_aside_alerts(engine)) == 2
    assert_home_replays(home)


@pytest.mark.parametrize("kind", [e.TimerFired, e.EngineRecovered])
async def test_the_engine_starts_though_the_rules_fail_on_what_it_finds(home, monkeypatch, kind):
    later = SettableClock()
    later.offset = timedelta(hours=1)
    async with latchlog.open(
        home, loaded("{events: {Brief: {expire_after: 1m}}, jobs: {Q: {}}}").definitions
    ) as engine:
        await engine.raise_event("Brief")
    with monkeypatch.context() as fault:
        break_rule(fault, decide._REPORTS, kind)
        async with latchlog.open(home, clock=later) as engine:
            assert (await ended(engine, await engine.submit("Q"))).status == "FinishedOk"
            assert [type(entry.report) for entry in await logged(engine, "input.set_aside")] == [kind]
    assert_home_replays(home)


@pytest.mark.parametrize("in_a_batch", [False, True])
async def test_a_restart_that_fails_once_its_large_run_is_back_is_refused_and_leaves_nothing(
    tmp_path, monkeypatch, in_a_batch
):
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", 1)
    restart = RestartJob("One", request_id="once")
    async with latchlog.open(tmp_path, DEFINITIONS) as engine:
        await engine.execute(BuildWorkflow("Night"))
        with monkeypatch.context() as patched:
            patched.setattr(restarts, "new_attempt", None)
            if in_a_batch:
                receipt, refusal = await engine.execute_many([Message("before"), restart])
                assert receipt.position
            else:
                (refusal,) = await asyncio.gather(engine.execute(restart), return_exceptions=True)
        assert isinstance(refusal, Refused) and "met a fault" in str(refusal)
        assert not engine._node.runtime.state.jobs
        assert [(job.status, job.attempt) for job in await engine.jobs()] == [("FinishedOk", 1)] * 3
        (alert,) = await set_aside_alerts(engine)
        assert alert.startswith("job.restart of job ")
        await engine.execute(restart)
        assert [job.attempt for job in await engine.jobs()] == [2, 1, 1]
    assert_home_replays(tmp_path)
