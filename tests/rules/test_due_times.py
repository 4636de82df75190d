"""`due` on jobs and workflows, and `expected` on events."""

from datetime import timedelta

import pytest

from latchlog.engine.log.snapshots import decode_state, encode_state
from latchlog.engine.reads.timelines import timeline
from latchlog.engine.rules.alerting.estimates import critical_path, estimate_run, expected_end
from latchlog.engine.simulation.forecast import forecast
from latchlog.engine.simulation.simulator import SimulatedOutcome
from tests.rules.harness import at, goes

NIGHT = """
jobs: {Load: {run: x}, Quick: {run: x}, Report: {run: x}, Mend: {run: x}}
workflows:
  W:
    due: "06:00"
    jobs: {Load: {}, Quick: {}, Report: {after: [Load, Quick]}, Mend: {after: [{job: Report, outcome: failed}]}}
"""
TAKES = {"Load": goes(takes="1h"), "Report": goes(takes="2h"), "Mend": goes(takes="9h")}


@pytest.fixture
def night(given):
    """Tuesday 20:00, with one night's durations to go by."""
    sim = given(NIGHT, start="2027-03-01T20:00", outcomes=TAKES)
    sim.submit("Mend"), sim.build(), sim.wait("1d")
    assert not sim.entries("alert.raised")
    return sim


def raised_at(sim, kind):
    return [f"{each.time:%H:%M}" for each in sim.entries("alert.raised") if each.kind == kind]


def test_a_run_is_at_risk_when_its_critical_path_no_longer_fits_and_then_late(night):
    night.build(hold=True), night.wait("8h")
    assert raised_at(night, "at_risk") == ["03:00"]
    assert "due at Wed 06:00" in night.alert_text() and "Load" in night.alert_text()
    night.wait("2h")
    assert night.alerts() == ["late"]
    night.send("workflow.release", workflow="W"), night.wait("3h")
    assert (night.alerts(), night.state.at_risk) == ([], {})


def test_the_risk_ends_when_the_rest_fits_again(night):
    night.build(hold=True), night.wait("7h30m")
    assert night.alerts() == ["at_risk"]
    night.act("skip", night.job("Load").id), night.wait("1s")
    assert night.alerts() == []
    night.wait("31m")
    assert raised_at(night, "at_risk") == ["03:00", "03:59"]


def test_a_job_that_takes_longer_than_usual_puts_its_run_at_risk(night):
    night.outcomes["Load"] = goes(takes="9h")
    night.build(), night.wait("9h")
    assert raised_at(night, "at_risk") == ["04:00"]


def test_a_failure_counts_as_work_to_do_again(night):
    night.outcomes["Load"] = goes(1, takes="7h30m")
    night.build(), night.wait("8h")
    assert raised_at(night, "at_risk") == ["03:30"]


def test_an_acknowledged_risk_is_not_raised_again_but_lateness_is(night):
    night.build(hold=True), night.wait("7h10m"), night.acknowledge_all(), night.wait("3h")
    assert [each.kind for each in night.entries("alert.raised")] == ["at_risk", "late"]


def test_the_estimate_follows_the_critical_path_and_leaves_out_handlers(night):
    run = night.state.runs[night.build()]
    night.wait("10m")
    assert expected_end(night.state, run, night.now) == at("2027-03-02T23:00")
    estimates = estimate_run(night.state, run, night.now)
    assert [night.state.jobs[id].definition for id in critical_path(estimates)] == ["Load", "Report"]
    assert night.job("Mend").id not in estimates


def test_the_estimate_waits_for_a_predecessor_that_joined_the_run_later(night):
    run = night.state.runs[night.build()]
    night.wait("30m")
    joined = night.submit("Load", workflow="W")
    estimates = estimate_run(night.state, run, night.now)
    assert critical_path(estimates) == [joined, night.job("Report").id]
    assert expected_end(night.state, run, night.now) == at("2027-03-02T23:30")


def test_a_run_of_an_earlier_date_that_is_built_after_its_time_is_late_at_once(given):
    sim = given(NIGHT, start="2027-03-02T07:00")
    sim.build(date="2027-03-01"), sim.wait("1s")
    assert sim.alerts() == ["late"]


def test_a_reopened_run_is_watched_again(night):
    night.build(), night.wait("4h"), night.send("queue.hold", queue="default")
    night.act("restart", night.job("Report").id), night.wait("7h")
    assert (raised_at(night, "at_risk"), raised_at(night, "late")) == (["04:00"], ["06:00"])


@pytest.mark.parametrize(("in_a_run", "risky_from"), [(False, "10:00"), (True, "09:00")])
def test_a_job_has_a_due_of_its_own(given, in_a_run, risky_from):
    yaml = "jobs: {A: {run: x}, J: {run: x, due: '12:00'}}\nworkflows: {W: {jobs: {A: {}, J: {after: A}}}}"
    sim = given(yaml, start="2027-03-01T01:00", outcomes={"A": goes(takes="1h"), "J": goes(takes="2h")})
    sim.build(), sim.wait("1d")
    sim.build(hold=True) if in_a_run else sim.submit("J", hold=True)
    sim.wait("12h")
    assert (raised_at(sim, "at_risk"), raised_at(sim, "late"), sim.alerts()) == ([risky_from], ["12:00"], ["late"])
    sim.act("cancel", sim.job("J").id)
    assert sim.alerts() == []


def test_the_changes_of_a_large_run_share_their_estimates(given):
    sim = given("jobs: {J: {run: x}}\nworkflows: {W: {due: '09:30', jobs: [J]}}\nqueues: {default: {limit: 999}}")
    sim.outcomes["J"] = goes(takes="1h")
    sim.submit("J"), sim.wait("1d"), sim.build(hold=True), sim.wait("1s")
    ids = [sim.submit("J", workflow="W") for _ in range(300)]
    before = len(sim.entries("timer.fired"))
    for id in ids:
        sim.act("skip", id)
    sim.wait("1m")
    assert (sim.alerts(), len(sim.entries("timer.fired")) - before) == (["at_risk"], 1)


def expecting(given, keys, start="2027-03-01T09:00"):
    return given(f"events: {{A: {{{keys}}}}}", start=start)


def test_an_event_that_comes_each_day_is_never_overdue(given):
    sim = expecting(given, "expected: {by: '17:00'}")
    for _ in range(3):
        sim.raises("A"), sim.clears("A"), sim.wait("1d")
    assert not sim.entries("alert.raised")
    sim.wait("9h")
    assert "for 2027-03-04" in sim.alert_text("event_overdue")


def test_a_late_arrival_does_not_count_for_the_next_day(given):
    sim = expecting(given, "expected: {by: '02:00'}")
    sim.wait("1d5h30m"), sim.raises("A")
    assert sim.alerts() == []
    sim.wait("12h")
    assert sim.alerts() == ["event_overdue"]


@pytest.mark.parametrize("key", [None, "2027-03-01", "2027-03-02"])
def test_an_event_may_come_the_evening_before(given, key):
    sim = expecting(given, "expected: {by: '02:00'}" + ", keyed: date" * bool(key), start="2027-03-01T23:00")
    sim.raises("A", key=key), sim.wait("12h")
    assert sim.alerts() == []


def test_each_date_of_a_dated_event_is_overdue_until_its_own_comes(given):
    sim = expecting(given, "keyed: date, expected: {by: '17:00'}")
    sim.wait("1d"), sim.raises("A", key="2027-03-02"), sim.wait("1d")
    assert "for 2027-03-01" in sim.alert_text()
    sim.raises("A", key="2027-03-01")
    assert sim.alerts() == []
    sim.wait("9h")
    assert "for 2027-03-03" in sim.alert_text()


def test_the_days_of_an_outage_are_counted_and_an_apply_that_drops_expected_ends_the_alert(given):
    sim = expecting(given, "expected: {by: '17:00'}")
    sim.down(timedelta(days=3))
    assert [len(causes) for causes in sim.state.alert_causes.values()] == [3]
    sim.define("events: {A: {}}"), sim.wait("2d")
    assert sim.alerts() == []


def test_a_forecast_goes_by_recent_durations_and_by_what_has_run_already(night):
    night.build(), night.wait("20m")
    ahead = forecast(decode_state(encode_state(night.state)), night.now, night.now + timedelta(days=1))
    assert [(each.definition, each.time, each.end) for each in ahead.starts] == [
        ("Report", at("2027-03-02T21:00"), at("2027-03-02T23:00"))
    ]
    assert [(run.end, run.due) for run in ahead.runs] == [(at("2027-03-02T23:00"), at("2027-03-03T06:00"))]


def test_the_timeline_and_the_forecast_agree_on_jobs_that_have_never_run(given):
    sim = given(
        "jobs: {Known: {run: x}, New: {run: x}, Empty: {},\n"
        "  Long: {phases: [{name: a, tasks: {a: {run: x}}}, {name: b, tasks: {b: {run: x}}}]}}\n"
        "workflows: {W: {jobs: {New: {}, Empty: {after: New}, Long: {after: Empty}, Known: {after: Long}}}}",
        outcomes={"Known": goes(takes="1h"), "New": goes(takes="9h")},
    )
    sim.submit("Known"), sim.wait("2h")
    run = sim.state.runs[sim.build()]
    sim.wait("20s")
    shown = timeline(sim.state, run, [sim.state.jobs[id] for id in run.jobs], sim.now)
    ahead = forecast(decode_state(encode_state(sim.state)), sim.now, sim.now + timedelta(days=1))
    times = {each.definition: (each.start, each.end) for each in shown.jobs}
    assert {each.definition: (each.time, each.end) for each in ahead.starts}.items() <= times.items()
    assert {"Long", "Known"} <= {each.definition for each in ahead.starts}
    assert shown.run.expected_end == ahead.runs[0].end == run.requested + timedelta(minutes=63)


def test_the_items_of_a_fan_out_are_expected_to_take_turns(given):
    sim = given(
        "jobs: {Split: {run: x}, J: {run: x, parameters: {N: null}}}\n"
        "workflows: {W: {jobs: {Split: {}, J: {after: Split, for_each: {job: Split, result: n, as: N, limit: 2}}}}}",
        outcomes={"Split": SimulatedOutcome(result={"n": [1, 2, 3, 4, 5]}), "J": goes(takes="1h")},
    )
    sim.build(), sim.wait("1d")
    run = sim.state.runs[sim.build()]
    sim.wait("90m")
    expected = expected_end(sim.state, run, sim.now)
    sim.wait("1d")
    assert expected == run.ended_at == at("2027-03-02T12:01")


DUE_IN_ONE_WORKFLOW = """
jobs: {Load: {run: %s, due: "23:00"}}
workflows: {W: {jobs: {Load: {due: "%s"}, Again: {job: Load}}}}
"""


def late_jobs(sim):
    return [(sim.state.record(int(each.subject)).member, f"{each.time:%H:%M}") for each in fired(sim, "end_due")]


def fired(sim, kind):
    return [each for each in sim.entries("timer.fired") if each.kind == kind]


def test_a_job_can_have_its_own_due_in_a_workflow(given):
    sim = given(DUE_IN_ONE_WORKFLOW % ("x", "10:00"))
    sim.build(hold=True), sim.wait("1d")
    assert late_jobs(sim) == [("Load", "10:00"), ("Again", "23:00")]
    assert raised_at(sim, "late") == ["10:00"]


@pytest.mark.parametrize(("command", "due", "redefined"), [("x", "10:00", 0), ("y", "10:00", 1), ("x", "11:00", 1)])
def test_a_restart_takes_the_due_that_the_workflow_now_gives(given, command, due, redefined):
    sim = given(DUE_IN_ONE_WORKFLOW % ("x", "10:00"), outcomes={"Load": goes(1)})
    sim.build(), sim.wait("5m"), sim.define(DUE_IN_ONE_WORKFLOW % (command, due))
    sim.send("queue.hold", queue="default"), sim.send("job.restart", job=min(sim.state.jobs)), sim.wait("3h")
    assert late_jobs(sim) == [("Load", due)]
    assert len(sim.entries("job.redefined")) == redefined
