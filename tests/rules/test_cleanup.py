"""What runs after a kill."""

import pytest

from tests.rules.harness import goes, phases_of

LONG = goes(takes="9h")
DEFINITIONS = """
queues: {one: {limit: 1}}
jobs:
  Child:
    phases:
      - {name: work, tasks: {w: {run: w}}}
      - {name: tidy, execute: regardless, tasks: {t: {run: t}}}
  Parent:
    queue: one
    phases:
      - {name: work, before: [{run_job: Child, blocking: true}]}
      - {name: tidy, execute: regardless, tasks: {t: {run: t}}}
  J:
    retries: {count: 2}
    phases:
      - {name: work, tasks: {w: {run: w}, s: {run: s, service: true}}}
      - {name: mend, execute: on_failure, tasks: {m: {run: m}}}
      - {name: tidy, execute: regardless, clear_error: true, tasks: {t: {run: t}, s2: {run: s, service: true}}}
      - {name: more, tasks: {n: {run: n}}}
      - {name: last, execute: regardless, tasks: {l: {run: l}}}
"""


@pytest.mark.parametrize("exit", [0, 7])
def test_only_regardless_phases_run_and_the_job_fails_as_killed(given, exit):
    sim = given(DEFINITIONS, outcomes={"J/w": LONG, "J/t": goes(exit)})
    sim.act("kill", sim.submit("J"))
    assert sim.statuses() == "Running"
    sim.stop_for("5m")
    sim.wait("5m")
    job = sim.job("J")
    assert phases_of(job) == f"Failed Skipped {'Failed' if exit else 'FinishedOk'} Skipped FinishedOk"
    assert (job.status, job.reason, job.exit_code, job.attempt) == ("Failed", "killed", 143, 1)


def test_a_second_kill_ends_the_clean_up_and_a_restart_begins_afresh(given):
    sim = given(DEFINITIONS, outcomes={"J/w": LONG, "J/t": LONG})
    id = sim.submit("J")
    for _ in range(2):
        sim.act("kill", id)
        assert phases_of(sim.job("J")) == "Failed Skipped Running"
        sim.act("kill", id)
        assert (sim.statuses(), phases_of(sim.job("J"))) == ("Failed", "Failed Skipped Failed")
        sim.act("restart", id)


def test_a_child_cleans_up_before_its_parent(given):
    sim = given(DEFINITIONS, outcomes={"Child/w": LONG})
    sim.act("kill", sim.submit("Parent"))
    assert [phases_of(job) for job in sim.jobs()] == ["Running", "Failed Running"]
    sim.wait("3m")
    assert [phases_of(job) for job in sim.jobs()] == ["Failed FinishedOk"] * 2
    assert sim.statuses() == "Failed Failed"


def test_a_disabled_phase_does_not_clean_up(given):
    sim = given(DEFINITIONS)
    sim.act("kill", sim.submit("Child", disable=("tidy",)))
    assert (sim.statuses(), len(sim.world.launched)) == ("Failed", 1)
