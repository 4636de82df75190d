"""A schedule's times that come while its last job or run is still at work."""

from itertools import pairwise
from unittest.mock import patch

import pytest

from latchlog.engine.explain.blockers import obstacles
from latchlog.engine.model.records import Run
from latchlog.engine.rules.runs import workflows
from tests.rules.harness import goes


def job_every_ten_minutes(settings="", job="", more=""):
    return f"jobs: {{J: {{run: x, {job}}}, Other: {{run: x}}}}\n{more}\n" + every_ten_minutes(f"submit: J, {settings}")


def run_every_ten_minutes(settings="", second=""):
    return f"""
events: {{Go: {{}}}}
jobs: {{J: {{run: x}}, K: {{run: x, {second}}}}}
workflows: {{W: {{jobs: {{J: {{}}, K: {{after: J}}}}}}}}
{every_ten_minutes(f"build: W, {settings}")}"""


def every_ten_minutes(settings):
    return f"schedules: {{S: {{cron: '*/10 * * * *', {settings}}}}}"


def outcomes(sim):
    return " ".join(entry.outcome for entry in sim.entries("schedule.overlapped"))


def run_gates(sim):
    return " ".join(each.gate or each.status for each in sim.all_records() if isinstance(each, Run))


@pytest.mark.parametrize(
    ("policy", "statuses", "absorbed", "alerts"),
    [
        ("wait", "Running Queued", "merged", ["overlap"]),
        ("skip", "Running", "skipped skipped", ["overlap"]),
        ("allow", "Running Running Running", "", []),
    ],
)
def test_each_policy_for_a_job(given, policy, statuses, absorbed, alerts):
    sim = given(job_every_ten_minutes(f"overlap: {policy}"), outcomes={"J": goes(takes="25m")})
    sim.wait("31m")
    assert (sim.statuses("J"), outcomes(sim), sim.alerts()) == (statuses, absorbed, alerts)
    sim.outcomes["J"] = goes()
    sim.wait("6m")
    assert sim.alerts() == []


@pytest.mark.parametrize(
    ("policy", "gates", "absorbed"),
    [("wait", "Open Queued", "merged"), ("skip", "Open", "skipped skipped"), ("allow", "Open Open Open", "")],
)
def test_each_policy_for_a_run(given, policy, gates, absorbed):
    # The moment between its two jobs is no gap for the next run.
    sim = given(run_every_ten_minutes(f"overlap: {policy}"), outcomes={"J": goes(takes="12m"), "K": goes(takes="12m")})
    sim.wait("31m")
    assert (run_gates(sim), outcomes(sim), sim.alerts()) == (gates, absorbed, ["overlap"] * bool(absorbed))
    sim.outcomes.update(J=goes(), K=goes())
    sim.wait("7m")
    assert (sim.alerts(), "Queued" in run_gates(sim)) == ([], False)


def test_a_job_that_waits_for_its_schedule_holds_up_no_other_in_its_queue(given):
    sim = given(job_every_ten_minutes(), outcomes={"J": goes(takes="1h")})
    sim.wait("21m"), sim.submit("Other"), sim.submit("J")
    assert sim.statuses() == "Running Queued Running Running"
    first, second = sim.jobs("J")[:2]
    (obstacle,) = obstacles(sim.state, second, sim.now)
    assert (obstacle.kind, obstacle.ids) == ("overlap", (first.id,))


def test_no_date_loses_its_job_and_they_start_in_order(given):
    sim = given(job_every_ten_minutes(), outcomes={"J": goes(takes="3d")})
    sim.wait("11m")
    sim.outcomes["J"] = goes()
    sim.wait("3d"), sim.stop_for("1m"), sim.wait("5m")
    jobs = sim.jobs("J")
    assert [job.date.day for job in jobs] == [1, 1, 2, 3, 4]
    assert all(earlier.ended_at <= later.started_at for earlier, later in pairwise(jobs))


def test_missed_all_gets_every_time_one_after_another_with_no_alert(given):
    sim = given(job_every_ten_minutes("missed: all"))
    sim.stop_for("35m")
    assert (sim.statuses("J"), sim.alerts()) == ("Running Queued Queued", [])
    sim.wait("3m")
    assert sim.statuses("J") == "FinishedOk FinishedOk FinishedOk"


def test_a_long_line_of_runs_is_not_woken_whole_at_each_turn(given):
    sim = given(run_every_ten_minutes("missed: all"))
    with patch.object(workflows, "advance_run", wraps=workflows.advance_run) as advance_run:
        sim.stop_for("405m"), sim.send("schedule.suspend", schedule="S"), sim.wait("2h")
    assert sim.runs().split() == ["Completed"] * 40
    assert advance_run.call_count < 10 * 40


@pytest.mark.parametrize("way_out", ["start", "allow", "kill"])
def test_an_operator_can_let_the_waiting_job_go(given, way_out):
    sim = given(job_every_ten_minutes(), outcomes={"J": goes(takes="1h")})
    sim.wait("21m")
    if way_out == "allow":
        sim.define(job_every_ten_minutes("overlap: allow"))
    else:
        sim.act(way_out, "J")
    assert sim.job("J").status == "Running"


def test_a_waiting_job_starts_when_its_window_opens_again(given):
    more = "windows: {Open: {open: [{from: '09:00', until: '09:25'}, {from: '10:05', until: '11:00'}]}}\n"
    more += "queues: {q: {window: Open}}"
    sim = given(job_every_ten_minutes(job="queue: q", more=more), outcomes={"J": goes(takes="30m")})
    sim.wait("64m")
    assert sim.statuses("J") == "FinishedOk Queued"
    sim.wait("1m")
    assert sim.statuses("J") == "FinishedOk Running"


@pytest.mark.parametrize("second", ["wait: [Go]", "ok_exit_codes: [9]"])
def test_a_run_that_comes_to_wait_lets_the_next_one_go(given, second):
    sim = given(run_every_ten_minutes(second=second), outcomes={"J": goes(takes="15m")})
    sim.wait("21m")
    assert run_gates(sim) == "Open Queued"
    sim.wait("6m")
    assert (run_gates(sim), sim.statuses("J")) == ("Open Open", "FinishedOk Running")


def test_one_of_two_open_runs_of_a_date_is_named_by_its_id(given):
    sim = given(run_every_ten_minutes(), outcomes={"J": goes(1)})
    sim.wait("25m")
    first, second = sim.state.runs
    assert f"{first} for 2027-03-01, {second} for" in sim.refusal("workflow.cancel", workflow="W", date="2027-03-01")
    assert "no open run with the id" in sim.refusal("workflow.cancel", workflow="W", run=1)
    sim.send("workflow.cancel", workflow="W", run=second)
    assert sim.runs() == "Open Cancelled"


def test_a_scheduled_run_waits_for_a_manual_one_of_its_date(given):
    sim = given(run_every_ten_minutes(), outcomes={"J": goes(takes="35m")})
    sim.build(), sim.wait("31m")
    assert run_gates(sim) == "Open Queued"
    sim.wait("6m")
    assert run_gates(sim) == "Completed Open"


def test_a_cancelled_run_holds_back_the_next_until_its_jobs_have_ended(given):
    sim = given(run_every_ten_minutes(), outcomes={"J": goes(takes="25m")})
    sim.wait("15m"), sim.send("workflow.cancel", workflow="W")
    cancelled = sim.job("J").run
    sim.wait("16m")
    assert (run_gates(sim), sim.alerts()) == ("Cancelled Queued", ["overlap"])
    (queued,) = sim.state.runs.values()
    assert f"({cancelled})" in obstacles(sim.state, queued, sim.now)[0].text
    sim.wait("4m")
    assert (run_gates(sim), sim.statuses("J")) == ("Cancelled Open", "FinishedOk Running")


def test_times_are_skipped_while_a_cancelled_runs_job_goes_on(given):
    sim = given(run_every_ten_minutes("overlap: skip"), outcomes={"J": goes(takes="25m")})
    sim.wait("15m"), sim.send("workflow.cancel", workflow="W"), sim.wait("16m")
    assert (outcomes(sim), sim.alerts()) == ("skipped skipped", ["overlap"])
    sim.wait("5m")
    assert (sim.alerts(), sim.state.started_runs) == ([], {})


def test_looks_at_the_line_do_not_multiply_when_two_runs_may_go_and_each_is_idle_at_once(given):
    yaml = "jobs: {J: {run: x, latest_start_after: 1m}}\nworkflows: {W: {jobs: [J]}}\n"
    sim = given(yaml + every_ten_minutes("build: W, missed: all"), outcomes={"J": goes(1, takes="5h")})
    sim.send("schedule.backfill", schedule="S", first="2027-02-19", last="2027-02-20", max_open=2)
    sim.stop_for("185m"), sim.send("schedule.suspend", schedule="S")
    assert run_gates(sim).split() == ["Open"] * 2 + ["Queued"] * 18
    with patch.object(workflows, "advance_run", wraps=workflows.advance_run) as advance_run:
        sim.wait("3h")
    assert "Queued" not in run_gates(sim)
    assert advance_run.call_count < 10 * 18
