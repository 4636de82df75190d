"""The results of a job that is submitted into a run which is under way."""

import pytest

from tests.rules.fan_out import SPLIT, split_gives


def work_done(sim):
    items = [job.item for job in sim.jobs("Each") if job.status == "FinishedOk"]
    return sorted(items), [each.arguments[1] for each in sim.entries("task.requested") if each.arguments]


@pytest.mark.parametrize("decision", ["skip", "mark_ok"])
def test_results_come_from_a_job_that_joined_in_place_of_a_failed_one(given, decision):
    sim = given(SPLIT)
    split_gives(sim, "a", exit=1), sim.build(), sim.wait("5m")
    split_gives(sim, "b", "c"), sim.submit("Split", workflow="W"), sim.wait("5m")
    sim.act(decision, sim.jobs("Split")[0].id), sim.wait("1h")
    assert work_done(sim) == (["b", "c"], ["2"])


def test_a_job_that_joins_changes_the_items_that_have_not_started(given):
    sim = given("queues: {q: {}}" + SPLIT.replace("Each: {run: x,", "Each: {run: x, queue: q,"))
    sim.send("queue.hold", queue="q")
    split_gives(sim, "a"), sim.build(), sim.wait("5m")
    split_gives(sim, "b", "c"), sim.submit("Split", workflow="W"), sim.wait("5m")
    sim.send("queue.release", queue="q"), sim.wait("1h")
    assert work_done(sim) == (["b", "c"], ["2"])


def test_a_job_that_joined_and_failed_gives_no_result(given):
    sim = given(SPLIT)
    split_gives(sim, "a"), sim.build(), sim.wait("30s")
    split_gives(sim, "b", "c", exit=1)
    joined = sim.submit("Split", workflow="W")
    sim.wait("5m"), sim.act("skip", joined), sim.wait("1h")
    assert work_done(sim) == (["a"], ["1"])
