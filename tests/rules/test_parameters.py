import pytest

from tests.rules.harness import errors_in

DATED = """
properties: {Root: /data, Raw: "[[Root]]"}
profiles: {p: {parameters: {X: "profile [[$SCHEDULE DATE(-1d)]]"}}}
jobs: {J: {run: x, parameters: {X: "default [[$SCHEDULE DATE]]"}}}
workflows:
  W: {jobs: {J: {parameters: {X: "[[$SCHEDULE NAME]] [[$JOB NAME]] [[Day]]"}}}, properties: {Day: any}}
schedules:
  Submits: {cron: "@yearly", submit: J, parameters: {X: "schedule [[$DATE(%Y%m%d)]]"}}
  Builds: {cron: "@yearly", build: W, parameters: {Day: "[[$SCHEDULE DATE]]"}}
"""


@pytest.mark.parametrize(
    ("type", "fields", "expected"),
    [
        ("job.submit", {"job": "J", "date": "2027-04-05", "hold": True}, "default 2027-04-05"),
        ("job.submit", {"job": "J", "profile": "p"}, "profile 2027-02-28"),
        ("job.submit", {"job": "J", "profile": "p", "parameters": {"X": "[[Root]]"}}, "[[Root]]"),
        ("workflow.build", {"workflow": "W"}, "W J any"),
        ("schedule.trigger", {"schedule": "Submits"}, "schedule 20270301"),
        ("schedule.trigger", {"schedule": "Builds"}, "W J 2027-03-01"),
    ],
)
def test_tokens_from_the_definitions_resolve_when_the_job_is_made(given, type, fields, expected):
    sim = given(DATED)
    sim.send(type, **fields)
    assert sim.job("J").parameters == {"X": expected}


def test_a_value_sees_other_parameters_and_is_never_expanded_again(given):
    sim = given("""
        properties: {Root: /data, Raw: "[[Root]]", SAME: global}
        jobs: {J: {parameters: {PATH_: "[[DIR]]/[[GIVEN]]", DIR: "[[Raw]]", GIVEN: null, SAME: "[[SAME]]"}}}
    """)
    assert "needs a value" in sim.refusal("job.submit", job="J")
    assert "did you mean 'GIVEN'" in sim.refusal("job.submit", job="J", parameters={"GIVN": 1})
    sim.submit("J", parameters={"GIVEN": "[[$DATE]]"})
    assert list(sim.job("J").parameters.values()) == ["[[Root]]/[[$DATE]]", "[[Root]]", "[[$DATE]]", "global"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_events_token_resolves_once_the_job_has_the_event(given, by_hand):
    sim = given("""
        events: {A: {}}
        jobs:
          J:
            run: x
            parameters: {FILE: "[[$EVENT FILE]]"}
            wait: [{event: A, auto_submit: always, when: "parameters.FILE != 'skip'"}]
    """)
    sim.raises("A", data={"path": "skip"}), sim.clears("A")
    if by_hand:
        sim.submit("J")
    sim.raises("A", data={"path": "/in/a.csv"})
    assert (sim.statuses(), sim.job("J").parameters) == ("Running", {"FILE": "/in/a.csv"})


@pytest.mark.parametrize("secret", [False, True])
def test_a_token_with_no_value_or_a_secret_fails_initialization_until_it_has_one(given, secret):
    sim = given("jobs: {J: {run: x, parameters: {X: '[[P]]'}}}")
    if secret:
        sim.send("property.set", name="P", value="v1", secret=True)
    id = sim.submit("J")
    assert (sim.job("J").reason, sim.world.launched) == ("initialization", [])
    assert "the parameter X ([[P]]" in sim.job("J").description
    if secret:
        sim.send("property.delete", name="P")
    sim.send("property.set", name="P", value="now"), sim.act("restart", id)
    assert (sim.statuses(), sim.job("J").parameters) == ("Running", {"X": "now"})


def test_a_misspelt_token_in_a_parameter_is_refused_at_apply():
    assert "did you mean '$SCHEDULE DATE'" in errors_in("jobs: {J: {parameters: {X: '[[$SCHEDULE DAT]]'}}}")
