"""Fired commands pass the checks that others do, and text that is blank or padded by mistake is refused."""

import pytest

from latchlog.engine.model.command_checks import check
from latchlog.engine.model.commands import BuildWorkflow, ClearEvent, KillJob, RaiseEvent, SubmitJob, WithdrawEvent
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.rules.text.tokens import token_problem
from tests.rules.harness import Bench, errors_in, goes


def firing(command, description):
    yaml = f"""
        events: {{K: {{keyed: true}}}}
        jobs:
          Other: {{}}
          J: {{run: x, triggers: [{{status: FinishedOk, command: {command}}}]}}
    """
    sim = Bench(yaml, outcomes={"J": goes(description=description)})
    sim.submit("J")
    sim.wait("2m")
    return sim


@pytest.mark.parametrize("description", ["Smith, J", "a\x1eb", " a", "a\u00a0", "k" * 257])
@pytest.mark.parametrize(
    "command", ['"$EVENT:RAISE,K,[[$JOB TERMINATION]]"', '{type: job.submit, job: Other, key: "[[$JOB TERMINATION]]"}']
)
def test_a_fired_command_makes_no_key_that_a_caller_could_not(command, description):
    sim = firing(command, description)
    assert (sim.state.live_events, sim.jobs("Other"), sim.alerts()) == (0, [], ["command_refused"])
    assert "key" in sim.alert_text()


def test_a_name_that_resolves_to_nothing_does_not_mean_the_firing_job():
    sim = Bench("""
        properties: {Target: ""}
        jobs: {J: {triggers: [{status: FinishedOk, command: "$JOB:BAD,,,[[Target]]"}]}}
    """)
    sim.submit("J")
    assert (sim.statuses(), sim.alerts()) == ("FinishedOk", ["command_refused"])


@pytest.mark.parametrize("text", ["", " ", " 2027-03-01", "2027-03-01 ", "2027-03-01\u2003"])
def test_blank_or_padded_keys_dates_and_ids_are_refused(text):
    for command in (
        RaiseEvent("K", text),
        RaiseEvent("A", request_id=text),
        SubmitJob("J", key=text),
        SubmitJob("J", date=text),
        BuildWorkflow("W", date=text),
        KillJob("J", date=text),
    ):
        with pytest.raises(Refused) as caught:
            check(command, Limits())
        assert caught.value.reason == "invalid"


@pytest.mark.parametrize("key", ["Smith, J", " a", " ", "k" * 300])
def test_events_stored_under_such_a_key_can_be_removed(key):
    sim = Bench("events: {K: {keyed: true}}")
    for _ in range(2):
        sim.raises("K", key=key)
    for command in (WithdrawEvent(event="K", key=key), ClearEvent("K", key)):
        check(command, Limits())
        sim.do(command)
    assert sim.state.live_events == 0
    assert "the key" in sim.refusal("event.clear", event="K", key=key)


@pytest.mark.parametrize("text", ["[[Dir_[[Region]]]]", "[[[[Name]]]]", "[[$DATE([[Offset]],%F)]]", "x [[A[[B]]C]]"])
def test_a_token_inside_a_token_is_refused(text):
    assert "inside a token" in errors_in(f"jobs: {{J: {{run: [echo, '{text}']}}}}")


@pytest.mark.parametrize("text", ["[[A]][[B]]", "[[ -f [[A]] ]]", "[[1, [[A]]]]", "[[[[A]], 2]]", "[[[A]]]"])
def test_brackets_around_a_token_are_not(text):
    assert token_problem(text) is None
