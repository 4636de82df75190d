"""An event with very many waiters is handed out in parts, and all of them get it whatever comes in between."""

import pytest

from latchlog.engine.model.commands import ClearEvent, RaiseEvent
from latchlog.engine.rules import decide
from latchlog.engine.rules.events import waits
from tests.replaying import assert_replays
from tests.rules.harness import Bench

WAITERS = 30


@pytest.fixture
def sim(monkeypatch):
    monkeypatch.setattr(waits, "TAKERS_PER_STEP", 4)
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", 3)
    sim = Bench("""
        events: {Go: {}}
        jobs:
          J: {wait: [Go]}
          Auto: {wait: [{event: Go, auto_submit: always}]}
          Clearer: {wait: [{event: Go, clears: true}]}
    """)
    for name in ["J"] * WAITERS + ["Auto"]:
        sim.submit(name)
    yield sim
    assert_replays(sim.log)


def begin(sim, command):
    """Decides a command, and leaves its cascade unfinished."""
    return decide.decide(sim._decision, command, "operator", sim.now)


def test_one_decision_hands_it_to_only_a_few(sim):
    id = begin(sim, RaiseEvent("Go")).id
    assert len(sim.state.occurrences[id].takers) < WAITERS / 2
    sim.wait("0s")
    assert sim.taken("J") == [[id]] * WAITERS
    assert sim.statuses("Auto") == "FinishedOk"


def test_a_clear_in_between_costs_no_waiter_the_event(sim):
    id = begin(sim, RaiseEvent("Go")).id
    begin(sim, RaiseEvent("Go"))
    clear = ClearEvent("Go", request_id="r")
    assert begin(sim, clear) == begin(sim, clear)
    sim.wait("0s")
    assert sim.taken("J") == [[id]] * WAITERS


def test_a_job_that_clears_the_event_costs_no_waiter_the_event(sim):
    sim.submit("Clearer")
    id = sim.raises("Go")
    assert sim.taken("J") == [[id]] * WAITERS
    assert sim.queue("Go") == (None, [])


def test_a_clear_in_between_may_spell_its_date_either_way(sim):
    sim.define("events: {Go: {}, Day: {keyed: date}}\njobs: {K: {wait: [Day]}}")
    for _ in range(WAITERS):
        sim.submit("K")
    id = begin(sim, RaiseEvent("Day", key="20270301")).id
    clear = ClearEvent("Day", key="20270301", request_id="r")
    assert begin(sim, clear) == begin(sim, clear)
    sim.wait("0s")
    assert sim.taken("K") == [[id]] * WAITERS
