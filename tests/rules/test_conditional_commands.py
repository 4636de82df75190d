"""Commands that apply only to what their sender saw."""

import pytest

from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import FAILED
from tests.rules.harness import goes


def assert_conflict(sim, words, type, **fields):
    with pytest.raises(Refused, match=words) as caught:
        sim.send(type, **fields)
    assert caught.value.reason == "conflict"


def test_two_people_who_clear_the_same_event_do_not_clear_the_next(given):
    sim = given("events: {E: {}}")
    first, second = sim.raises("E"), sim.raises("E")
    sim.clears("E", id=first)
    assert_conflict(sim, f"that is {second}", "event.clear", event="E", id=first)
    sim.clears("E", id=second)
    assert_conflict(sim, "NotRaised", "event.clear", event="E", id=second)


def test_a_clear_by_id_can_be_repeated_under_its_request_id(given):
    sim = given("events: {E: {}}")
    first, second = sim.raises("E"), sim.raises("E")
    sim.clears("E", id=first, request_id="r")
    sim.stop_for("1m")
    assert sim.clears("E", id=first, request_id="r") == first
    assert sim.queue("E") == (second, [])


def test_an_action_on_a_job_that_has_moved_on_is_a_conflict(given):
    sim = given("jobs: {J: {run: j}}", outcomes={"J": goes(exit=1)})
    id = sim.submit("J")
    sim.wait("2m")
    sim.act("restart", id, if_attempt=1, if_status=FAILED)
    assert_conflict(sim, "is Running, not Failed", "job.restart", job=id, if_status=FAILED)
    sim.wait("2m")
    assert_conflict(sim, "at attempt 2, not 1", "job.restart", job="J", if_attempt=1, if_status=FAILED)


def test_a_trigger_can_restart_only_the_first_attempt(given):
    sim = given(
        """
        jobs:
          J: {run: j, triggers: [{status: Failed, command: {type: job.restart, if_attempt: 1, if_status: Failed}}]}
        """,
        outcomes={"J": goes(exit=1)},
    )
    sim.submit("J")
    sim.wait("1h")
    assert (sim.job("J").attempt, sim.statuses()) == (2, "Failed")
