"""Replay of logs that other releases wrote: with other wording, or under other rules."""

import pytest
from msgspec.structs import replace

from latchlog.adapters.audit.files import read_export
from latchlog.engine.audit.results import EarlierRules
from latchlog.engine.model.commits import decode
from latchlog.engine.rules import input_order
from latchlog.engine.rules.decide import RULES_VERSION, decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.simulation.simulator import Records
from latchlog.projections.evolve import evolve
from latchlog.projections.state import State
from tests.audit.later_release import NEXT_VERSION, upgrade_rules
from tests.audit.logs import replayed
from tests.audit.sample import sample_file
from tests.cli.running import Cli
from tests.rules.harness import Bench, goes, loaded

DEFINITIONS = """
targets: {ops: "json://localhost/hook"}
alerts: [ops]
jobs:
  Pay:
    run: "true"
    notify: [ops]
    triggers:
      - {status: Failed, command: {type: job.cancel, job: 99999}}
      - {status: Failed, command: {type: notify, to: ops, subject: Fired, text: call the bank}}
  Broken: {run: [echo, "[[Unset]]"]}
"""


@pytest.fixture
def sim():
    sim = Bench(DEFINITIONS, outcomes={"Pay": goes(1, description="no funds")})
    sim.submit("Pay")
    sim.submit("Broken")
    sim.send("message", text="approved")
    sim.send("notify", to="ops", subject="Sent", text="pay 10")
    sim.wait("5m")
    return sim


@pytest.fixture(params=[None, DEFINITIONS], ids=["exact", "what-if"])
def definitions(request):
    return request.param and loaded(request.param)


def edited(log, entry, **fields):
    return [replace(each, **fields) if each is entry else each for each in log]


def first(sim, type, **having):
    return next(each for each in sim.entries(type) if all(getattr(each, name) == having[name] for name in having))


def with_rules(log, start, version):
    return edited(log, start, versions=start.versions | {"rules": version})


async def test_rewording_is_no_difference(sim, definitions):
    log = edited(sim.log, first(sim, "command.refused"), message="reworded")
    log = edited(log, first(sim, "task.not_launched"), error="reworded")
    log = edited(log, first(sim, "job.status_changed", reason="initialization"), description="reworded")
    for alert in sim.entries("alert.raised"):
        log = edited(log, alert, text="reworded")
    for notification in sim.entries("notification.requested"):
        if notification.subject not in ("Sent", "Fired"):
            log = edited(log, notification, subject="reworded", text="reworded")
    assert {"alert.raised", "notification.requested"} < {each.type for each in log if "reworded" in str(each)}
    assert (await replayed(log, definitions)).differences == []


@pytest.mark.parametrize(
    ("type", "having", "forged"),
    [
        ("message.posted", {}, {"text": "rejected"}),
        ("notification.requested", {"subject": "Sent"}, {"text": "pay 1000"}),
        ("notification.requested", {"subject": "Fired"}, {"subject": "All is well"}),
        ("notification.requested", {}, {"url": "json://localhost/other"}),
        ("job.status_changed", {"description": "no funds"}, {"description": "paid"}),
        ("command.refused", {}, {"reason": "denied"}),
        ("task.not_launched", {}, {"error": None}),
    ],
)
async def test_a_users_words_and_the_rules_choices_are_still_compared(sim, type, having, forged):
    result = await replayed(edited(sim.log, first(sim, type, **having), **forged))
    assert not result.ok
    assert result.differences[0].recorded[0].type == type


@pytest.fixture
def upgraded(sim, monkeypatch):
    """The simulation, run on under the next rules. `old` is what the earlier ones wrote."""
    sim.stop_for("1m")
    upgrade_rules(monkeypatch)
    sim.stop_for("1m")
    sim.old = sim.log[: sim.entries("engine.started")[-1].position - 1]
    sim.send("message", text="new")
    return sim


async def test_earlier_decisions_are_counted_apart_and_later_ones_checked(upgraded, definitions):
    sim = upgraded
    decided_otherwise = edited(sim.log, first(sim, "message.posted"), level="error")
    result = await replayed(decided_otherwise, definitions)
    inputs = [entry for entry in sim.log if entry.cause is None]
    old_inputs = [entry for entry in inputs if entry.position <= len(sim.old)]
    assert (result.ok, result.position) == (True, len(sim.log))
    assert result.earlier == [EarlierRules(RULES_VERSION, 1, len(sim.old), len(old_inputs))]
    assert result.decisions == len(inputs) - len(old_inputs)
    assert f"export --until {len(sim.old)} " in result.notes[0]

    forged = edited(sim.log, first(sim, "message.posted", text="new"), text="forged")
    assert [each.kind for each in (await replayed(forged, definitions)).differences] == ["differs"]


async def test_going_back_is_a_finding_and_hides_nothing(upgraded, definitions):
    sim = upgraded
    sim.stop_for("1m")
    sim.send("message", text="last")
    log = with_rules(sim.log, sim.entries("engine.started")[-1], RULES_VERSION)
    log = edited(log, first(sim, "message.posted", text="last"), text="forged")
    going_back, forgery = (await replayed(log, definitions)).differences
    assert (going_back.kind, forgery.kind) == ("wrong_version", "differs")
    assert "goes back" in going_back.text


@pytest.mark.parametrize("version", [NEXT_VERSION, "0", "01", "", "one"])
async def test_an_unknown_version_is_a_finding(sim, definitions, version):
    result = await replayed(with_rules(sim.log, sim.log[0], version), definitions)
    assert (result.ok, result.earlier) == (False, [])
    assert [each.kind for each in result.differences] == ["wrong_version"]


async def test_a_cascade_that_the_first_release_deferred_is_finished_under_later_rules(monkeypatch):
    sample = [
        entry async for page in read_export(sample_file(1, "jsonl")) for each in page for entry in decode(each.data)
    ]
    deferred = next(entry for entry in sample if entry.type == "cascade.deferred")
    old = sample[: deferred.position]
    upgrade_rules(monkeypatch)
    d = Decision(State(), Records())
    evolve(d.state, old)
    for report in input_order.start_up(d.state, deferred.time, deferred.time, "", "upgraded", []):
        decide_report(d, report, deferred.time)
    while report := input_order.continuation(d.state):
        decide_report(d, report, deferred.time)
    assert [entry.text for entry in d.entries if entry.type == "message.posted"] == ["burst"] * len(deferred.steps)
    result = await replayed(old + d.entries)
    assert result.ok
    assert [(each.version, each.last) for each in result.earlier] == [("1", deferred.position)]


def test_the_command_says_what_it_did_not_check(tmp_path):
    said = Cli(tmp_path)("replay", "--export", sample_file(1, "jsonl"))
    assert "Not checked" in said and "export --until" in said
