"""Reading what an earlier job gave as its result."""

import pytest

from latchlog.projections.views import job_view
from tests.rules.harness import errors_in, giving, goes

DEFINITIONS = """
events: {Done: {}, Closed: {}}
jobs:
  Count: {run: count}
  Pay:
    run: [pay, "[[ROWS]]", "[[LABEL]]", "[[$RESULT(Count,rows)]]"]
    parameters: {ROWS: "[[$RESULT(Count,rows)]]", LABEL: "[[ROWS]] rows"}
    raise: [{event: Done, data: {rows: "[[$RESULT(Count,rows)]]", text: "n=[[$RESULT(Count,rows)]]"}}]
    triggers:
      - expression: "Result.get('Count', 'rows') > 10 && !Result.has('Count', 'x')"
        command: "$CONSOLE:DISPLAY,many"
workflows:
  W:
    jobs: {Count: {}, Pay: {after: Count}}
    raise: [{event: Closed, data: "[[$RESULT(Count)]]"}]
"""


def paid(sim):
    return [each.arguments[1:] for each in sim.entries("task.requested") if each.arguments]


def data_of(sim, event):
    return [each.data for each in sim.log if each.type in ("event.raised", "event.queued") and each.event == event]


def test_two_dates_each_read_their_own(given):
    sim = given(DEFINITIONS, outcomes={"Count": giving(rows=5)})
    sim.build(date="PREVIOUS")
    sim.outcomes["Count"] = giving(rows=42)
    sim.build()
    sim.wait("5m")
    assert paid(sim) == [("5", "5 rows", "5"), ("42", "42 rows", "42")]
    assert data_of(sim, "Done") == [{"rows": 5, "text": "n=5"}, {"rows": 42, "text": "n=42"}]
    assert (data_of(sim, "Closed"), sim.messages(), sim.alerts()) == ([{"rows": 5}, {"rows": 42}], ["many"], [])


def test_a_rerun_reads_the_new_result_and_never_the_old(given):
    sim = given(DEFINITIONS, outcomes={"Count": giving(rows=5)})
    sim.build()
    for outcome in giving(rows=6), goes():
        sim.wait("5m")
        sim.outcomes["Count"] = outcome
        sim.act("restart", "Count", downstream=True)
    sim.wait("5m")
    assert paid(sim) == [("5", "5 rows", "5"), ("6", "6 rows", "6")]
    assert sim.statuses("Pay") == "Failed" and "[[$RESULT(Count,rows)]]" in sim.job("Pay").description


def test_a_job_that_outlasts_its_cancelled_run_still_reads_results(given):
    sim = given(DEFINITIONS, outcomes={"Count": giving(rows=5)})
    sim.build()
    sim.wait("90s")
    sim.send("workflow.cancel", workflow="W")
    sim.stop_for("5m")
    assert data_of(sim, "Done") == [{"rows": 5, "text": "n=5"}]


def test_tasks_results_are_merged_and_a_restart_from_failure_keeps_those_that_stand(given):
    sim = given(
        "jobs: {J: {phases: [{name: p, tasks: {a: {run: a}, b: {run: b}}}]}}",
        outcomes={"J/a": giving(a=1), "J/b": giving(exit=1, bad=1)},
    )
    sim.submit("J")
    sim.wait("2m")
    assert job_view(sim.job("J")).result == {"a": 1, "bad": 1}
    sim.outcomes["J/b"] = giving(b=2)
    sim.act("restart", "J", from_failed=True)
    sim.wait("2m")
    assert job_view(sim.job("J")).result == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("{after: Count}", "{}", "is not after it in 'W'"),
        (", Pay: {after: Count}", "", "is in no workflow"),
        ("Result.get('Count'", "Result.get('Cuont'", "did you mean 'Count'"),
        ("$RESULT(Count)", "$RESULT(Nope)", "no job in this workflow named 'Nope'"),
        ("$RESULT(Count)", "$RESULT", "write it like"),
        ("{run: count}", '{run: [count, "[[$RESULT(Count,n)]]"]}', "no result of its own yet"),
    ],
)
def test_a_result_that_could_never_be_there_is_refused(old, new, problem):
    assert problem in errors_in(DEFINITIONS.replace(old, new))
