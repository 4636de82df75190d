"""Whatever comes between the slices of a rerun has the outcome that it would have after a whole one."""

import pytest

from latchlog.engine.model import commands as c
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules import decide
from tests.replaying import assert_replays
from tests.rules.harness import Bench, loaded
from tests.rules.invariants import assert_consistent

NIGHT = """
events: {Alarm: {on_clear: [%s]}}
queues: {Q: {}}
jobs: {A: {run: x}, B: {run: x}, C: {run: x}, D: {run: x, queue: Q}, E: {run: x}}
workflows: {W: {jobs: {A: {}, B: {after: A}, C: {after: B}, D: {after: C}, E: {after: D}}}}"""
PLAIN = NIGHT % ""
COMMANDS = [
    "{type: workflow.cancel, workflow: W}",
    "{type: workflow.hold, workflow: W}",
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


def outcome(monkeypatch, yaml, between, *, slice):
    """The jobs and the run as they are left, and whether what came `between` was refused."""
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", slice)
    sim = Bench(yaml)
    sim.raises("Alarm"), sim.build(), sim.wait("10m"), sim.send("queue.hold", queue="default")
    decide.decide(sim._decision, c.RestartJob("A", downstream=True), "ann", sim.now)
    assert (sim.statuses("D") == "FinishedOk") is (slice == 2)
    was_refused = False
    try:
        between(sim)
    except Refused:
        was_refused = True
    sim.send("queue.release", queue="default"), sim.wait("10m")
    assert_consistent(sim), assert_replays(sim.log)
    jobs = [(job.definition, job.status, job.attempt, job.spec) for job in sim.jobs()]
    return jobs, sim.runs(), sim.alerts(), was_refused


def assert_as_if_whole(*arguments):
    assert outcome(*arguments, slice=2) == outcome(*arguments, slice=1_000)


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


def test_an_input_that_is_about_no_job_leaves_the_rerun_sliced(monkeypatch):
    def raise_and_submit(sim):
        for command in c.RaiseEvent("Alarm"), c.SubmitJob("A"):
            decide.decide(sim._decision, command, "bob", sim.now)
        assert sim.statuses("D") == "FinishedOk"

    outcome(monkeypatch, PLAIN, raise_and_submit, slice=2)
