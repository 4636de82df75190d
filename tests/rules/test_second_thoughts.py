"""An operator's later command meets what an earlier one left behind."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.rules.harness import at, goes

NIGHTLY = """
jobs: {J: {run: x}}
workflows: {W: {jobs: [J]}}
schedules: {S: {cron: "0 20 * * *", %s}}"""
ONE_JOB = "jobs: {J: {run: x}}"
QUARTER = timedelta(minutes=15)


def backfill(sim, first, last):
    return sim.send("schedule.backfill", schedule="S", first=first, last=last)


def give_up_a_rerun(sim, job):
    sim.act("restart", job.id, hold=True)
    sim.send("workflow.cancel", workflow="W", run=job.run) if job.run else sim.act("cancel", job.id)


@pytest.mark.parametrize("work", ["submit: J", "build: W"])
def test_a_backfill_runs_a_date_whose_rerun_was_cancelled(given, work):
    sim = given(NIGHTLY % work)
    sim.wait("2d")
    give_up_a_rerun(sim, sim.jobs()[0])
    sim.act("restart", sim.jobs()[1].id), sim.wait("5m")
    backfill(sim, "2027-03-01", "2027-03-02"), sim.wait("1h")
    assert [job.date.day for job in sim.jobs()[2:]] == [1]


@pytest.mark.parametrize("work", ["submit: J", "build: W"])
def test_and_one_whose_rerun_was_cancelled_while_the_backfill_went_on(given, work):
    sim = given(NIGHTLY % work, outcomes={"J": goes(1)})
    backfill(sim, "2027-02-24", "2027-02-25"), sim.wait("5m")
    sim.outcomes.clear()
    sim.submit("J", date="2027-02-25") if "submit" in work else sim.build(date="2027-02-25")
    sim.wait("5m")
    give_up_a_rerun(sim, sim.job("J"))
    sim.act("mark_ok", sim.jobs()[0].id), sim.wait("1h")
    assert [(job.date.day, job.status) for job in sim.jobs()[1:]] == [(25, "Cancelled"), (25, "FinishedOk")]


def test_a_cancelled_rerun_leaves_another_schedules_date_alone(given):
    sim = given((NIGHTLY % "build: W").replace("{S:", "{Noon: {cron: '0 12 * * *', build: W}, S:"))
    sim.wait("1d")
    give_up_a_rerun(sim, sim.jobs()[0])
    assert "has succeeded" in sim.refusal("schedule.backfill", schedule="S", first="2027-03-01", last="2027-03-01")
    sim.send("schedule.backfill", schedule="Noon", first="2027-03-01", last="2027-03-01")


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


SPLIT = """
jobs:
  Split: {run: x}
  Each: {run: x, parameters: {ITEM: null}}
  Sum: {run: [sum, "[[$RESULT(Split,rows)]]"]}
workflows:
  W:
    jobs:
      Split: {}
      Each: {after: Split, for_each: {job: Split, result: items, as: ITEM}}
      Sum: {after: [Split, Each]}
"""


def split_gives(sim, *items, exit=0):
    sim.outcomes["Split"] = replace(goes(exit), result={"rows": len(items), "items": list(items)})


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


def test_a_priority_that_was_set_outlasts_a_restart_until_the_definitions_is_edited(given):
    sim = given(ONE_JOB)
    sim.submit("J", hold=True), sim.act("set_priority", "J", priority=7), sim.act("release", "J")
    seen = []
    for yaml in ONE_JOB, "jobs: {J: {run: y}}", "jobs: {J: {run: y, priority: 2}}", "jobs: {J: {run: y}}":
        sim.wait("5m"), sim.define(yaml), sim.act("restart", "J")
        seen.append((len(sim.entries("job.redefined")), sim.job("J").spec.priority))
    assert seen == [(0, 7), (1, 7), (2, 2), (3, 0)]


def test_the_items_of_a_fan_out_keep_the_priority_that_it_was_given(given):
    sim = given(SPLIT)
    split_gives(sim, "a", "b"), sim.build(), sim.act("set_priority", "Each", priority=7), sim.wait("1h")
    sim.act("restart", sim.job("Each").id)
    assert (sim.entries("job.redefined"), sim.job("Each").spec.priority) == ([], 7)
