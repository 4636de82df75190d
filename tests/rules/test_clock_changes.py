"""When the clock is set, spans of time keep their length, and times of day follow the clock."""

from datetime import timedelta

import pytest

from latchlog.engine.model.entries import UNSTAMPED, TaskStarted
from latchlog.engine.rules.alerting.estimates import estimate
from latchlog.projections.summary import summary
from tests.rules.harness import at, goes

pytestmark = pytest.mark.parametrize("jump", [timedelta(hours=-5), timedelta(hours=5)], ids=["back", "ahead"])


def happens_after_ten_minutes(sim, jump, has_happened):
    sim.wait("4m"), sim.jump(jump), sim.wait("5m59s")
    assert not has_happened()
    sim.wait("1s")
    assert has_happened()


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ("max_run_time: 10m", "max_run_time"),
        ("planned_end: 7m, late_to_finish_after: 3m", "late_to_finish"),
        ("wait: [A], late_to_start_after: 10m", "late_to_start"),
        ("wait: [A], latest_start_after: 10m", "latest_start"),
    ],
)
def test_a_jobs_deadlines(given, jump, settings, kind):
    sim = given(f"events: {{A: {{}}}}\njobs: {{J: {{run: x, {settings}}}}}", outcomes={"J": goes(takes="1h")})
    sim.submit("J")
    happens_after_ten_minutes(sim, jump, lambda: kind in [each.kind for each in sim.entries("timer.fired")])


def test_a_retrys_delay(given, jump):
    sim = given("jobs: {J: {run: x, retries: {count: 1, delay: 9m}}}", outcomes={"J": goes(1)})
    sim.submit("J")
    happens_after_ten_minutes(sim, jump, lambda: sim.statuses() == "Running")


def test_the_expiry_of_raised_and_pending_events(given, jump):
    sim = given("events: {A: {expire_after: 11m}}")
    first = sim.raises("A")
    sim.wait("1m")
    second = sim.raises("A")
    happens_after_ten_minutes(sim, jump, lambda: sim.queue("A")[0] != first)
    sim.stop_for("30s")
    sim.define("events: {A: {expire_after: 11m}, B: {}}")
    sim.wait("29s")
    assert sim.queue("A")[0] == second
    sim.wait("1s")
    assert sim.queue("A")[0] is None


def test_a_request_id_lasts_a_day(given, jump):
    sim = given("events: {A: {}}")
    first = sim.raises("A", request_id="r")
    sim.jump(jump), sim.wait("23h")
    assert sim.raises("A", request_id="r") == first
    sim.wait("2h")
    assert sim.raises("A", request_id="r") != first


def test_a_requested_time_and_its_deadline_follow_the_clock(given, jump):
    sim = given("events: {A: {}}\njobs: {J: {run: x, wait: [A], latest_start_after: 1h}}")
    sim.submit("J", at=at("2027-03-01T18:00")), sim.jump(jump), sim.wait("1d")
    assert [each.time for each in sim.entries("timer.fired")] == [at("2027-03-01T18:00"), at("2027-03-01T19:00")]


def test_a_start_that_is_reported_across_the_change_is_not_counted_from_the_future(given, jump):
    sim = given("jobs: {J: {run: x, max_run_time: 10m}}", outcomes={"J": goes(starts_after="1d")})
    job, stamped = sim.submit("J"), sim.now
    sim.jump(jump)
    sim.report(TaskStarted(*UNSTAMPED, job, 1, "main", "main", stamped))
    sim.wait("10m")
    assert sim.entries("job.overran")


def test_a_running_jobs_expected_end_and_its_usual_duration(given, jump):
    sim = given("jobs: {J: {run: x}}", outcomes={"J": goes(takes="10m")})
    sim.submit("J"), sim.wait("10m")
    job = sim.state.jobs[sim.submit("J")]
    sim.wait("4m"), sim.jump(jump), sim.jump(jump)
    assert estimate(sim.state, [job], sim.now)[job.id].end == sim.now + timedelta(minutes=6)
    sim.wait("1d")
    assert set(sim.state.durations["J"]) == {timedelta(minutes=10)}


def test_the_quiet_after_an_alert_is_announced(given, jump):
    yaml = "targets: {ops: 'json://localhost'}\nalerts: [ops]\njobs: {J: {run: x}}"
    sim = given(yaml, outcomes={"J": goes(1, takes="1s")})
    sim.submit("J"), sim.wait("1m"), sim.jump(jump), sim.submit("J"), sim.wait("3m")
    assert len(sim.entries("alert.announced")) == 1
    sim.wait("2m")
    assert len(sim.entries("alert.announced")) == 2


def test_how_long_an_event_stands_before_it_counts_as_stale(given, jump):
    sim = given("events: {A: {}}")
    sim.raises("A"), sim.wait("50m1s")
    happens_after_ten_minutes(sim, jump, lambda: summary(sim.state, None, sim.now, limit=1).stale_count)
