"""`timeout`, and which failures are retried when."""

from datetime import timedelta
from itertools import pairwise

import pytest

from latchlog.engine.model import entries as e
from latchlog.engine.model.entries import UNSTAMPED
from latchlog.engine.rules.jobs.agents import assignments
from tests.rules.harness import goes

PHASED = """
jobs:
  J:
    timeout: 10m
    retries: {count: 1, delay: 1h}
    phases:
      - {name: work, tasks: {work: {run: x}}}
      - {name: undo, execute: on_failure, clear_error: true, tasks: {undo: {run: x}}}
      - {name: publish, tasks: {publish: {run: x}}}
      - {name: tidy, execute: regardless, tasks: {tidy: {run: x}}}
"""
HUNG = goes(takes="9h")


def launched(sim):
    return [entry.task for entry in sim.entries("task.requested")]


def test_a_timeout_fails_the_job_and_says_so(given):
    sim = given("jobs: {J: {run: x, timeout: 10m}}", outcomes={"J": HUNG})
    sim.submit("J")
    sim.wait("10m")
    job = sim.job("J")
    assert (job.status, job.reason, job.description) == ("Failed", "timeout", "timed out after 10m")


def test_after_a_timeout_only_failure_and_clean_up_phases_run_and_then_the_retry(given):
    sim = given(PHASED, outcomes={"J/work": HUNG})
    sim.submit("J")
    sim.wait("30m")
    assert (sim.statuses(), launched(sim)) == ("Scheduled", ["work", "undo", "tidy"])
    sim.outcomes.clear()
    sim.wait("1h")
    assert (sim.statuses(), launched(sim)[3:]) == ("FinishedOk", ["work", "publish", "tidy"])


def test_a_clean_up_that_hangs_times_out_too(given):
    sim = given(PHASED, outcomes={"J": HUNG})
    sim.submit("J")
    sim.wait("19m")
    assert sim.statuses() == "Running"
    sim.wait("1m")
    assert (sim.statuses(), launched(sim)) == ("Scheduled", ["work", "undo"])


@pytest.mark.parametrize("killed_after", ["5m", "15m"], ids=["before the timeout", "in its clean-up"])
def test_a_job_that_an_operator_killed_is_not_retried(given, killed_after):
    sim = given(PHASED, outcomes={"J": HUNG})
    id = sim.submit("J")
    sim.wait(killed_after)
    sim.act("kill", id)
    sim.wait("1h")
    assert (sim.statuses(), sim.job("J").reason, sim.job("J").attempt) == ("Failed", "killed", 1)


def test_a_timeout_kills_the_job_that_it_waits_for(given):
    sim = given(
        """
        jobs:
          J: {timeout: 10m, phases: [{name: a, before: [{run_job: Child, blocking: true}]}]}
          Child: {run: x, retries: 3}
        """,
        outcomes={"Child": HUNG},
    )
    sim.submit("J")
    sim.wait("10m")
    assert [(job.status, job.reason) for job in sim.jobs()] == [("Failed", "timeout"), ("Failed", "killed")]


def test_work_that_finished_while_the_engine_was_down_is_not_done_again(given):
    sim = given("jobs: {J: {run: x, timeout: 10m, retries: 1}}", outcomes={"J": goes(takes="20m")})
    sim.submit("J")
    sim.stop_for("1h")
    assert (sim.statuses(), sim.job("J").attempt) == ("FinishedOk", 1)


@pytest.mark.parametrize(("takes", "status"), [("11m", "FinishedOk"), ("9h", "Failed")])
def test_a_timeout_waits_for_what_a_returning_agent_has_to_tell(given, takes, status):
    sim = given("jobs: {J: {run: x, agent: one, timeout: 10m}}", outcomes={"J": goes(takes=takes)})
    sim.report(e.AgentConnected(*UNSTAMPED, "one", "first", "m"))
    sim.submit("J")
    for report in assignments(sim.state, ["one"]):
        sim.report(report)
    sim.report(e.AgentConnected(*UNSTAMPED, "one", "second", "m"))
    sim.wait("12m")
    sim.report(e.AgentCaughtUp(*UNSTAMPED, "one"))
    assert sim.statuses() == status


def test_delays_grow_up_to_the_longest(given):
    retries = "{count: 4, delay: 2m, backoff: 2.5, max_delay: 20m}"
    sim = given(f"jobs: {{J: {{run: x, retries: {retries}}}}}", outcomes={"J": goes(1, takes="0s")})
    sim.submit("J")
    sim.wait("2h")
    starts = [entry.time for entry in sim.entries("task.requested")]
    assert [(later - earlier) / timedelta(minutes=1) for earlier, later in pairwise(starts)] == [2, 5, 12.5, 20]


def test_a_delay_that_would_grow_without_end_stays_at_the_longest(given):
    retries = "{count: 120, delay: 1s, backoff: 1000, max_delay: 1s}"
    sim = given(f"jobs: {{J: {{run: x, retries: {retries}}}}}", outcomes={"J": goes(1, takes="0s")})
    sim.submit("J")
    sim.wait("2m")
    assert (sim.statuses(), sim.job("J").attempt) == ("Failed", 121)


@pytest.mark.parametrize(
    ("on", "outcome", "attempts"),
    [("75", goes(75), 2), ("[75]", goes(1), 1), ("[75]", HUNG, 1), ("[75, timeout]", HUNG, 2)],
)
def test_only_the_listed_failures_are_retried(given, on, outcome, attempts):
    sim = given(f"jobs: {{J: {{run: x, timeout: 5m, retries: {{count: 1, on: {on}}}}}}}", outcomes={"J": outcome})
    sim.submit("J")
    sim.wait("1h")
    assert (sim.statuses(), sim.job("J").attempt) == ("Failed", attempts)
