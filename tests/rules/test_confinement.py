"""What a definition with a scope can reach as it runs, by a token."""

import pytest

from latchlog.engine.model.records import Secret
from tests.rules.harness import errors_in

OTHERS = """
calendars: {Risk.Days: {}, Hr.Days: {}}
properties: {Hr.Rate: hidden, Risk.Rate: shown}
targets: {Hr.Ops: "json://localhost", Risk.Ops: "json://localhost", email: "mailto://localhost"}
queues: {Hr.Queue: {}, Risk.Queue: {}}
resources: {Hr.Db: 1, Risk.Db: 1}
profiles: {Hr.Fast: {}, Risk.Fast: {}}
events: {Hr.In: {}, Risk.In: {}, Risk.Done: {scope: Risk.*, on_clear: ["$EVENT:RAISE,[[$EVENT COMMENT]],,[[Hr.Rate]]"]}}
schedules:
  Hr.Daily: {cron: "@yearly", submit: Hr.Pay}
  Risk.Daily: {cron: "@yearly", build: Risk.Flow, parameters: {A: "[[Hr.Rate]]", B: "[[Risk.Rate]]"}, scope: Risk.*}
workflows:
  Hr.Flow: {jobs: {Risk.Firer: {parameters: {NAME: x}}, Hr.Pay: {after: [Risk.Firer]}}}
  Risk.Flow: {jobs: [Risk.Own], scope: Risk.*}
jobs:
  Hr.Pay: {run: x}
  Risk.OfTheAdmin: {run: x}
  Risk.Own: {run: x, scope: Risk.*}
"""


def firing(command):
    firer = (
        f"{{run: x, scope: Risk.*, parameters: {{NAME: null}}, triggers: [{{status: FinishedOk, command: {command}}}]}}"
    )
    return f"{OTHERS}  Risk.Firer: {firer}\n"


def denials(sim):
    return [entry.message for entry in sim.entries("command.refused") if entry.reason == "denied"]


@pytest.mark.parametrize(
    ("command", "inside", "outside"),
    [
        ('"$EVENT:RAISE,[[NAME]]"', "Risk.In", "Hr.In"),
        ('"$EVENT:CLEAR,[[NAME]]"', "Risk.In", "Hr.In"),
        ('"$JOB:ADD,,,[[NAME]]"', "Risk.Own", "Hr.Pay"),
        ('"$JOB:ADD,,,[[NAME]]"', "Risk.Own", "Risk.OfTheAdmin"),
        ('"$JOB:KILL,,,[[NAME]]"', "Risk.Own", "Hr.Pay"),
        ('"$JOB:KILL,,,[[NAME]]"', "Risk.Own", "5"),
        ('"$SCHEDULE:BUILD,,[[NAME]]"', "Risk.Flow", "Hr.Flow"),
        ('"$PROPERTY:SET,[[NAME]],1"', "Risk.Rate", "Hr.Rate"),
        ('{type: job.submit, job: Risk.Own, profile: "[[NAME]]"}', "Risk.Fast", "Hr.Fast"),
        ('{type: queue.hold, queue: "[[NAME]]"}', "Risk.Queue", "default"),
        ('{type: resource.set_capacity, resource: "[[NAME]]", capacity: 0}', "Risk.Db", "Hr.Db"),
        ('"$CALENDAR:ADD,[[NAME]],2027-12-24"', "Risk.Days", "Hr.Days"),
        ('{type: schedule.trigger, schedule: "[[NAME]]"}', "Risk.Daily", "Hr.Daily"),
        ('{type: notify, to: "[[NAME]]"}', "Risk.Ops", "Hr.Ops"),
        ('{type: notify, to: "[[NAME]]"}', "Risk.Ops", "Risk.desk@example.com"),
    ],
)
def test_a_fired_command_stays_within_the_scope(given, command, inside, outside):
    sim = given(firing(command))
    sim.submit("Risk.Firer", parameters={"NAME": inside}), sim.wait("3m")
    assert denials(sim) == []
    sim.submit("Risk.Firer", parameters={"NAME": outside}), sim.wait("3m")
    assert len(denials(sim)) == 1 and denials(sim)[0].endswith("is outside its scope (Risk.*)")


@pytest.mark.parametrize(
    "command",
    ['"$SCHEDULE:CANCEL,,"', '"$JOB:ADD,,,Risk.Own"', "{type: job.restart, downstream: true}", "{type: engine.pause}"],
)
def test_a_blank_field_does_not_reach_the_workflow_that_the_job_was_put_in(given, command):
    sim = given(firing(command))
    sim.build("Hr.Flow"), sim.wait("5m")
    assert len(denials(sim)) == 1 and sim.runs() == "Completed"


def test_a_task_gets_no_property_or_secret_from_outside(given):
    jobs = "".join(
        f"  Risk.{number}: {{scope: Risk.*, {keys}}}\n"
        for number, keys in enumerate(
            [
                "run: x, env: {A: '[[Hr.Key]]'}",
                "run: x, env: {A: '[[Hr.Rate]]'}",
                "run: x, parameters: {A: '[[Hr.Rate]]'}",
                "run: [x, '[[Risk.Rate]]'], env: {A: '[[Risk.Key]]'}",
            ]
        )
    )
    sim = given(OTHERS + "  Risk.Firer: {parameters: {NAME: x}}\n" + jobs)
    for name in "Hr.Key", "Risk.Key":
        sim.send("property.set", name=name, value="v1", secret=True)
    for number in range(4):
        sim.submit(f"Risk.{number}")
    sim.wait("2m")
    assert sim.statuses() == "Failed Failed Failed FinishedOk"
    [requested] = sim.entries("task.requested")
    assert (requested.arguments, requested.env["A"]) == (("x", "shown"), (Secret("Risk.Key", "v1"),))


def test_a_condition_a_schedule_or_an_event_gets_no_property_from_outside(given):
    wait = "{event: Hr.In, auto_submit: always, when: \"properties['Hr.' + 'Rate'] != ''\"}"
    sim = given(OTHERS + f"  Risk.Firer: {{scope: Risk.*, parameters: {{NAME: '[[Hr.Rate]]'}}, wait: [{wait}]}}\n")
    sim.raises("Hr.In")
    sim.send("schedule.trigger", schedule="Risk.Daily")
    for name in "Risk.In", "Hr.In":
        sim.raises("Risk.Done", comment=name), sim.clears("Risk.Done")
    after_the_apply = repr([entry for entry in sim.log if entry.type != "definitions.applied"])
    assert "shown" in after_the_apply and "hidden" not in after_the_apply
    assert sim.jobs("Risk.Firer") == [] and len(denials(sim)) == 1


def test_a_job_keeps_its_scope_when_its_definition_loses_it(given):
    confined = firing('"$EVENT:RAISE,[[NAME]]"')
    sim = given(confined)
    sim.submit("Risk.Firer", parameters={"NAME": "Hr.In"})
    sim.define(confined.replace("scope: Risk.*, parameters", "parameters")), sim.wait("2m")
    assert len(denials(sim)) == 1


def test_globs_run_together_are_refused():
    assert "no name can match it" in errors_in("jobs: {J: {scope: 'Risk.*, Hr.*'}}")
