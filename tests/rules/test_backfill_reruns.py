"""Backfilling a date whose rerun was cancelled."""

import pytest

from tests.rules.harness import goes
from tests.rules.schedules import backfill

NIGHTLY = """
jobs: {J: {run: x}}
workflows: {W: {jobs: [J]}}
schedules: {S: {cron: "0 20 * * *", %s}}"""


def give_up_a_rerun(sim, job):
    sim.act("restart", job.id, hold=True)
    sim.send("workflow.cancel", workflow="W", run=job.run) if job.run else sim.act("cancel", job.id)


@pytest.mark.parametrize("work", ["submit: J", "build: W"])
def test_a_backfill_runs_a_date_whose_rerun_was_cancelled_while_it_went_on(given, work):
    sim = given(NIGHTLY % work, outcomes={"J": goes(1)})
    backfill(sim, "2027-02-24", "2027-02-25"), sim.wait("5m")
    sim.outcomes.clear()
    sim.submit("J", date="2027-02-25") if "submit" in work else sim.build(date="2027-02-25")
    sim.wait("5m")
    give_up_a_rerun(sim, sim.job("J"))
    sim.act("mark_ok", sim.jobs()[0].id), sim.wait("1h")
    assert [(job.date.day, job.status) for job in sim.jobs()[1:]] == [(25, "Cancelled"), (25, "FinishedOk")]


def test_a_cancelled_rerun_leaves_another_schedules_date_alone(given):
    sim = given((NIGHTLY % "build: W").replace("{S:", "{Noon: {cron: '0 12 * * *', build: W}, S:"))
    sim.wait("1d")
    give_up_a_rerun(sim, sim.jobs()[0])
    assert "has succeeded" in sim.refusal("schedule.backfill", schedule="S", first="2027-03-01", last="2027-03-01")
    sim.send("schedule.backfill", schedule="Noon", first="2027-03-01", last="2027-03-01")


@pytest.mark.parametrize("work", ["submit: J", "build: W"])
def test_a_backfill_runs_a_date_whose_rerun_was_cancelled(given, work):
    sim = given(NIGHTLY % work)
    sim.wait("2d")
    give_up_a_rerun(sim, sim.jobs()[0])
    sim.act("restart", sim.jobs()[1].id), sim.wait("5m")
    backfill(sim, "2027-03-01", "2027-03-02"), sim.wait("1h")
    assert [job.date.day for job in sim.jobs()[2:]] == [1]
