"""Where a long cascade is cut changes no outcome, and each fired command sees what those before it did."""

from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from latchlog.engine.model.commands import RestartJob
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.statuses import FINISHED
from latchlog.engine.model.steps import Rerun
from latchlog.engine.rules import decide, input_order
from latchlog.engine.rules.firing import loops
from latchlog.engine.rules.set_aside import RuleFault
from tests.replaying import assert_replays
from tests.rules.harness import Bench, goes
from tests.rules.random_definitions import EVENTS, JOBS, KEYS, WORKFLOWS, random_definitions, random_outcomes


def test_no_clear_overtakes_its_raise_in_a_wide_release():
    sim = Bench("""
        events: {Go: {}, Busy: {keyed: true}}
        jobs:
          J:
            wait: [Go]
            triggers:
              - {status: Queued, command: "$EVENT:RAISE,Busy,[[$JOBID]]"}
              - {status: FinishedOk, command: "$EVENT:CLEAR,Busy,[[$JOBID]]"}
    """)
    for _ in range(1_500):
        sim.submit("J")
    sim.raises("Go")
    assert Counter(sim.statuses().split()) == {"FinishedOk": 1_500}
    assert (len(sim.entries("event.cleared")), sim.alerts()) == (1_500, [])


def story_of(seed, monkeypatch, slice, continuation):
    """What happens on a random day, in order, without the positions that the slices' own entries move."""
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", slice)
    monkeypatch.setattr(input_order, "STEPS_PER_CONTINUATION", continuation)
    rng = Random(seed)
    sim = Bench(random_definitions(rng), outcomes=random_outcomes(rng))
    for _ in range(60):
        event = rng.choice(EVENTS)
        key = rng.choice(KEYS) if sim.state.events[event].spec.keyed else None
        with suppress(Refused):
            match rng.randrange(11):
                case 0 | 1:
                    sim.submit(rng.choice(JOBS), key=rng.choice(KEYS))
                case 2 | 3:
                    sim.raises(event, key=key)
                case 4:
                    sim.clears(event, key=key)
                case 5:
                    sim.build(rng.choice(WORKFLOWS), force=True)
                case 6:
                    sim.wait("3m")
                case 7 | 8 | 9 if finished := [job for job in sim.jobs() if job.run and job.status in FINISHED]:
                    job = rng.choice(finished).id
                    sim.act("restart", job, downstream=True) if rng.random() < 0.7 else sim.act("mark_failed", job)
                case 10:
                    sim.send("workflow.cancel", workflow=rng.choice(WORKFLOWS))
    told = [entry for entry in sim.log if not entry.type.startswith("cascade.")]
    numbers = {entry.position: number for number, entry in enumerate(told)}
    return [
        (
            entry.type,
            entry.time,
            *(getattr(entry, name, None) for name in ("status", "event", "key")),
            *(numbers.get(getattr(entry, name, None)) for name in ("job", "waiter", "run", "id")),
        )
        for entry in told
    ]


@pytest.mark.parametrize("seed", range(25))
def test_the_size_of_a_slice_changes_nothing(seed, monkeypatch):
    monkeypatch.setattr(loops, "MOST_DEPTH", 6)
    monkeypatch.setattr(loops, "MOST_STEPS", 25)
    whole = story_of(seed, monkeypatch, slice=10**9, continuation=1)
    for slice, continuation in [(2, 1), (3, 7), (7, 3)]:
        assert story_of(seed, monkeypatch, slice, continuation) == whole


CHAIN = """
queues: {Q: {}}
jobs: {A: {run: x}, B: {run: x}, C: {run: x}, D: {run: x, queue: Q}}
workflows: {W: {jobs: {A: {}, B: {after: A}, C: {after: B}, D: {after: C}}}}"""


def half_rerun(given, monkeypatch):
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", 2)
    sim = given(CHAIN)
    sim.build(), sim.wait("5m")
    decide.decide(sim._decision, RestartJob("A", downstream=True, comment="corrected"), "ann", sim.now)
    assert sim.statuses() == "Scheduled Scheduled Scheduled FinishedOk"
    return sim


def test_a_long_rerun_is_sliced_and_stays_in_its_actors_name(monkeypatch, given):
    sim = half_rerun(given, monkeypatch)
    sim.wait("5m")
    restarts = [(each.actor, each.comment) for each in sim.entries("job.status_changed") if each.reason == "restart"]
    assert (restarts, sim.runs()) == ([("ann", "corrected")] * 4, "Completed")


def test_an_apply_between_slices_cannot_remove_what_the_rest_of_the_rerun_needs(monkeypatch, given):
    sim = half_rerun(given, monkeypatch)
    with pytest.raises(Refused, match="Q"):
        sim.define("jobs: {A: {run: x}, B: {run: x}, C: {run: x}}")
    sim.wait("5m")
    assert ([job.attempt for job in sim.jobs()], sim.runs(), sim.alerts()) == ([2, 2, 2, 2], "Completed", [])


def test_no_job_overtakes_a_rerun_whose_step_was_set_aside(monkeypatch, given):
    monkeypatch.setattr(decide, "STEPS_PER_SLICE", 2)
    sim = given(CHAIN)
    sim.build(), sim.wait("5m")
    left_out = sim.job("B").id
    command = RestartJob("A", downstream=True)
    fault = RuleFault(Rerun(sim.state.position + 1, left_out, 1, RestartJob(), "operator"), "a fault")
    sim._decision.faults = dict.fromkeys(range(sim.state.position, sim.state.position + 20), fault)
    sim.do(command), sim.wait("5m")
    assert (sim.statuses(), sim.alerts()) == ("Held FinishedOk Held Held", ["set_aside"])
    sim.act("restart", left_out), sim.send("workflow.release", workflow="W"), sim.wait("5m")
    starts = [each.definition for each in sim.entries("job.status_changed") if each.status == "StartAttempted"]
    assert ("".join(starts), sim.runs()) == ("ABCDABCD", "Completed")


SET_THEN_SHOW = '[{type: property.set, name: Day, value: today}, "$CONSOLE:DISPLAY,[[Day]]"]'


def test_a_trigger_sees_the_property_that_the_one_before_it_set():
    sim = Bench("""
        properties: {Day: yesterday}
        jobs:
          J:
            triggers:
              - {status: FinishedOk, command: {type: property.set, name: Day, value: today}}
              - {status: FinishedOk, command: "$CONSOLE:DISPLAY,[[Day]]"}
              - {expression: "properties.Day == 'today'", command: "$CONSOLE:DISPLAY,met"}
    """)
    sim.submit("J")
    assert sim.messages() == ["today", "met"]


def test_a_command_on_clear_or_completion_sees_the_property_that_the_one_before_it_set():
    for start in (lambda sim: (sim.raises("A"), sim.clears("A")), lambda sim: sim.build()):
        sim = Bench(f"""
            properties: {{Day: yesterday}}
            events: {{A: {{on_clear: {SET_THEN_SHOW}}}}}
            jobs: {{J: {{}}}}
            workflows: {{W: {{jobs: {{J: {{}}}}, on_completion: {SET_THEN_SHOW}}}}}
        """)
        start(sim)
        assert sim.messages() == ["today"]


def test_the_condition_of_a_raise_sees_the_raise_before_it():
    sim = Bench("""
        events: {A: {}, B: {}}
        jobs: {J: {raise: [A, {event: B, when: "Event.isEventRaised('A')"}]}}
    """)
    sim.submit("J")
    assert [entry.event for entry in sim.entries("event.raised")] == ["A", "B"]


def test_tokens_still_show_the_job_as_it_was_when_it_fired():
    sim = Bench("""
        jobs:
          J:
            triggers:
              - {status: FinishedOk, command: {type: job.mark_failed}}
              - {status: FinishedOk, command: "$CONSOLE:DISPLAY,[[$JOB STATUS]]"}
    """)
    sim.submit("J")
    assert (sim.messages(), sim.statuses()) == (["JOB_FINISHED_OK"], "Failed")
    assert_replays(sim.log)


def test_what_an_attempt_fires_after_its_restart_does_not_count_against_the_next():
    sim = Bench(
        """
        jobs:
          J:
            run: "true"
            triggers:
              - {status: FinishedOk, command: {type: job.restart}}
              - {expression: "true", command: "$CONSOLE:DISPLAY,ended"}
    """,
        outcomes={"J": goes(takes="1m")},
    )
    sim.submit("J")
    sim.wait("3m")
    assert sim.messages() == ["ended"] * 3
