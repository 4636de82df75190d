"""The rules about agents, on a virtual clock."""

from datetime import timedelta

import pytest

from latchlog.engine.model import entries as e
from latchlog.engine.model.entries import UNSTAMPED
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.rules.jobs.agents import assignments
from tests.replaying import assert_replays
from tests.rules.harness import Bench, errors_in, goes

DEFINITIONS = """
agent_groups: {pool: [one, two, three]}
jobs:
  Plain: {agent: pool, run: x, retries: {count: 1}}
  Timed: {agent: one, run: x, max_run_time: 10m, planned_end: 20m, late_to_finish_after: 0s}
  Child: {run: x}
  Parent:
    agent: one
    phases:
      - {name: a, tasks: {first: {run: x}}}
      - {name: b, before: [{run_job: Child, blocking: true}], tasks: {second: {run: x}}}
  Served: {agent: one, phases: [{name: a, tasks: {web: {run: x, service: true}}, after: [{stop: web}]}]}
"""


@pytest.fixture
def sim():
    """Its tasks do nothing until a test reports on them."""
    sim = Bench(
        DEFINITIONS, outcomes=dict.fromkeys(["Plain", "Timed", "Child", "Parent", "Served"], goes(starts_after="9d"))
    )
    yield sim
    assert_replays(sim.log)


def connect(sim, name, process="1", new_home=False):
    sim.report(e.AgentConnected(*UNSTAMPED, name, process, "m", new_home))
    sim.report(e.AgentCaughtUp(*UNSTAMPED, name))


def assign(sim, *listening):
    for report in assignments(sim.state, listening):
        sim.report(report)


def end(sim, id, at, exit_code=0, phase="main", task="main"):
    sim.report(e.TaskEnded(*UNSTAMPED, id, sim.state.jobs[id].attempt, phase, task, at, exit_code))


def running(sim):
    connect(sim, "one")
    id = sim.submit("Timed")
    assign(sim, "one")
    sim.report(e.TaskStarted(*UNSTAMPED, id, 1, "main", "main", sim.now))
    return id


def test_a_simulation_runs_jobs_that_name_an_agent():
    sim = Bench(DEFINITIONS)
    sim.submit("Plain"), sim.submit("Parent")
    sim.wait("10m")
    assert sim.statuses() == "FinishedOk FinishedOk FinishedOk"


def test_a_group_takes_turns_and_an_attempt_is_given_once(sim):
    for name in "one", "two", "three", "stranger":
        connect(sim, name)
    for _ in range(4):
        id = sim.submit("Plain")
        assign(sim, "one", "two", "stranger")
        sim.report(e.JobAssigned(*UNSTAMPED, id, 1, "three"))
        end(sim, id, sim.now)
    assert [entry.agent for entry in sim.entries("job.assigned")] == ["one", "two", "one", "two"]


def test_a_retry_may_go_to_another_agent(sim):
    connect(sim, "one"), connect(sim, "two")
    id = sim.submit("Plain")
    assign(sim, "one")
    end(sim, id, sim.now, 1)
    assign(sim, "two")
    assert {name: list(agent.jobs) for name, agent in sim.state.agents.items()} == {"one": [], "two": [id]}


def test_a_job_that_no_agent_takes_raises_an_alert_until_it_ends(sim):
    id = sim.submit("Plain")
    sim.wait("5m")
    assert (sim.statuses(), sim.alerts()) == ("StillAttemptingStart", ["no_agent"])
    sim.act("kill", id)
    assert (sim.statuses(), sim.alerts(), sim.state.unassigned) == ("Failed", ["job_failed"], {})


def test_a_service_stopped_before_any_agent_took_it_ends(sim):
    sim.submit("Served")
    assert (sim.statuses(), sim.state.unassigned) == ("FinishedOk", {})


@pytest.mark.parametrize(("minutes", "overran", "late"), [(5, 0, False), (15, 1, False), (25, 1, True)])
def test_deadlines_that_passed_while_the_engine_was_down_wait_for_the_agent(sim, minutes, overran, late):
    id, began = running(sim), sim.now
    sim.stop_for("1h")
    assert (sim.statuses(), sim.entries("job.overran")) == ("Running", [])
    end(sim, id, began + timedelta(minutes=minutes))
    assert len(sim.entries("job.overran")) == overran
    assert ("LateToFinish" in [entry.status for entry in sim.entries("job.status_changed")]) is late


@pytest.mark.parametrize("word", [e.AgentCaughtUp, e.AgentSilent])
def test_missed_deadlines_fire_once_when_the_agent_has_no_end_to_tell(sim, word):
    id = running(sim)
    sim.stop_for("1h")
    sim.report(word(*UNSTAMPED, "one"))
    assert (sim.statuses(), len(sim.entries("job.overran"))) == ("LateToFinish", 1)
    end(sim, id, sim.now)
    assert len(sim.entries("job.overran")) == 1


def test_a_kill_that_came_after_the_real_end_changes_nothing(sim):
    id, began = running(sim), sim.now
    sim.wait("2m")
    sim.world.stop = lambda task_id: None
    sim.act("kill", id)
    end(sim, id, began + timedelta(minutes=1))
    assert sim.statuses() == "FinishedOk"


def test_silence_is_one_alert_until_the_agent_returns(sim):
    running(sim)
    for _ in range(2):
        sim.report(e.AgentSilent(*UNSTAMPED, "one"))
    assert len(sim.entries("alert.raised")) == 1
    connect(sim, "one", process="2")
    assert (sim.statuses(), sim.alerts()) == ("Running", [])


def test_a_new_home_ends_a_job_that_is_between_tasks_too(sim):
    connect(sim, "one")
    id = sim.submit("Parent")
    assign(sim, "one")
    end(sim, id, sim.now, phase="a", task="first")
    connect(sim, "one", process="2", new_home=True)
    assert (sim.statuses("Parent"), sim.alerts()) == ("Unknown", ["outcome_unknown"])


def test_a_group_in_use_cannot_be_removed(sim):
    sim.submit("Plain")
    with pytest.raises(InvalidDefinitions, match="agent group 'pool' cannot be removed"):
        sim.define("jobs: {Other: {run: x}}")


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("agent_groups: {pool: []}", "has no agent"),
        ("agent_groups: {pool: [a, a]}", "listed already"),
        ("agent_groups: {pool: [inner], inner: [a]}", "lists only agents"),
        ("{agent_groups: {pool: [a]}, events: {E: {files: [{directory: x, agent: pool}]}}}", "a rule for each agent"),
    ],
)
def test_groups_are_checked(yaml, message):
    assert message in errors_in(yaml)


def test_a_paused_engine_still_hands_over_a_job_that_had_started(sim):
    started = sim.submit("Timed")
    sim.send("engine.pause")
    sim.submit("Timed"), connect(sim, "one"), assign(sim, "one")
    assert [entry.job for entry in sim.entries("job.assigned")] == [started]
    assert sim.statuses() == "StartAttempted Queued"
