"""Two features at once, as an operator meets them when a night goes wrong."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.rules.harness import at, goes


def chain(a="", workflow=""):
    return f"""
    jobs: {{A: {{run: x, {a}}}, B: {{run: x}}, C: {{run: x}}, D: {{run: x}}}}
    workflows: {{W: {{jobs: {{A: {{}}, B: {{after: A}}, C: {{after: B}}, D: {{after: C}}}}, {workflow}}}}}
    schedules: {{S: {{cron: "0 20 * * *", build: W}}}}"""


FAN_OUT = """
jobs: {Split: {run: x}, Each: {run: x, parameters: {ITEM: null}, %s}, Sum: {run: x}, Send: {run: x}}
workflows:
  W:
    jobs:
      Split: {}
      Each: {after: Split, for_each: {job: Split, result: items, as: ITEM, limit: 1}}
      Sum: {after: Each}
      Send: {after: Sum}
"""


def gives(*items):
    return replace(goes(), result={"items": list(items)})


@pytest.mark.parametrize("skipped", ["B", "BC", "CB"])
def test_skipping_a_job_ahead_of_time_keeps_the_rest_in_order(given, skipped):
    sim = given(chain(), outcomes={"A": goes(takes="30m")})
    sim.build()
    for name in skipped:
        sim.act("skip", name)
    sim.wait("29m")
    assert [job.definition for job in sim.jobs() if job.started_at] == ["A"]
    sim.wait("5m")
    assert sim.runs() == "Completed"


def test_and_a_failure_before_it_still_stops_them(given):
    sim = given(chain(), outcomes={"A": goes(1)})
    sim.build(), sim.act("skip", "B"), sim.wait("1h")
    assert sim.statuses() == "Failed Skipped DependencyWait DependencyWait"
    sim.act("skip", "A"), sim.wait("1h")
    assert sim.runs() == "Completed"


def test_unless_it_had_failed_when_the_operator_skipped(given):
    sim = given(chain(), outcomes={"A": goes(1)})
    sim.build(), sim.wait("1h"), sim.act("skip", "B"), sim.wait("1h")
    assert sim.statuses() == "Failed Skipped FinishedOk FinishedOk"


def test_what_follows_a_skipped_job_waits_for_every_item_before_it(given):
    sim = given(FAN_OUT % "", outcomes={"Split": gives("a", "b", "c")})
    sim.build(), sim.act("skip", "Sum"), sim.wait("1h")
    assert sim.job("Send").started_at == at("2027-03-01T09:04")


def test_a_job_of_a_cancelled_run_is_not_retried(given):
    sim = given(chain("retries: {count: 2, delay: 5m}"), outcomes={"A": goes(1)})
    sim.build(), sim.send("workflow.cancel", workflow="W"), sim.wait("1h")
    assert (sim.job("A").status, sim.job("A").attempt) == ("Failed", 1)


def test_a_failure_that_holds_up_later_dates_stays_alerted_when_its_run_is_cancelled(given):
    sim = given(chain("in_order: true"), outcomes={"A": goes(1)})
    sim.wait("12h"), sim.send("workflow.cancel", workflow="W"), sim.outcomes.clear(), sim.wait("1d")
    assert (sim.statuses("A"), sim.alerts()) == ("Failed DependencyWait", ["job_failed"])
    sim.act("skip", sim.jobs("A")[0].id), sim.wait("1h")
    assert (sim.runs(), sim.alerts()) == ("Cancelled Completed", [])


def test_reruns_of_a_workflow_that_is_in_order_go_in_order(given):
    sim = given(chain(workflow="in_order: true"))
    sim.wait("2d")
    monday, tuesday = (job.id for job in sim.jobs("B"))
    sim.act("restart", monday, downstream=True)
    assert "for 2027-03-01" in sim.refusal("job.restart", job=tuesday, downstream=True)
    sim.wait("5m"), sim.act("restart", tuesday, downstream=True), sim.wait("5m")
    sim.act("restart", monday), sim.act("restart", tuesday, start=True)
    assert sim.statuses("B") == "Running Running"


def rerun_with_a_new_item(given, settings=""):
    sim = given(FAN_OUT % settings, outcomes={"Split": gives("a")})
    sim.build(), sim.wait("2h")
    sim.outcomes["Split"] = gives("a", "b")
    sim.act("restart", "Split", downstream=True)
    return sim


def test_a_reruns_new_item_is_no_more_late_than_the_others(given):
    sim = rerun_with_a_new_item(given, "latest_start_after: 30m")
    sim.wait("1h")
    assert (sim.statuses("Each"), sim.runs()) == ("FinishedOk FinishedOk", "Completed")


@pytest.mark.parametrize("until", [None, at("2027-03-01T13:00")])
def test_a_reruns_new_item_is_held_with_the_others(given, until):
    sim = rerun_with_a_new_item(given)
    sim.act("hold", "Each", until=until), sim.wait("1h")
    assert [(job.status, job.held_until) for job in sim.jobs("Each")] == [("Held", until)] * 2


def test_a_wait_that_is_waived_ahead_of_time_is_waived_for_every_item(given):
    sim = given("events: {E: {}}" + FAN_OUT % "wait: [E]", outcomes={"Split": gives("a", "b")})
    sim.build(), sim.act("waive", "Each"), sim.wait("1h")
    assert (sim.statuses("Each"), sim.runs()) == ("FinishedOk FinishedOk", "Completed")


def test_a_reschedule_that_could_start_nothing_is_refused(given):
    sim = given("events: {E: {}}\njobs: {J: {run: x, wait: [E], latest_start_after: 30m}}")
    sim.submit("J"), sim.wait("1h")
    assert "missed its latest start" in sim.refusal("job.reschedule", job="J", delay=timedelta(minutes=5))
