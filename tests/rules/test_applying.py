import pytest

from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.rules.definitions.applying import changes_for
from tests.rules.harness import goes, loaded

AUTOMATIC = """
events: {A: {}}
jobs: {J: {run: x, wait: [{event: A, auto_submit: only_one}]}, C: {wait: [{event: A, clears: true}]}}
"""


def refusal_of(sim, yaml):
    position = sim.state.position
    with pytest.raises(InvalidDefinitions) as caught:
        sim.define(yaml)
    assert sim.state.position == position
    return str(caught.value)


def test_the_same_definitions_add_nothing_however_they_are_saved(given):
    clean = "events: {A: {}}\nwindows: {W: {open: [{from: '17:30'}]}}\n"
    clean += "jobs: {J: {wait: [{event: A, auto_submit: always}]}}\n"
    sim = given(clean)
    sim.define("\ufeff" + clean.replace("'", "").replace("always", "Always").replace("\n", "\r\n"))
    assert len(sim.entries("definitions.applied")) == 1


def test_a_job_awaiting_a_retry_keeps_its_own_definition_and_true_result(given):
    sim = given("jobs: {J: {run: [old], retries: {count: 1, delay: 10m}}}", outcomes={"J": goes(1)})
    sim.submit("J"), sim.wait("2m"), sim.define("jobs: {J: {run: [new], ok_exit_codes: [1]}}")
    sim.stop_for("10m"), sim.submit("J"), sim.wait("1m")
    assert [entry.arguments for entry in sim.entries("task.requested")] == [("old",), ("old",), ("new",)]
    assert sim.statuses() == "Failed FinishedOk"


def test_a_run_and_its_jobs_outlive_their_definitions(given):
    sim = given("jobs: {A: {run: x}, B: {run: x}}\nworkflows: {W: {jobs: {A: {}, B: {after: [A]}}}}")
    sim.build(), sim.define("{}"), sim.wait("2m")
    assert sim.runs() == "Completed"


def test_removing_what_is_in_use_is_refused_naming_the_users(given):
    sim = given("events: {A: {}, B: {}}\nqueues: {q: {}}\njobs: {J: {queue: q, wait: [B]}}")
    event, _, job = sim.raises("A"), sim.raises("A"), sim.submit("J")
    a, b, q = refusal_of(sim, "{}").splitlines()
    assert f"event {event}, 1 Pending" in a and f"J ({job})" in b and f"J ({job})" in q
    assert "keyed" in refusal_of(sim, "events: {A: {keyed: true}, B: {}}\nqueues: {q: {}}")
    sim.clears("A"), sim.clears("A"), sim.act("cancel", job), sim.define("{}")
    assert "is gone" in sim.refusal("job.restart", job=job)


def test_applying_submits_nothing_for_an_event_already_raised_and_says_so(given):
    sim = given("events: {A: {}}")
    sim.raises("A")
    second = sim.raises("A")
    assert "A is already Raised" in changes_for(sim.state, loaded(AUTOMATIC)).notes[0]
    sim.define(AUTOMATIC)
    assert sim.statuses() == ""
    sim.clears("A")
    assert sim.taken("J") == [[second]]


def test_applying_submits_nothing_for_a_past_time(given):
    sim = given("jobs: {J: {}}\nschedules: {S: {cron: '0 8 * * *', submit: J, missed: all}}")
    sim.stop_for("1h")
    assert sim.statuses() == ""


def test_removing_an_automatic_wait_ends_its_debts_on_the_record(given):
    sim = given(AUTOMATIC)
    sim.raises("A"), sim.submit("C"), sim.raises("A")
    assert "dropped" in changes_for(sim.state, loaded("events: {A: {}}")).notes[0]
    sim.define("events: {A: {}}"), sim.wait("5m")
    assert ([entry.reason for entry in sim.entries("debt.ended")], sim.statuses("J")) == (["undefined"], "FinishedOk")


@pytest.mark.parametrize("edit", ["description: nightly", "owner: ann", "tags: [money]", "scope: ['*']"])
@pytest.mark.parametrize(("stop", "go"), [("schedule.hold", "schedule.release"), ("engine.pause", "engine.resume")])
def test_a_postponed_time_outlives_an_edit_that_leaves_the_times_alone(given, edit, stop, go):
    yaml = "jobs: {J: {run: x}}\nschedules: {S: {cron: '0 12 * * *', submit: J, %s}}"
    sim = given(yaml % "missed: once")
    which = {"schedule": "S"} if stop == "schedule.hold" else {}
    sim.send(stop, **which), sim.wait("4h"), sim.define(yaml % edit), sim.send(go, **which)
    assert sim.statuses() == "Running"


@pytest.mark.parametrize("hour", [11, 13])
def test_a_date_that_an_edit_of_the_times_leaves_unrun_is_alerted(given, hour):
    yaml = "jobs: {J: {run: x}}\nschedules: {S: {cron: '0 %d * * *', submit: J}}"
    sim = given(yaml % 12)
    sim.send("engine.pause"), sim.wait("1d"), sim.define(yaml % hour), sim.send("engine.resume")
    assert sim.statuses() == ""
    assert "missed 2027-03-01" in sim.alert_text("dates_missed")
