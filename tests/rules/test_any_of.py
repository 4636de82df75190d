"""Waits for one of several events."""

import pytest

from latchlog.adapters.definitions.dumping import dump
from latchlog.engine.explain.blockers import in_brief, obstacles
from latchlog.projections.views import job_view
from tests.rules.alternatives import EITHER
from tests.rules.harness import errors_in, loaded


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
