"""Waits that name their own key."""

import pytest

from latchlog.engine.explain.blockers import in_brief, obstacles
from latchlog.engine.simulation.simulator import SimulatedOutcome
from tests.rules.alternatives import EITHER


def test_a_wait_takes_the_event_of_its_own_key_and_not_its_jobs(given):
    sim = given(EITHER % '[{event: Dated, key: "[[$SCHEDULE DATE(-1wd,%Y%m%d)]]", clears: true}]')
    sim.submit("Rates", key="eu", hold=True)
    assert "Dated/2027-02-26" in obstacles(sim.state, sim.job("Rates"), sim.now)[-1].text
    sim.act("release", "Rates")
    sim.raises("Dated", key="2027-03-01")
    assert in_brief(sim.state, sim.job("Rates"), sim.now) == "event Dated/2027-02-26"
    sim.raises("Dated", key="2027-02-26")
    assert sim.statuses() == "Running" and sim.queue("Dated", "2027-02-26") == (None, [])


def test_a_job_takes_no_other_keys_event_from_a_younger_one(given):
    sim = given(
        """
        events: {Go: {}, File: {keyed: true}}
        jobs: {Load: {run: x, parameters: {R: null}, wait: [Go, {event: File, key: "[[R]]", clears: true}, Last]}}
    """.replace("Go: {},", "Go: {}, Last: {},")
    )
    sim.submit("Load", parameters={"R": "eu"})
    sim.submit("Load", parameters={"R": "us"})
    file = sim.raises("File", key="us")
    go = sim.raises("Go")
    assert sim.taken("Load") == [[go], [file, go]]


def test_a_key_from_a_result_follows_a_rerun(given):
    sim = given(
        """
        events: {Ack: {keyed: true}}
        jobs:
          Send: {run: x}
          Book: {run: x, parameters: {B: "[[$RESULT(Send,batch)]]"}, wait: [{event: Ack, key: "b-[[B]]"}]}
        workflows: {W: {jobs: {Send: {}, Book: {after: Send}}}}
        """,
        outcomes={"Send": SimulatedOutcome(result={"batch": 1})},
    )
    sim.build()
    sim.wait("2m")
    sim.outcomes["Send"] = SimulatedOutcome(result={"batch": 2})
    sim.act("restart", "Send", downstream=True)
    sim.wait("2m")
    sim.raises("Ack", key="b-1")
    assert sim.statuses("Book") == "EventWait"
    sim.raises("Ack", key="b-2")
    assert sim.statuses("Book") == "Running"


@pytest.mark.parametrize(
    ("value", "error"), [(None, "[[P]] has no value"), ("secret", "cannot hold a secret"), ("x", "'x' is not one")]
)
def test_a_key_that_cannot_be_used_fails_the_job(given, value, error):
    sim = given(EITHER % '[{event: Dated, key: "[[P]]"}]')
    if value is not None:
        sim.send("property.set", name="P", value=value, secret=value == "secret")
    sim.submit("Rates")
    assert sim.statuses() == "Failed" and error in sim.job("Rates").description
