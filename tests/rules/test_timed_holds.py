"""Holds that end by themselves."""

from datetime import datetime

import pytest

from latchlog.engine.explain.blockers import obstacles
from tests.rules.harness import at

YAML = """
timezone: Europe/Paris
queues: {q: {}}
jobs: {Load: {run: x, queue: q}}
workflows: {W: {jobs: [Load]}}
"""
TEN = at("2027-03-01T10:00")


def hold(sim, kind, until):
    if kind == "queue":
        sim.send("queue.hold", queue="q", until=until)
    if not sim.jobs():
        sim.build(hold=kind == "workflow") if kind != "job" else sim.submit("Load", hold=True)
    if kind != "queue":
        sim.send(f"{kind}.hold", until=until, **{kind: "W" if kind == "workflow" else "Load"})


@pytest.mark.parametrize("kind", ["job", "workflow", "queue"])
def test_a_hold_ends_at_its_time_across_a_restart(given, kind):
    sim = given(YAML)
    hold(sim, kind, datetime(2027, 3, 1, 11))
    assert "its end at 2027-03-01 10:00:00 UTC" in obstacles(sim.state, sim.job("Load"), sim.now)[0].release
    sim.stop_for("10m")
    sim.wait("2h")
    assert sim.job("Load").started_at == TEN


@pytest.mark.parametrize("kind", ["job", "workflow", "queue"])
def test_a_later_hold_without_an_end_is_not_ended_by_the_first(given, kind):
    sim = given(YAML)
    hold(sim, kind, TEN)
    hold(sim, kind, None)
    sim.wait("2h")
    assert sim.job("Load").started_at is None


@pytest.mark.parametrize("kind", ["job", "workflow", "queue"])
def test_the_end_of_a_hold_goes_with_what_it_held(given, kind):
    sim = given(YAML)
    hold(sim, kind, TEN)
    sim.act("cancel", "Load") if kind == "job" else sim.send("workflow.cancel", workflow="W")
    sim.define("{}")
    assert not sim.state.timers.live


def test_an_end_that_has_passed_is_refused(given):
    assert "which has passed" in given(YAML).refusal("queue.hold", queue="q", until=at("2027-03-01T08:00"))


def test_a_schedule_fires_once_for_its_hold_and_catches_up_what_an_outage_then_missed(given):
    sim = given(YAML + "schedules: {S: {cron: '10,40 * * * *', submit: Load, missed: all}}")
    sim.send("schedule.hold", schedule="S", until=TEN)
    sim.send("schedule.resume", schedule="S")
    sim.wait("50m")
    assert not sim.jobs()
    sim.stop_for("1h")
    assert [f"{job.requested:%H:%M}" for job in sim.jobs()] == ["09:40", "10:10", "10:40"]
