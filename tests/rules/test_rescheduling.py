"""Moving the time at which a job is to start."""

from datetime import timedelta

import pytest

from tests.rules.harness import at

ONE_JOB = "jobs: {J: {run: x}}"
QUARTER = timedelta(minutes=15)


@pytest.mark.parametrize("until", [None, at("2027-03-01T18:00")])
def test_a_reschedule_cuts_a_hold_short_only_if_told_to(given, until):
    sim = given(ONE_JOB)
    sim.submit("J", hold=True), sim.act("hold", "J", until=until)
    assert "is held" in sim.refusal("job.reschedule", job="J", delay=QUARTER)
    sim.act("reschedule", "J", delay=QUARTER, release=True), sim.wait("1h")
    assert sim.job("J").started_at == at("2027-03-01T09:15")


@pytest.mark.parametrize("hours", [-5, 5])
@pytest.mark.parametrize("hold", [False, True])
def test_a_reschedules_delay_keeps_its_length_when_the_clock_is_set(given, hours, hold):
    sim = given(ONE_JOB)
    sim.submit("J"), sim.wait("5m"), sim.act("reschedule", "J", delay=QUARTER, hold=hold)
    if hold:
        sim.act("release", "J")
    sim.jump(timedelta(hours=hours))
    job, expected = sim.job("J"), sim.now + QUARTER
    assert (job.due or job.held_until) == expected
    sim.wait("1d")
    assert sim.job("J").started_at == expected


def test_a_time_of_day_that_was_moved_still_follows_the_clock(given):
    sim = given(ONE_JOB)
    sim.submit("J", at=at("2027-03-01T18:00")), sim.act("reschedule", "J", delay=QUARTER, since="due")
    sim.jump(timedelta(hours=5)), sim.wait("1d")
    assert sim.job("J").started_at == at("2027-03-01T18:15")


def test_a_reschedule_that_could_start_nothing_is_refused(given):
    sim = given("events: {E: {}}\njobs: {J: {run: x, wait: [E], latest_start_after: 30m}}")
    sim.submit("J"), sim.wait("1h")
    assert "missed its latest start" in sim.refusal("job.reschedule", job="J", delay=timedelta(minutes=5))
