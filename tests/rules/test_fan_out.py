"""A job for each item of a result."""

from datetime import timedelta

import pytest

from latchlog.engine.log.snapshots import decode_state, encode_state
from latchlog.engine.simulation.forecast import forecast
from tests.rules.fan_out import DEFINITIONS, ONE_AT_A_TIME, SPLIT, launched, split_gives
from tests.rules.harness import at, errors_in, giving


def built(given, items, definitions=DEFINITIONS):
    sim = given(definitions, outcomes={"Split": giving(items=items), "Each": giving(rows=7)})
    sim.build()
    return sim


@pytest.mark.parametrize(
    ("items", "files"),
    [
        (["a", "b", "a"], ["a.csv", "b.csv", "a.csv"]),
        ("a,b", ["a,b.csv"]),
        ([0, {"n": True}, "[[$JOBID]]"], ["0.csv", '{"n":true}.csv', "[[$JOBID]].csv"]),
        ([], []),
        ("", []),
    ],
)
def test_each_item_runs_once_and_the_run_joins(given, items, files):
    sim = built(given, items)
    sim.wait("90s")
    sim.stop_for("1m")
    sim.wait("10m")
    assert (launched(sim), sim.runs()) == (files, "Completed")
    assert launched(sim, "merge") == [f"[{','.join('7' * len(files))}]"]


def test_a_missing_name_is_a_failure_that_a_rerun_mends(given):
    sim = built(given, None)
    sim.wait("10m")
    assert (sim.statuses(), sim.alerts()) == ("FinishedOk Failed DependencyWait", ["run_blocked"])
    assert "no 'items' in its result" in sim.job("Each").description
    sim.outcomes["Split"] = giving(items=["a", "b"])
    sim.act("restart", "Split", downstream=True)
    sim.wait("10m")
    assert (launched(sim), sim.runs()) == (["a.csv", "b.csv"], "Completed")


def test_the_limit_holds_back_only_its_own_jobs(given):
    sim = built(given, list("abcd"))
    sim.wait("1m")
    sim.submit("Other")
    assert (sim.statuses("Each"), sim.statuses("Other")) == ("Running Running Queued Queued", "Running")
    sim.act("kill", sim.jobs("Each")[0].id)
    assert sim.statuses("Each") == "Failed Running Running Queued"
    sim.wait("10m")
    assert sim.statuses("Merge") == "DependencyWait"
    sim.act("restart", sim.jobs("Each")[0].id)
    sim.wait("10m")
    assert (launched(sim), sim.runs()) == (["a.csv", "b.csv", "c.csv", "d.csv", "a.csv"], "Completed")


def test_a_rerun_downstream_follows_the_new_list(given):
    sim = built(given, list("abc"))
    for items in "cad", "", "xyzab":
        sim.wait("10m")
        position = sim.state.position
        sim.outcomes["Split"] = giving(items=list(items))
        sim.act("restart", "Split", downstream=True)
        sim.wait("10m")
        assert sorted(launched(sim, after=position)) == [f"{item}.csv" for item in sorted(items)]
        assert (len(launched(sim, "merge", position)), sim.alerts(), sim.runs()) == (1, [], "Completed")


@pytest.mark.parametrize(("items", "alerts"), [("ba", []), ("abc", ["items_changed"])])
def test_the_source_alone_run_again_repeats_nothing_and_says_if_the_list_changed(given, items, alerts):
    sim = built(given, list("ab"))
    sim.wait("10m")
    sim.outcomes["Split"] = giving(items=list(items))
    sim.act("restart", "Split")
    sim.wait("10m")
    assert (launched(sim), sim.alerts()) == (["a.csv", "b.csv"], alerts)


def test_the_items_keep_the_definition_of_the_build(given):
    sim = built(given, list("ab"))
    sim.define("jobs: {Other: {run: other}}")
    sim.wait("10m")
    assert launched(sim) == ["a.csv", "b.csv"]


def test_it_cannot_be_started_before_there_are_items(given):
    sim = built(given, list("ab"))
    assert "which is Running" in sim.refusal("job.start", job="Each")
    sim.act("hold", "Each")
    sim.wait("10m")
    sim.act("start", "Each")
    assert launched(sim) == ["a.csv", "b.csv"]


def test_a_forecast_goes_on_past_a_result_that_is_not_known_yet(given):
    sim = built(given, list("ab"))
    ahead = forecast(decode_state(encode_state(sim.state)), sim.now, sim.now + timedelta(hours=1))
    assert ([each.definition for each in ahead.starts][-2:], ahead.alerts) == (["Each", "Merge"], [])


def test_a_job_may_be_in_a_workflow_twice(given):
    sim = given("""
        jobs: {Copy: {run: [each, "[[TO]]"], parameters: {TO: null}}}
        workflows:
          W: {jobs: {Out: {job: Copy, after: In, parameters: {TO: out}}, In: {job: Copy, parameters: {TO: in}}}}
        """)
    sim.build()
    assert sim.statuses() == "Running DependencyWait"
    sim.wait("5m")
    assert (launched(sim), [job.member for job in sim.jobs()]) == (["in", "out"], ["In", "Out"])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("after: Split, ", "", "is not after it"),
        ("{job: Split,", "{job: Spilt,", "did you mean 'Split'"),
        ("as: ITEM", "as: ITME", "did you mean 'ITEM'"),
        ("limit: 2", "limit: 0", "at least 1"),
        ("{after: Each}", "{after: [{job: Each, outcome: failed}]}", "no one handler"),
        ("Split: {}", "Split: {job: Other}", "name of another job"),
    ],
)
def test_what_could_never_run_is_refused(old, new, problem):
    assert problem in errors_in(DEFINITIONS.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("Each: {run", "Each: {latest_start_after: 30s, run", "MissedLatestStartTime"),
        ("Each: {after", "Each: {not_before: '11:00', after", "Scheduled"),
    ],
)
def test_starting_it_by_hand_starts_every_item_within_the_limit(given, old, new, status):
    sim = given(
        DEFINITIONS.replace(old, new), outcomes={"Split": giving(items=["a", "b", "c"]), "Each": giving(rows=1)}
    )
    sim.build(), sim.wait("5m")
    assert sim.statuses("Each") == status
    sim.act("start", "Each"), sim.wait("1s")
    assert sim.statuses("Each") == "Running Running Queued"
    sim.wait("5m")
    assert (sim.runs(), sim.alerts()) == ("Completed", [])


def rerun_with_a_new_item(given, settings=""):
    sim = given(ONE_AT_A_TIME % settings, outcomes={"Split": giving(items=["a"])})
    sim.build(), sim.wait("2h")
    sim.outcomes["Split"] = giving(items=["a", "b"])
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
    sim = given("events: {E: {}}" + ONE_AT_A_TIME % "wait: [E]", outcomes={"Split": giving(items=["a", "b"])})
    sim.build(), sim.act("waive", "Each"), sim.wait("1h")
    assert (sim.statuses("Each"), sim.runs()) == ("FinishedOk FinishedOk", "Completed")


def test_the_items_of_a_fan_out_keep_the_priority_that_it_was_given(given):
    sim = given(SPLIT)
    split_gives(sim, "a", "b"), sim.build(), sim.act("set_priority", "Each", priority=7), sim.wait("1h")
    sim.act("restart", sim.job("Each").id)
    assert (sim.entries("job.redefined"), sim.job("Each").spec.priority) == ([], 7)
