"""Jobs that later ones keep from a queue's slots."""

import pytest

from tests.rules.harness import goes

BUSY = """
queues: {Q: {limit: 1}}
jobs: {Often: {run: x, queue: Q, priority: %d}, Rare: {run: x, queue: Q, priority: %d}}
schedules: {S: {cron: "*/10 * * * *", submit: Often}}"""


def busy(given, often, rare):
    sim = given(BUSY % (often, rare), outcomes={"Often": goes(takes="15m")})
    sim.submit("Often"), sim.submit("Rare")
    return sim


@pytest.mark.parametrize(("often", "rare"), [(1, 0), (0, -1)])
def test_a_job_that_later_ones_keep_passing_is_alerted_until_it_starts(given, often, rare):
    sim = busy(given, often, rare)
    sim.wait("59m")
    assert "starved" not in sim.alerts()
    sim.wait("15m")
    assert "a slot in the queue Q, and later jobs keep passing it" in sim.alert_text("starved")
    sim.act("set_priority", "Rare", priority=2), sim.wait("30m")
    assert sim.statuses("Rare") == "FinishedOk"
    assert "starved" not in sim.alerts()


def test_a_held_queue_starves_nobody(given):
    sim = busy(given, 1, 0)
    sim.wait("50m"), sim.send("queue.hold", queue="Q"), sim.wait("3h")
    assert "starved" not in sim.alerts()


@pytest.mark.parametrize("priority", [0, 1])
def test_a_long_line_that_moves_in_order_starves_nobody(given, priority):
    yaml = f"queues: {{Q: {{limit: 1}}}}\njobs: {{J: {{run: x, queue: Q, priority: {priority}}}}}"
    sim = given(yaml, outcomes={"J": goes(takes="1h")})
    [sim.submit("J") for _ in range(4)], sim.wait("5h")
    assert (sim.entries("alert.raised"), sim.state.timers.live) == ([], {})
    assert bool(sim.entries("timer.set")) is bool(priority)
