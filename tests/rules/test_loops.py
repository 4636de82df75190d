import pytest

from latchlog.engine.rules.firing import loops
from tests.rules.harness import goes

SHORTHANDS = {
    "ON_A": "wait: [{event: A, auto_submit: always, clears: true}]",
    "THEN": "status: FinishedOk, command",
    "ADD_J": "'$JOB:ADD,,,J'",
    "BUILD_W": "'$SCHEDULE:BUILD,,W'",
}
# Each begins with a submit of J.
LOOPS = {
    "raise": "jobs: {J: {raise: [A]}, K: {ON_A, raise: [A]}}",
    "raise through a Pending queue": "jobs: {J: {raise: [A]}, K: {ON_A, raise: [A, A]}}",
    "mutual submit": "jobs: {J: {triggers: [{THEN: '$JOB:ADD,,,K'}]}, K: {triggers: [{THEN: ADD_J}]}}",
    "fan-out": "jobs: {J: {triggers: [{THEN: ADD_J}, {THEN: ADD_J}]}}",
    "restart": "jobs: {J: {triggers: [{THEN: '$JOB:RESTART,,,J'}]}}",
    "marks": "jobs: {J: {triggers: [{THEN: '$JOB:BAD,,,J'}, {status: Failed, command: '$JOB:GOOD,,,J'}]}}",
    "marks in a run": "jobs: {J: {triggers: [{THEN: BUILD_W}]}, Z: {wait: [A]},\n"
    "  K: {triggers: [{THEN: '$JOB:BAD,,,K'}, {status: Failed, command: '$JOB:GOOD,,,K'}]}}\n"
    "workflows: {W: {jobs: [K, Z]}}",
    "on_clear": "jobs: {J: {raise: [C], triggers: [{THEN: '$EVENT:CLEAR,C'}]}}",
    "build": "jobs: {K: {}, J: {triggers: [{THEN: BUILD_W}]}}\nworkflows: {W: {jobs: [K], on_completion: [BUILD_W]}}",
    "build fan-out": "jobs: {J: {triggers: [{THEN: BUILD_W}, {THEN: BUILD_W}]}}\nworkflows: {W: {jobs: [J]}}",
    "run raises its own event": "jobs: {K: {}, J: {raise: [A]}}\nworkflows: {W: {jobs: [K], ON_A, raise: [A]}}",
    "while held": "jobs: {J: {triggers: [{status: Queued, command: ADD_J}, {status: Held, command: ADD_J}]}}",
    "while late": "jobs: {J: {late_to_start_after: 0s, wait: [A], triggers: [{status: LateToStart, command: ADD_J}]}}",
    "schedule": "jobs: {J: {triggers: [{THEN: {type: schedule.trigger, schedule: S}}]}}\n"
    "schedules: {S: {cron: '@yearly', submit: J}}",
}


def spelt_out(yaml):
    for short, long in SHORTHANDS.items():
        yaml = yaml.replace(short, long)
    return "events: {A: {}, B: {}, C: {on_clear: ['$EVENT:RAISE,C', '$EVENT:CLEAR,C']}}\n" + yaml


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(loops, "MOST_DEPTH", 40)
    monkeypatch.setattr(loops, "MOST_STEPS", 300)


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_stops_with_one_alert(low_limits, given, name):
    sim = given(spelt_out(LOOPS[name]))
    sim.submit("J"), sim.wait("1d")
    left_failed = ["run_blocked"] * (name == "marks in a run")
    kinds = [alert.kind for alert in sim.entries("alert.raised")]
    assert [kind for kind in kinds if kind not in ("job_failed", "late")] == ["loop", *left_failed]
    assert len(sim.log) < 20 * loops.MOST_STEPS


def test_past_a_depth_of_a_thousand_the_next_job_is_held_and_a_release_goes_on(given):
    sim = given(spelt_out("jobs: {J: {triggers: [{THEN: ADD_J}]}}"))
    sim.submit("J")
    assert sim.statuses() == "FinishedOk " * 1001 + "Held"
    assert sim.entries("cascade.deferred")
    sim.define("jobs: {J: {}}"), sim.act("release", "J")
    assert (sim.statuses(), sim.alerts()) == ("FinishedOk " * 1002 + "FinishedOk", [])


def test_a_loop_of_marks_on_a_finished_job_stops_by_its_depth(low_limits, given):
    sim = given(spelt_out(LOOPS["marks"]))
    sim.submit("J")
    assert len(sim.entries("job.recalled")) == loops.MOST_DEPTH


def test_releasing_a_run_starts_the_count_again_for_its_jobs(low_limits, given):
    trigger = "triggers: [{status: FinishedOk, command: '$CONSOLE:DISPLAY,ran'}]"
    sim = given(spelt_out(LOOPS["run raises its own event"]).replace("K: {}", f"K: {{{trigger}}}"))
    sim.submit("J"), sim.define("events: {A: {}}\njobs: {K: {}}\nworkflows: {W: {jobs: [K]}}")
    before = len(sim.messages())
    sim.send("workflow.release", workflow="W")
    assert (len(sim.messages()), sim.alerts()) == (before + 1, [])


def test_waiting_for_a_requested_time_starts_the_count_again(low_limits, given):
    sim = given("jobs: {K: {}}\nworkflows: {W: {jobs: [K], on_completion: ['$SCHEDULE:BUILD,NEXT,W']}}")
    sim.build(), sim.wait("60d")
    assert (sim.runs(), sim.alerts()) == ("Completed " * 61 + "Open", [])


def test_waiting_for_a_retry_does_not(low_limits, given):
    settings = "run: x, retries: {count: 1, delay: 1m}, triggers: [{status: Failed, command: '$JOB:RESTART,,,J'}]"
    sim = given(f"jobs: {{J: {{{settings}}}}}", outcomes={"J": goes(1)})
    sim.submit("J"), sim.wait("1d")
    assert (sim.statuses(), sim.alerts()) == ("Failed", ["job_failed", "loop"])


def test_many_outside_causes_are_no_loop(low_limits, given):
    sim = given(spelt_out("jobs: {K: {ON_A, raise: [B]}}"))
    sim.send("engine.pause")
    for _ in range(400):
        sim.raises("A")
    sim.send("engine.resume")
    assert (sim.statuses(), sim.alerts()) == (" ".join(["FinishedOk"] * 400), [])
