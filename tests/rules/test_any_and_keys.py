"""Waits for one of several events, and waits that name their own key."""

import pytest

from latchlog.adapters.definitions.dumping import dump
from latchlog.engine.explain.blockers import in_brief, obstacles
from latchlog.engine.simulation.simulator import SimulatedOutcome
from latchlog.projections.views import job_view
from tests.rules.harness import errors_in, loaded

EITHER = """
events: {Main: {}, Spare: {}, Go: {}, Dated: {keyed: date}}
jobs: {Rates: {run: x, wait: %s}}
"""


def test_of_two_raised_events_it_takes_only_the_first_listed(given):
    sim = given(EITHER % "[{any: [Main, Spare], clears: true}]")
    spare, main = sim.raises("Spare"), sim.raises("Main")
    sim.submit("Rates")
    assert sim.taken("Rates") == [[main]]
    assert (sim.queue("Main"), sim.queue("Spare")) == ((None, []), (spare, []))


def test_an_any_that_is_met_takes_no_more_while_it_waits_for_the_rest(given):
    sim = given(EITHER % "[{any: [Main, Spare], clears: true}, Go]")
    sim.submit("Rates")
    sim.submit("Rates")
    spare, main = sim.raises("Spare"), sim.raises("Main")
    assert sim.taken("Rates") == [[spare], [main]]
    sim.raises("Go")
    assert sim.statuses() == "Running Running"


def test_an_unkeyed_event_can_stand_in_for_a_keyed_one(given):
    sim = given(EITHER % "[{any: [Dated, Spare], clears: true}]")
    sim.submit("Rates")
    sim.raises("Spare")
    assert sim.statuses() == "Running"


def test_an_alternative_whose_condition_is_false_does_not_meet_the_any(given):
    sim = given(EITHER % """[{any: [{event: Main, when: "false"}, Spare]}]""")
    sim.submit("Rates")
    sim.raises("Main")
    assert sim.statuses() == "EventWait"
    sim.raises("Spare")
    assert sim.statuses() == "Running"


def test_when_its_event_expires_either_will_do_again(given):
    sim = given((EITHER % "[{any: [Main, Spare]}, Go]").replace("Main: {}", "Main: {expire_after: 5m}"))
    sim.submit("Rates")
    sim.raises("Main")
    spare = sim.raises("Spare")
    sim.wait("6m")
    assert sim.taken("Rates") == [[spare]]


def test_an_any_is_explained_and_waived_as_one(given):
    sim = given(EITHER % "[{any: [Main, Spare]}, Go]")
    id = sim.submit("Rates")
    job = sim.job("Rates")
    assert in_brief(sim.state, job, sim.now) == "events Main or Spare, Go"
    assert [each.text.partition(",")[0] for each in obstacles(sim.state, job, sim.now)] == [
        "either the event Main",
        "or the event Spare",
        "the event Go",
    ]
    assert job_view(job).any_of == [["Main", "Spare"]]
    assert "lacks Main or Spare, Go" in sim.refusal("job.waive", job=id)
    sim.act("waive", id, event="Spare")
    sim.act("waive", id)
    assert sim.statuses() == "Running"


def test_a_run_waits_for_either_event(given):
    sim = given(EITHER % "[]" + "workflows: {W: {jobs: [Rates], wait: {any: [Main, Spare]}}}")
    sim.build()
    assert sim.statuses() == "DependencyWait"
    sim.raises("Spare")
    assert sim.statuses() == "Running"


def test_an_any_is_dumped_as_it_was_written():
    definitions = loaded(EITHER % "[Go, {any: [Main, {event: Spare, clears: true}]}]")
    assert "any:" in dump(definitions) and loaded(dump(definitions)) == definitions


@pytest.mark.parametrize(
    ("wait", "error"),
    [
        ("[{any: []}]", "is empty, so it could never be met"),
        ("[{any: [Main, {any: [Spare, Go]}]}]", "is inside another"),
        ("[{any: [Main, Spare]}, Main]", "already a wait for 'Main'"),
        ("[{event: Main, key: x}]", "the event is not keyed"),
        ("[{event: Dated, key: monday}]", "is keyed by date, and 'monday' is not one"),
        ('[{event: Dated, key: "[[$DAY]]"}]', "there is no such token"),
        ("[{event: Dated, key: 2027-03-01, auto_submit: always}]", "remove key or auto_submit"),
        ('[{event: Dated, key: "[[$RESULT(Other,day)]]"}]', "is in no workflow"),
    ],
)
def test_a_wait_that_could_not_work_is_refused(wait, error):
    assert error in errors_in(EITHER % wait)


def test_a_problem_in_an_any_is_given_its_own_line():
    yaml = "events: {A: {}, B: {}}\njobs:\n  J:\n    wait:\n    - any:\n      - A\n      - Nope\n    - B\n    - Nor\n"
    first, second = errors_in(yaml).splitlines()[-2:]
    assert first.startswith("7: ") and "'Nope'" in first
    assert second.startswith("9: ") and "'Nor'" in second


def test_a_wait_takes_the_event_of_its_own_key_and_not_its_jobs(given):
    sim = given(EITHER % '[{event: Dated, key: "[[$SCHEDULE DATE(-1wd,%Y%m%d)]]", clears: true}]')
    sim.submit("Rates", key="eu", hold=True)
    assert "Dated/2027-02-26" in obstacles(sim.state, sim.job("Rates"), sim.now)[-1].text
    sim.act("release", "Rates")
    sim.raises("Dated", key="2027-03-01")
    assert in_brief(sim.state, sim.job("Rates"), sim.now) == "event Dated/2027-02-26"
    sim.raises("Dated", key="2027-02-26")
    assert sim.statuses() == "Running" and sim.queue("Dated", "2027-02-26") == (None, [])


def test_a_job_takes_no_other_keys_event_from_a_younger_one(given):
    sim = given(
        """
        events: {Go: {}, File: {keyed: true}}
        jobs: {Load: {run: x, parameters: {R: null}, wait: [Go, {event: File, key: "[[R]]", clears: true}, Last]}}
    """.replace("Go: {},", "Go: {}, Last: {},")
    )
    sim.submit("Load", parameters={"R": "eu"})
    sim.submit("Load", parameters={"R": "us"})
    file = sim.raises("File", key="us")
    go = sim.raises("Go")
    assert sim.taken("Load") == [[go], [file, go]]


def test_a_key_from_a_result_follows_a_rerun(given):
    sim = given(
        """
        events: {Ack: {keyed: true}}
        jobs:
          Send: {run: x}
          Book: {run: x, parameters: {B: "[[$RESULT(Send,batch)]]"}, wait: [{event: Ack, key: "b-[[B]]"}]}
        workflows: {W: {jobs: {Send: {}, Book: {after: Send}}}}
        """,
        outcomes={"Send": SimulatedOutcome(result={"batch": 1})},
    )
    sim.build()
    sim.wait("2m")
    sim.outcomes["Send"] = SimulatedOutcome(result={"batch": 2})
    sim.act("restart", "Send", downstream=True)
    sim.wait("2m")
    sim.raises("Ack", key="b-1")
    assert sim.statuses("Book") == "EventWait"
    sim.raises("Ack", key="b-2")
    assert sim.statuses("Book") == "Running"


@pytest.mark.parametrize(
    ("value", "error"), [(None, "[[P]] has no value"), ("secret", "cannot hold a secret"), ("x", "'x' is not one")]
)
def test_a_key_that_cannot_be_used_fails_the_job(given, value, error):
    sim = given(EITHER % '[{event: Dated, key: "[[P]]"}]')
    if value is not None:
        sim.send("property.set", name="P", value=value, secret=value == "secret")
    sim.submit("Rates")
    assert sim.statuses() == "Failed" and error in sim.job("Rates").description
