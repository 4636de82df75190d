"""Jobs of several keys that compete for events without one."""

DEFINITIONS = """
events: {Order: {keyed: true}, Slot: {}, Van: {}}
jobs:
  Ship: {run: s, wait: [{event: Slot, clears: true}, {event: Van, clears: true}, {event: Order, clears: true}]}
"""


def test_events_that_are_all_there_are_taken_in_any_order(given):
    sim = given(DEFINITIONS)
    sim.raises("Slot"), sim.raises("Van"), sim.raises("Order", key="A")
    sim.submit("Ship", key="A")
    assert sim.statuses() == "Running"


def test_two_keys_do_not_each_keep_half_of_what_they_share(given):
    sim = given(DEFINITIONS)
    sim.submit("Ship", key="A"), sim.submit("Ship", key="B")
    sim.raises("Order", key="B"), sim.raises("Slot"), sim.raises("Order", key="A"), sim.raises("Van")
    assert sim.statuses() == "Running EventWait"


def test_a_start_by_hand_still_clears_what_is_there(given):
    sim = given(DEFINITIONS)
    sim.raises("Slot")
    sim.act("start", sim.submit("Ship", key="A"))
    assert sim.queue("Slot") == (None, [])
