import json

import pytest

from tests.rules.chains import chain
from tests.rules.harness import at, errors_in, goes

NEVER = {"frequencies": [{"name": "Sunday", "days": ["sun"]}]}


def flow(edges, jobs=None, more=None, **workflow):
    """`edges` reads `A; B: A; H: A!, B?`, where `!` is the outcome failed and `?` is any."""
    members = {}
    for part in edges.split(";"):
        name, _, before = map(str.strip, part.partition(":"))
        outcomes = [
            (each.strip(" !?"), {"!": "failed", "?": "any"}.get(each[-1], "ok")) for each in before.split(",") if each
        ]
        members[name] = {"after": [{"job": job, "outcome": outcome} for job, outcome in outcomes]}
    jobs = {name: {"run": "x", **(jobs or {}).get(name, {})} for name in [*members, *(jobs or {})]}
    events = {"Go": {}, "Done": {}, "Broke": {}, "Key": {"keyed": True}}
    return json.dumps(
        {"events": events, "jobs": jobs, "workflows": {"W": {"jobs": members, **workflow}}, **(more or {})}
    )


def picture(sim):
    short = {"FinishedOk": "ok", "DependencyWait": "waits"}
    return " ".join(short.get(job.status, job.status.lower()) for job in sorted(sim.jobs(), key=lambda j: j.definition))


@pytest.mark.parametrize(
    ("edges", "failing", "expected", "run"),
    [
        ("A; B: A; C: A; D: B, C", "", "ok ok ok ok", "Completed"),
        ("A; B: A; C", "A", "failed waits ok", "Open"),
        ("A; B: A?", "A", "failed ok", "Open"),
        ("A; B: A; H: A!", "", "ok ok skipped", "Completed"),
        ("A; B: A; H: A!", "A", "failed skipped ok", "Completed"),
        ("A; B: A; H: A!", "AH", "failed waits failed", "Open"),
        ("A; B: A; H: A!; I: A!", "AI", "failed waits ok failed", "Open"),
        ("A; B: A; C: B; H: A!", "A", "failed skipped skipped ok", "Completed"),
        ("A; B: A; H: A!; Z: B, H", "", "ok ok skipped ok", "Completed"),
        ("A; B: A; H: A!; Z: B, H", "A", "failed skipped ok ok", "Completed"),
        ("A; H: A!; I: H!", "", "ok skipped skipped", "Completed"),
        ("A; B; H: A!, B!", "A", "failed ok skipped", "Open"),
        ("A; B: A; H: A!, B!", "A", "failed waits waits", "Open"),
    ],
)
def test_branches(given, edges, failing, expected, run):
    sim = given(flow(edges), outcomes=dict.fromkeys(failing, goes(1)))
    sim.build(), sim.wait("1h")
    assert (picture(sim), sim.runs()) == (expected, run)
    assert [alert.kind for alert in sim.entries("alert.raised")] == sim.alerts() == ["run_blocked"] * (run == "Open")


@pytest.mark.parametrize("action", ["fix", "skip", "mark_ok", "restart"])
def test_an_operator_can_mend_a_failure(given, action):
    sim = given(flow("A; B: A"), outcomes={"A": goes(1)})
    sim.build(), sim.wait("1m"), sim.outcomes.clear(), sim.act(action, "A"), sim.wait("2m")
    assert (sim.statuses("B"), sim.runs(), sim.alerts()) == ("FinishedOk", "Completed", [])


@pytest.mark.parametrize("held", [False, True])
def test_waiting_for_a_cancelled_job_raises_an_alert(given, held):
    sim = given(flow("A; B: A"))
    sim.build(hold=True)
    if held:
        sim.act("hold", "B")
    sim.act("cancel", "A"), sim.send("workflow.release", workflow="W"), sim.act("release", "B")
    assert "waits for it" in sim.alert_text()
    sim.act("cancel", "B")
    assert (sim.runs(), sim.alerts()) == ("Completed", [])


def test_a_not_needed_skip_is_undone_while_the_run_is_open(given):
    sim = given(flow("A; B: A; C: B; H: A!; Z"), outcomes={"A": goes(1), "Z": goes(takes="1h")})
    sim.build(), sim.wait("5m"), sim.outcomes.pop("A"), sim.act("restart", "A")
    assert picture(sim) == "running waits waits ok running"
    sim.wait("1h")
    assert (picture(sim), sim.runs()) == ("ok ok ok ok ok", "Completed")


def test_a_skip_undone_after_its_latest_start_does_not_start(given):
    sim = given(flow("A; H: A!; Z", {"H": {"latest_start_after": "10m"}}), outcomes={"Z": goes(takes="1h")})
    sim.build(), sim.wait("20m"), sim.act("mark_failed", "A")
    assert sim.statuses("H") == "MissedLatestStartTime"


def test_a_job_inherits_the_predecessors_of_one_not_built(given):
    sim = given(flow("A; B: A; C: B; H: B!", {"B": NEVER}))
    sim.build()
    assert picture(sim) == "running waits skipped"
    sim.wait("2m")
    assert sim.runs() == "Completed"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({"date": "2027-03-31"}, "End"), ({}, "Weekday"), ({"date": "2027-03-07"}, "End"), ({"frequency": "End"}, "End")],
)
def test_a_manual_submit_uses_the_frequency_named_else_the_first_to_match_else_the_first(given, fields, expected):
    sim = given("jobs: {J: {frequencies: [{name: End, month_days: [-1]}, {name: Weekday, days: [mon, wed]}]}}")
    sim.submit("J", **fields)
    assert sim.job("J").frequency == expected
    assert "no frequency" in sim.refusal("job.submit", job="J", frequency="Other")


def test_a_run_for_a_later_date_is_requested_for_the_start_of_that_day(given):
    sim = given(flow("A", more={"timezone": "Europe/Paris", "day_starts": "06:00"}))
    sim.build(date="2027-03-03")
    assert (sim.statuses(), sim.job("A").requested) == ("Scheduled", at("2027-03-03T05:00"))


def test_a_second_build_is_refused_while_open_and_then_needs_force(given):
    sim = given(flow("A"))
    sim.build()
    assert "still open" in sim.refusal("workflow.build", workflow="W", force=True)
    sim.wait("1m")
    assert "force" in sim.refusal("workflow.build", workflow="W")
    sim.build(force=True)
    assert sim.runs() == "Completed Open"


def test_automatic_builds_are_put_off_once_each_and_go_in_turn(given):
    events = {"Go": {"on_clear": [{"type": "workflow.build", "workflow": "W"}] * 9}}
    sim = given(flow("A", more={"events": events}), outcomes={"A": goes(takes="1h")})
    sim.raises("Go"), sim.clears("Go")
    sim.wait("10h")
    assert (sim.runs().split(), len(sim.entries("build.postponed"))) == (["Completed"] * 9, 8)


def test_a_build_that_is_put_off_keeps_its_date(given):
    events = {"Go": {"on_clear": ["$SCHEDULE:BUILD,,W"]}}
    sim = given(flow("A", more={"events": events}), outcomes={"A": goes(takes="1d")})
    sim.build(), sim.raises("Go"), sim.clears("Go"), sim.wait("1d")
    assert [str(job.date) for job in sim.jobs()] == ["2027-03-01"] * 2


def test_a_build_with_no_jobs_makes_no_run_and_an_automatic_one_waits_with_an_alert(given):
    sim = given(flow("A", {"A": NEVER}, wait=[{"event": "Go", "auto_submit": "always", "clears": True}]))
    assert "no job of W" in sim.refusal("workflow.build", workflow="W")
    sim.raises("Go")
    assert (sim.runs(), sim.alerts()) == ("", ["empty_build"])
    sim.wait("6d")
    assert (sim.runs(), sim.alerts(), str(sim.job("A").date)) == ("Completed", [], "2027-03-07")


def test_completion_commands_are_frozen_at_build_and_fire_once_in_order(given):
    sim = given(flow("A", on_completion=["$CONSOLE:DISPLAY,one", "$CONSOLE:DISPLAY,[[$SCHEDULE NAME]]"]))
    sim.build(), sim.define(flow("A", on_completion=["$CONSOLE:DISPLAY,new"])), sim.wait("1m")
    sim.act("restart", "A"), sim.stop_for("5m")
    assert sim.messages() == ["one", "W"]


def test_a_completion_command_with_nothing_to_fire_is_refused_by_its_number():
    errors = errors_in(flow("A", on_completion=["$CONSOLE:DISPLAY,one", ""]))
    assert "workflow 'W', on_completion command 2: the command is blank" in errors


@pytest.mark.parametrize(
    ("command", "cause"),
    [("$CONSOLE:DISPLAY,${inputId}", "token"), ("$SCHEDULE:HOLD,,W,X", "comma"), ("$MACHINE:STOP,M", "not a command")],
)
def test_a_completion_command_that_cannot_work_is_refused(command, cause):
    assert cause in errors_in(flow("A", on_completion=[command]))


def test_a_cancelled_run_fires_nothing_and_lets_running_jobs_end(given):
    sim = given(flow("A; B: A", on_completion=["$CONSOLE:DISPLAY,one"], **{"raise": ["Done"]}))
    sim.build(), sim.send("workflow.cancel", workflow="W"), sim.wait("5m")
    assert (picture(sim), sim.runs(), sim.entries("trigger.fired")) == ("ok cancelled", "Cancelled", [])


def test_a_held_run_holds_its_jobs(given):
    sim = given(flow("A; B: A"))
    sim.build(), sim.send("workflow.hold", workflow="W"), sim.wait("5m")
    assert picture(sim) == "ok held"
    assert "release the workflow" in sim.refusal("job.release", job="B")
    sim.send("workflow.release", workflow="W")
    assert picture(sim) == "ok running"


def test_a_run_waits_clears_and_raises_as_a_job_does(given):
    raises = {"raise": ["Done", {"event": "Broke", "status": "Failed"}]}
    sim = given(flow("A; B", wait=[{"event": "Go", "clears": True}], **raises), outcomes=dict.fromkeys("AB", goes(1)))
    sim.build()
    assert picture(sim) == "waits waits"
    sim.raises("Go")
    assert (picture(sim), sim.queue("Go")) == ("running running", (None, []))
    sim.wait("1m"), sim.act("fix", "A"), sim.act("fix", "B")
    assert [entry.command.event for entry in sim.entries("trigger.fired")] == ["Broke", "Done"]


def test_a_run_cancelled_at_its_gate_gives_its_event_back(given):
    sim = given(flow("A", wait=[{"event": "Go", "clears": True, "auto_submit": "always"}, "Done"]))
    go = sim.raises("Go")
    sim.send("workflow.cancel", workflow="W")
    assert (sim.queue("Go")[0], sim.alerts()) == (go, ["event_returned"])


def test_a_run_whose_condition_errs_is_held_with_an_alert(given):
    sim = given(flow("A", wait=[{"event": "Go", "when": "properties.P == 'on'"}]))
    sim.build()
    assert (picture(sim), sim.alerts()) == ("held", ["condition_failed"])
    sim.send("property.set", name="P", value="off"), sim.send("workflow.release", workflow="W")
    assert (picture(sim), sim.alerts()) == ("running", [])


def test_each_keyed_event_gets_its_run_in_turn(given):
    sim = given(flow("A", wait=[{"event": "Key", "clears": True, "auto_submit": "always"}]))
    for key in "xyzx":
        sim.raises("Key", key=key)
    sim.wait("4m")
    assert (sim.runs().split(), [job.key for job in sim.jobs()]) == (["Completed"] * 4, list("xyzx"))


def test_a_job_of_a_closed_run_still_sees_the_runs_event(given):
    env = {"A": {"env": {"FILE": "[[$EVENT FILE]]"}}}
    sim = given(flow("A", env, wait=[{"event": "Go", "auto_submit": "always"}]))
    sim.raises("Go", data={"path": "/in/a"}), sim.wait("1m"), sim.act("restart", "A")
    assert [entry.env for entry in sim.entries("task.requested")] == [{"FILE": "/in/a"}] * 2


def test_a_job_added_by_the_last_job_joins_its_run(given):
    sim = given(flow("A", {"A": {"triggers": [{"status": "FinishedOk", "command": "$JOB:ADD,,,B"}]}, "B": {}}))
    run = sim.build()
    sim.wait("1m")
    assert (sim.runs(), sim.job("B").run) == ("Open", run)


def test_the_business_date_is_given_else_inherited_else_that_of_the_requested_time(given):
    sim = given("""
        timezone: America/New_York
        day_starts: "06:00"
        events: {A: {}}
        jobs: {Up: {raise: [A]}, Down: {wait: [{event: A, auto_submit: always, clears: true}]}}
    """)
    sim.submit("Up", date="2027-01-15"), sim.raises("A"), sim.submit("Up", at=at("2027-03-01T11:00")), sim.wait("2h")
    assert [str(job.date) for job in sim.jobs("Down")] == ["2027-01-15", "2027-02-28", "2027-03-01"]


def test_a_job_of_a_cancelled_run_is_not_retried(given):
    sim = given(chain("retries: {count: 2, delay: 5m}"), outcomes={"A": goes(1)})
    sim.build(), sim.send("workflow.cancel", workflow="W"), sim.wait("1h")
    assert (sim.job("A").status, sim.job("A").attempt) == ("Failed", 1)
