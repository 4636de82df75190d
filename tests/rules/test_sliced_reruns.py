"""Whatever comes between the slices of a rerun has the outcome that it would have after a whole one."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

import latchlog
from latchlog.engine.model import commands as c
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied, LogRestored
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules import decide
from latchlog.engine.rules.input_order import due_timer
from latchlog.engine.rules.jobs import reopening
from tests.engines import logged
from tests.replaying import assert_replays
from tests.rules.harness import Bench, loaded
from tests.rules.invariants import assert_consistent

NIGHT = """
events: {Alarm: {on_clear: [%s]}}
queues: {Q: {}}
schedules: {Yearly: {cron: "0 0 1 1 *", build: W, overlap: skip}}
jobs: {A: {run: x}, B: {run: x}, C: {run: x}, D: {run: x, queue: Q}, E: {run: x}}
workflows: {W: {jobs: {A: {}, B: {after: A}, C: {after: B}, D: {after: C}, E: {after: D}}}}"""
PLAIN = NIGHT % ""
INSTANT = PLAIN.replace("run: x, ", "").replace("run: x", "")
COMMANDS = [
    "{type: workflow.cancel, workflow: W}",
    "{type: workflow.hold, workflow: W}",
    "{type: workflow.build, workflow: W, force: true}",
    "{type: schedule.trigger, schedule: Yearly, force: true}",
    "{type: job.hold, job: D}",
    "{type: job.cancel, job: D}",
    "{type: job.skip, job: D}",
    "{type: job.mark_ok, job: D}",
    "{type: job.mark_failed, job: D}",
    "{type: job.mark_failed, job: D, if_attempt: 1}",
    "{type: job.restart, job: D}",
    "{type: job.restart, job: D, downstream: true, hold: true}",
    "{type: job.reschedule, job: D, delay: 1h}",
    "{type: job.set_priority, job: D, priority: 3}",
    "{type: job.submit, job: D, workflow: W, hold: true}",
]


RERUN = c.RestartJob("A", downstream=True)
WHOLE = 1_000


def outcome(monkeypatch, yaml, between, *, steps=WHOLE, recalls=WHOLE, first=RERUN):
    """The jobs and the run as they are left, and whether what came `between` was refused."""
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", steps)
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", recalls)
    sim = Bench(yaml)
    sim.raises("Alarm"), sim.build(), sim.wait("10m"), sim.send("queue.hold", queue="default")
    decide.decide(sim._decision, first, "ann", sim.now)
    assert sim.runs() == ("Open" if recalls == WHOLE else "Completed")
    assert (sim.statuses("D") == "FinishedOk") is (min(steps, recalls) < WHOLE or first != RERUN)
    was_refused = False
    try:
        between(sim)
    except Refused:
        was_refused = True
    sim.send("queue.release", queue="default"), sim.wait("10m")
    assert_consistent(sim), assert_replays(sim.log)
    jobs = [(job.definition, job.status, job.attempt, job.held, job.spec) for job in sim.jobs()]
    return jobs, sim.runs(), sim.alerts(), was_refused


def assert_as_if_whole(*arguments):
    whole = outcome(*arguments)
    assert outcome(*arguments, steps=2) == whole
    assert outcome(*arguments, steps=2, recalls=2) == whole


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_between_slices(monkeypatch, command):
    (parsed,) = loaded(NIGHT % command).events["Alarm"].on_clear
    assert_as_if_whole(monkeypatch, PLAIN, lambda sim: sim.do(parsed))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_fired_command_between_slices(monkeypatch, command):
    assert_as_if_whole(monkeypatch, NIGHT % command, lambda sim: sim.clears("Alarm"))


@pytest.mark.parametrize("edit", [PLAIN.replace("run: x", "run: y"), "jobs: {A: {run: x}}"], ids=["edit", "removal"])
def test_an_apply_between_slices(monkeypatch, edit):
    report = DefinitionsApplied(*UNSTAMPED, loaded(edit))
    assert_as_if_whole(monkeypatch, PLAIN, lambda sim: sim.report(report))


def test_commands_on_other_work_leave_the_rerun_sliced(monkeypatch):
    def act_elsewhere(sim):
        def send(command):
            return decide.decide(sim._decision, command, "bob", sim.now).id

        alone = send(c.SubmitJob("A"))
        send(c.HoldJob(alone)), send(c.CancelJob(alone)), send(c.RestartJob(alone))
        send(c.BuildWorkflow("Other")), send(c.HoldWorkflow("Other")), send(c.ClearEvent("Alarm"))
        assert sim.job("E").workflow == "Other" and sim.job("E").spec.priority == 3
        assert sim.statuses("D") == "FinishedOk"

    fired = "{type: job.set_priority, job: E, workflow: Other, priority: 3}"
    yaml = (NIGHT % fired).replace("workflows: {", "workflows: {Other: {jobs: [E]}, ")
    *_, was_refused = outcome(monkeypatch, yaml, act_elsewhere, steps=2)
    assert not was_refused


@pytest.mark.parametrize(
    "first",
    [
        c.RestartJob("B", hold=True),
        c.RestartJob("B", start=True, if_attempt=1),
        c.RescheduleJob("B", delay=timedelta(hours=1)),
        c.RescheduleJob("B", hold=True),
        c.MarkJobFailed("B"),
    ],
)
@pytest.mark.parametrize("fired", ["", "{type: job.mark_ok, job: B}", "{type: workflow.cancel, workflow: W}"])
def test_whatever_reopens_a_large_run_is_carried_out_once_its_jobs_are_back(monkeypatch, first, fired):
    arguments = monkeypatch, NIGHT % fired, lambda sim: sim.clears("Alarm")
    assert outcome(*arguments, first=first, recalls=2) == outcome(*arguments, first=first)


def test_a_restart_that_was_accepted_is_not_refused_for_what_comes_while_its_run_is_brought_back(monkeypatch):
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", 1)
    sim = Bench("""
        events: {Feed: {keyed: date}}
        jobs: {A: {run: x, wait: [{event: Feed, clears: true}]}, B: {run: x}, C: {run: x}}
        workflows: {W: {jobs: [A, B, C], in_order: true}}
        schedules: {Noon: {cron: "0 12 * * *", build: W}}""")
    sim.raises("Feed", key="2027-03-01", data=1), sim.build(), sim.wait("5m"), sim.jump(timedelta(days=-1))
    for command in RERUN, c.RaiseEvent("Feed", "2027-03-01", data=2):
        decide.decide(sim._decision, command, "ann", sim.now)
    sim.now = sim.now.replace(hour=12, minute=0)
    decide.decide_report(sim._decision, due_timer(sim.state, sim.now), sim.now)
    assert [f"{run.date}" for run in sim.state.runs.values()] == ["2027-02-28"]
    assert sim.jobs("A")[0].attempt == 1
    sim.stop_for("5m")
    assert sim.jobs("A")[0].attempt == 2
    assert_consistent(sim), assert_replays(sim.log)


@pytest.mark.parametrize(("steps", "recalls"), [(2, WHOLE), (WHOLE, 2)])
def test_a_restore_to_the_middle_of_a_rerun_warns_that_its_jobs_may_have_run_since(monkeypatch, steps, recalls):
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", steps)
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", recalls)
    sim = Bench(PLAIN)
    sim.build(), sim.wait("10m")
    decide.decide(sim._decision, RERUN, "ann", sim.now)
    sim.report(LogRestored(*UNSTAMPED, "restored"))
    assert sim.statuses("E") == "DependencyWait"
    assert "A rerun of W for 2027-03-01 was half made at the backup" in sim.alert_text("restored")


async def test_the_sender_is_answered_once_the_rerun_is_whole_and_others_meanwhile(tmp_path, monkeypatch):
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", 1)
    async with latchlog.open(tmp_path, loaded(INSTANT)) as engine:
        await engine.execute(c.BuildWorkflow("W")), await engine.execute(c.PauseEngine())
        restart = asyncio.create_task(engine.execute(RERUN))
        await asyncio.create_task(engine.raise_event("Alarm"))
        assert not restart.done()
        await restart
        assert [job.attempt for job in engine._node.runtime.state.jobs.values()] == [2] * 5


async def test_a_forecast_has_the_rerun_whose_run_is_being_brought_back(tmp_path, monkeypatch):
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", 1)
    async with latchlog.open(tmp_path, loaded(INSTANT)) as engine:
        await engine.execute(c.BuildWorkflow("W"))
        restart = asyncio.create_task(engine.execute(RERUN))
        await asyncio.create_task(engine.raise_event("Alarm"))
        assert not restart.done()
        forecast = await engine.forecast(datetime.now(UTC) + timedelta(minutes=10))
        assert ([start.definition for start in forecast.starts], forecast.alerts) == (list("ABCDE"), [])


async def test_each_read_answers_while_a_run_is_being_brought_back(tmp_path, monkeypatch):
    monkeypatch.setattr(reopening, "RECALLS_PER_SLICE", 2)
    async with latchlog.open(tmp_path, loaded(INSTANT)) as engine:
        run = (await engine.execute(c.BuildWorkflow("W"))).id
        await engine.execute(RERUN)
        at = (await logged(engine, "cascade.deferred"))[0].position
        jobs = await engine.jobs(at=at)
        assert [(job.definition, job.status, job.attempt) for job in jobs] == [(n, "FinishedOk", 1) for n in "ABCDE"]
        assert [each.status for each in await engine.runs(at=at)] == ["Completed"]
        assert len((await engine.restart_preview(jobs[0].id, downstream=True, at=at)).jobs) == 5
        assert len((await engine.run_timeline(run, at=at)).jobs) == 5
        for id in run, jobs[0].id, jobs[-1].id:
            assert await engine.why(id, at=at)
