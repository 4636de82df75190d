"""Alerts on failed and late jobs: how they count, when they close, and what the targets are told."""

from datetime import timedelta

import pytest

from latchlog.engine.reads.scope import TokenScope
from latchlog.projections.summary import summary
from latchlog.projections.views import status_view
from tests.rules.harness import errors_in, goes

TOLD = "targets: {ops: 'json://localhost'}\nalerts: [ops]\n"
FAILS = {"J": goes(3)}


def counts(sim):
    return [(alert.kind, alert.count) for alert in status_view(sim.state).alerts]


def told(sim):
    return [each.subject.removeprefix("Latchlog alert: ") for each in sim.entries("notification.requested")]


def test_failures_of_one_definition_make_one_alert_that_closes_with_the_last(given):
    sim = given("jobs: {J: {run: x}, K: {run: x}}", outcomes={"J": goes(3), "K": goes(1)})
    first, second, _ = sim.submit("J"), sim.submit("J"), sim.submit("K")
    sim.wait("1m")
    assert counts(sim) == [("job_failed", 2), ("job_failed", 1)]
    alert = status_view(sim.state).alerts[0]
    assert alert.text == f"J ({second}) for 2027-03-01 failed: main/main: Failed, exit code 3 (and 1 more)"
    assert alert.causes == [f"job:{second}", f"job:{first}"]
    sim.act("fix", second)
    assert status_view(sim.state).alerts[0].text.startswith(f"J ({first})")
    sim.act("restart", first)
    assert counts(sim) == [("job_failed", 1)]


def test_only_the_last_retry_alerts(given):
    sim = given("jobs: {J: {run: x, retries: {count: 1, delay: 5m}}}", outcomes=FAILS)
    sim.submit("J"), sim.wait("3m")
    assert sim.alerts() == []
    sim.wait("5m")
    assert sim.alerts() == ["job_failed"]


@pytest.mark.parametrize(
    ("jobs", "alerts"), [("[J]", ["run_blocked"]), ("{J: {}, H: {after: [{job: J, outcome: failed}]}}", [])]
)
def test_a_failure_in_a_run_is_left_to_its_handler_or_the_run(given, jobs, alerts):
    sim = given(f"jobs: {{J: {{run: x}}, H: {{run: x}}}}\nworkflows: {{W: {{jobs: {jobs}}}}}", outcomes=FAILS)
    sim.build(), sim.wait("5m")
    assert [each.kind for each in sim.entries("alert.raised")] == alerts


def test_a_job_that_fails_after_its_run_was_cancelled_alerts(given):
    sim = given("jobs: {J: {run: x}}\nworkflows: {W: {jobs: [J]}}", outcomes=FAILS)
    sim.build(), sim.send("workflow.cancel", workflow="W"), sim.wait("1m")
    assert sim.alerts() == ["job_failed"]


def test_a_failure_after_an_acknowledgement_is_told_at_once(given):
    sim = given(TOLD + "jobs: {J: {run: x}}", outcomes=FAILS)
    sim.submit("J"), sim.wait("1m"), sim.acknowledge_all(), sim.submit("J"), sim.wait("1m")
    assert (counts(sim), told(sim)) == ([("job_failed", 1)], ["job failed: J"] * 2)


def test_tomorrows_failure_is_told_at_once_while_todays_is_open(given):
    sim = given(TOLD + "jobs: {J: {run: x}}", outcomes=FAILS)
    sim.submit("J"), sim.wait("1d"), sim.submit("J"), sim.wait("1m")
    assert counts(sim) == [("job_failed", 2)]
    assert ["2027-03-02" in each.text for each in sim.entries("notification.requested")] == [False, True]


@pytest.mark.parametrize("in_a_run", [False, True])
def test_a_flood_of_failures_sends_two_messages_across_a_restart(given, in_a_run):
    sim = given(
        TOLD + "jobs: {J: {run: x}}\nworkflows: {W: {jobs: [J]}}\nqueues: {default: {limit: 50}}", outcomes=FAILS
    )
    if in_a_run:
        sim.build()
    for _ in range(50 - in_a_run):
        sim.submit("J", workflow="W" if in_a_run else None)
    sim.wait("2m"), sim.stop_for("1m"), sim.wait("1d")
    kind = "run blocked" if in_a_run else "job failed"
    assert told(sim) == [f"{kind}: J", f"{kind}: J (49 times)"]
    assert sim.entries("notification.requested")[-1].text.endswith("\nand 29 more")


def test_failures_that_keep_coming_are_told_less_and_less_often_but_all_are_told(given):
    sim = given(TOLD + "jobs: {J: {run: x}}", outcomes=FAILS)
    for _ in range(100):
        sim.submit("J"), sim.wait("3m")
    sim.wait("1d")
    announced = sim.entries("alert.announced")
    assert [(each.quiet_until - each.time).seconds // 60 for each in announced] == [5, 10, 20, 40, 80, 120, 120, 120]
    assert sum(each.count for each in announced) == 100


def test_a_failure_that_was_mended_in_the_quiet_span_is_not_told(given):
    sim = given(TOLD + "jobs: {J: {run: x}}", outcomes=FAILS)
    _, second = sim.submit("J"), sim.submit("J")
    sim.wait("1m"), sim.act("fix", second), sim.wait("1h")
    assert told(sim) == ["job failed: J"]


def test_a_job_that_overruns_is_late_until_it_ends(given):
    sim = given("jobs: {J: {run: x, max_run_time: 5m}}", outcomes={"J": goes(takes="10m")})
    sim.submit("J"), sim.wait("6m")
    assert "max_run_time" in sim.alert_text("late")
    sim.wait("5m")
    assert sim.alerts() == []


def test_a_job_past_its_planned_end_is_late_whether_or_not_it_has_started(given):
    sim = given("jobs: {J: {run: x, planned_end: 1h, late_to_finish_after: 0s}}")
    sim.submit("J", hold=True), sim.wait("61m")
    assert "has not started" in sim.alert_text("late")
    sim.act("release", "J"), sim.wait("30s")
    assert counts(sim) == [("late", 1)]
    sim.wait("1m")
    assert (sim.alerts(), len(sim.entries("alert.raised"))) == ([], 1)


def test_a_restart_keeps_a_planned_end_that_lies_ahead(given):
    sim = given("jobs: {J: {run: x, planned_end: 1h, late_to_finish_after: 0s}}")
    id = sim.submit("J")
    sim.wait("2m"), sim.send("queue.hold", queue="default"), sim.act("restart", id), sim.wait("1h")
    assert sim.alerts() == ["late"]


def test_a_command_fired_with_an_unresolved_token_alerts_until_it_resolves(given):
    sim = given("jobs: {J: {run: x, triggers: [{status: FinishedOk, command: '$CONSOLE:DISPLAY,[[Batch]]'}]}}")
    sim.submit("J"), sim.wait("1m")
    assert "trigger 1 of J" in sim.alert_text("unresolved_token") and "Batch" in sim.alert_text()
    sim.send("property.set", name="Batch", value="7"), sim.submit("J"), sim.wait("1m")
    assert sim.alerts() == []


@pytest.mark.parametrize(("glob", "seen"), [("J*", 1), ("Other", 0)])
def test_a_scoped_token_sees_the_alerts_about_its_definitions(given, glob, seen):
    sim = given("jobs: {J: {run: x}}", outcomes=FAILS)
    sim.submit("J"), sim.wait("1m")
    scope = TokenScope((glob,))
    assert len(scope.narrow_status(status_view(sim.state), sim.state.jobs.values()).alerts) == seen
    assert summary(sim.state, scope.allows, sim.now, limit=10).alert_count == seen


def test_an_alert_names_its_owner_and_a_job_takes_the_labels_of_its_workflow(given):
    more = "jobs: {J: {run: x, description: Loads, tags: ledger}}\nworkflows: {W: {jobs: [J], owner: ann, tags: [eod]}}"
    sim = given(TOLD + more, outcomes=FAILS)
    sim.build(), sim.wait("1m")
    (alert,) = status_view(sim.state).alerts
    assert (alert.owner, alert.tags) == ("ann", ("ledger", "eod"))
    (message,) = sim.entries("notification.requested")
    assert message.text.endswith("\n\nDescription: Loads\nOwner: ann\nTags: ledger, eod")


@pytest.mark.parametrize(
    ("keys", "error"),
    [("notify: [{target: ops, output: 5000}]", "up to 1,000"), ("tags: ['a,b']", "comma"), ("owner: ' '", "blank")],
)
def test_what_cannot_be_meant_is_refused(keys, error):
    assert error in errors_in(TOLD + f"jobs: {{J: {{run: x, {keys}}}}}")


def test_an_expected_event_is_still_watched_for_after_a_wrong_clock_is_put_right(given):
    sim = given("events: {Feed: {expected: {by: '10:00'}}}")
    sim.jump(timedelta(days=365)), sim.jump(timedelta(days=-365)), sim.acknowledge_all()
    sim.wait("1h")
    assert "for 2027-03-01" in sim.alert_text("event_overdue")


def test_the_alert_of_a_blocked_run_says_why_its_job_failed(given):
    sim = given("{jobs: {J: {run: j}}, workflows: {W: {jobs: [J]}}}", outcomes={"J": goes(3, description="no feed")})
    sim.build(), sim.wait("1h")
    assert sim.alert_text("run_blocked").endswith("exit code 3, “no feed”")
