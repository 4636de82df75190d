"""A name must not lead an operator's action past tonight's job to yesterday's."""

import pytest

from tests.rules.harness import goes


def two_nights(given, first_exit, *, hold):
    sim = given("jobs: {Load: {run: x}}", outcomes={"Load": goes(first_exit)})
    sim.submit("Load"), sim.wait("1d")
    sim.submit("Load", hold=hold)
    return sim, *sim.jobs("Load")


@pytest.mark.parametrize(
    ("action", "first_exit", "hold"),
    [
        ("restart", 0, False),
        ("restart", 0, True),
        ("mark_failed", 0, False),
        *[(action, 1, False) for action in ("restart", "cancel", "skip", "mark_ok")],
    ],
)
def test_a_name_does_not_pass_over_a_newer_job(given, action, first_exit, hold):
    sim, earlier, tonight = two_nights(given, first_exit, hold=hold)
    refusal = sim.refusal(f"job.{action}", job="Load")
    assert f"may mean Load ({tonight.id})" in refusal and f"the earlier Load ({earlier.id})" in refusal

    sim.act(action, "Load", date=str(earlier.date))
    assert sim.entries("job.status_changed")[-1].job == earlier.id


@pytest.mark.parametrize(("action", "hold"), [("restart", True), ("fix", False), ("review", False)])
def test_a_name_means_the_failure_where_nothing_else_could_be_meant(given, action, hold):
    sim, earlier, _ = two_nights(given, 1, hold=hold)
    sim.act(action, "Load")
    assert sim.entries("job.status_changed")[-1].job == earlier.id


def test_a_date_that_both_jobs_have_settles_nothing(given):
    sim = given("jobs: {Load: {run: x}}")
    sim.submit("Load"), sim.wait("10m"), sim.submit("Load", hold=True)
    assert "give the id" in sim.refusal("job.restart", job="Load", date=str(sim.job("Load").date))
