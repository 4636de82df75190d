"""A job that is restarted or marked failed after others have gone by its outcome."""

import pytest

from latchlog.engine.model.commands import ApproveJob
from latchlog.projections.views import status_view
from tests.rules.harness import goes

DATES = """
jobs: {A: {run: x}, B: {run: x}}
workflows: {W: {in_order: true, jobs: {A: {}, B: {after: A}}, on_completion: ["$CONSOLE:DISPLAY,done"]}}
schedules: {S: {cron: "0 20 * * *", build: W}}"""
THE_DATE = {"schedule": "S", "first": "2027-02-24", "last": "2027-02-24"}


def completed(given):
    sim = given(DATES)
    sim.build(date="2027-02-24"), sim.wait("5m")
    return sim, sim.job("A").id


@pytest.mark.parametrize("way_out", ["restart", "fix"])
def test_marking_a_job_failed_reopens_its_completed_run_and_holds_up_later_dates(given, way_out):
    sim, job = completed(given)
    sim.act("mark_failed", job), sim.build(date="2027-02-25"), sim.wait("5m")
    assert (sim.runs(), sim.statuses("A"), sim.alerts()) == ("Open Open", "Failed DependencyWait", ["run_blocked"])
    sim.act(way_out, job), sim.wait("5m")
    assert (sim.runs(), sim.alerts(), sim.messages()) == ("Completed Completed", [], ["done", "done"])


def test_a_backfill_takes_in_a_date_whose_job_was_marked_failed(given):
    sim, job = completed(given)
    assert "has succeeded" in sim.refusal("schedule.backfill", **THE_DATE)
    sim.act("mark_failed", job), sim.send("workflow.cancel", workflow="W", date="2027-02-24")
    sim.send("schedule.backfill", **THE_DATE), sim.wait("5m")
    assert sim.runs() == "Cancelled Completed"


@pytest.mark.parametrize("work", ["build: W", "submit: A"])
def test_a_backfill_that_had_gone_by_the_date_stops(given, work):
    sim = given(DATES.replace("build: W", work))
    sim.send("schedule.backfill", schedule="S", first="2027-02-20", last="2027-02-27"), sim.wait("150s")
    job = sim.jobs("A")[0].id
    sim.act("mark_failed", job), sim.wait("1h")
    view = status_view(sim.state).schedules["S"].backfill
    assert (view.status, [day.day for day in view.failed.values()]) == ("Blocked", [20])
    sim.act("fix", job), sim.wait("1h")
    assert status_view(sim.state).schedules["S"].backfill.done == 8


HANDLED = "jobs: {A: {run: x}, H: {run: x}}\nworkflows: {W: {jobs: {A: {}, H: {after: {job: A, outcome: failed}}}}}"


def test_its_handler_runs_as_in_an_open_run_and_a_review_undoes_the_handling(given):
    sim = given(HANDLED)
    sim.build(), sim.wait("5m"), sim.act("mark_failed", sim.job("A").id), sim.wait("5m")
    assert (sim.runs(), sim.statuses()) == ("Completed", "Failed FinishedOk")
    sim.act("review", sim.job("A").id)
    assert (sim.runs(), sim.alerts()) == ("Open", ["run_blocked"])


def test_a_cancelled_run_stays_closed(given):
    sim = given(DATES)
    sim.build(), sim.send("workflow.cancel", workflow="W"), sim.wait("5m"), sim.act("mark_failed", sim.job("A").id)
    assert (sim.runs(), sim.alerts()) == ("Cancelled", ["job_failed"])


WAITING = """
events: {Go: {}}
queues: {Q: {}}
resources: {Db: {capacity: 1}}
jobs: {A: {run: x}, B: {run: x, queue: Q, %s}}
workflows: {W: {jobs: {A: {}, B: {after: A, %s}}}}"""
# What the job has, what its place in the workflow has, how it is stopped and how it is let go.
GATES = {
    "resource": (
        "uses: {Db: 1}",
        "",
        lambda sim: sim.send("resource.set_capacity", resource="Db", capacity=0),
        lambda sim: sim.send("resource.set_capacity", resource="Db", capacity=1),
    ),
    "queue": ("", "", lambda sim: sim.send("queue.hold", queue="Q"), lambda sim: sim.send("queue.release", queue="Q")),
    "event": ("wait: [Go]", "", lambda sim: None, lambda sim: sim.raises("Go")),
    "hold": ("", "", lambda sim: sim.act("hold", "B"), lambda sim: sim.act("release", "B")),
    "time": ("", "not_before: '09:10'", lambda sim: None, lambda sim: sim.wait("10m")),
}


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("action", ["restart", "mark_failed"])
def test_a_successor_that_has_not_started_waits_for_it_again(given, gate, action):
    of_job, of_member, stop, let_go = GATES[gate]
    sim = given(WAITING % (of_job, of_member))
    sim.build(), stop(sim), sim.wait("2m")
    sim.outcomes["A"] = goes(takes="1h")
    sim.act(action, "A"), let_go(sim)
    assert sim.statuses("B") == "DependencyWait"
    if action == "mark_failed":
        sim.act("fix", "A")
    sim.wait("2h")
    assert sim.runs() == "Completed"


@pytest.mark.parametrize("held", [False, True])
def test_a_successor_that_waits_again_must_be_approved_again(given, held):
    sim = given(WAITING % ("approval: {count: 1}", ""))
    sim.send("queue.hold", queue="Q"), sim.build(), sim.wait("2m")
    sim.do(ApproveJob("B", comment="seen"), "ann")
    if held:
        sim.act("hold", "B")
    sim.act("restart", "A"), sim.act("release", "B"), sim.send("queue.release", queue="Q"), sim.wait("5m")
    assert sim.statuses() == "FinishedOk ApprovalWait"


def test_a_handler_that_has_not_started_is_not_needed_once_the_failure_is_gone(given):
    sim = given("queues: {Q: {}}\n" + HANDLED.replace("H: {run: x", "H: {queue: Q, run: x"), outcomes={"A": goes(1)})
    sim.send("queue.hold", queue="Q"), sim.build(), sim.wait("2m"), sim.act("mark_ok", "A")
    assert (sim.runs(), sim.statuses()) == ("Completed", "FinishedOk Skipped")
