"""What schedules and waiting jobs do about the time between a backup and its restore."""

from datetime import timedelta

import pytest

from latchlog.engine.model.entries import UNSTAMPED, LogRestored
from tests.rules.schedules import scheduled, tell, times


def restore_after(sim, **span):
    sim.now += timedelta(**span)
    sim.report(LogRestored(*UNSTAMPED, "second"))


@pytest.mark.parametrize("policy", ["once", "all"])
def test_times_since_the_backup_do_not_fire_but_those_since_the_restore_do(given, policy):
    sim = given(scheduled("0 * * * *", f"missed: {policy}"), "2027-03-01T08:30")
    restore_after(sim, hours=3)
    sim.stop_for("1h"), sim.send("engine.resume")
    assert times(sim) == "12:00"
    assert [each.count for each in sim.entries("schedule.missed")] == [3]


def test_a_hold_that_the_lost_history_may_have_released_fires_nothing(given):
    sim = given(scheduled("0 * * * *"), "2027-03-01T08:30")
    tell(sim, "hold")
    restore_after(sim, hours=3)
    sim.stop_for("1m"), sim.send("engine.resume"), tell(sim, "release")
    assert times(sim) == ""


def test_the_dates_in_doubt_are_named_and_can_be_made_up(given):
    sim = given(scheduled("0 9 * * *"), "2027-03-01T08:30")
    restore_after(sim, hours=3)
    sim.stop_for("1m"), sim.send("engine.resume")
    assert (times(sim), sim.alerts()) == ("", ["dates_missed"])
    assert "can't tell whether the schedule S ran for 2027-03-01" in sim.alert_text()
    sim.send("schedule.backfill", schedule="S", first="2027-03-01", last="2027-03-01"), sim.wait("5m")
    assert (sim.statuses(), sim.alerts()) == ("FinishedOk", [])


def test_the_alert_names_the_jobs_that_were_waiting_which_can_be_skipped_before_the_resume(given):
    sim = given("events: {Go: {}}\njobs: {Done: {}, Pay: {wait: [{event: Go}]}}")
    sim.submit("Done"), sim.wait("5m"), sim.submit("Pay"), sim.submit("Pay")
    ran, other = (job.id for job in sim.jobs("Pay"))
    restore_after(sim, hours=3)
    assert f"since: Pay ({ran}), Pay ({other}). " in sim.alert_text() and "latchlog job skip" in sim.alert_text()
    sim.stop_for("1m"), sim.send("job.skip", job=ran)
    restore_after(sim, hours=3)
    assert f"since: Pay ({other}). " in sim.alert_text()
    sim.stop_for("1m"), sim.send("engine.resume"), sim.raises("Go"), sim.wait("5m")
    assert sim.statuses("Pay") == "Skipped FinishedOk"


def test_the_alert_says_how_to_list_many_waiting_jobs(given):
    sim = given("events: {Go: {}}\njobs: {Pay: {wait: [{event: Go}]}}")
    for _ in range(7):
        sim.submit("Pay")
    restore_after(sim, hours=3)
    (restored,) = sim.entries("log.restored")
    assert f"2 more (`latchlog jobs --at {restored.position - 1} --status EventWait`" in sim.alert_text()


@pytest.mark.parametrize("approval", [False, True])
def test_the_alert_says_how_to_end_a_job_that_cannot_be_skipped(given, approval):
    sim = given(f"events: {{Go: {{}}}}\njobs: {{Pay: {{wait: [Go]{', approval: {count: 1}' * approval}}}}}")
    sim.submit("Pay")
    restore_after(sim, hours=3)
    assert ("latchlog job cancel ID" in sim.alert_text()) is approval
    sim.stop_for("1m"), sim.send("job.cancel" if approval else "job.skip", job="Pay")
    assert sim.statuses("Pay") == ("Cancelled" if approval else "Skipped")
