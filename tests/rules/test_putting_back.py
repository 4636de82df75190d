"""What an operator set by hand outlasts a bad deploy and its revert."""

import pytest

from latchlog.engine.model.entries import UNSTAMPED, FileArrived
from latchlog.engine.rules.definitions.applying import changes_for
from latchlog.projections import removed_settings
from tests.rules.harness import at, loaded

GOOD = """
calendars: {Bank: {holidays: [2027-12-24]}}
queues: {Q: {limit: 1}}
resources: {Db: {capacity: 2}}
properties: {Live: "yes"}
jobs: {J: {run: x, queue: Q, uses: {Db: 1}}}
schedules: {S: {cron: "0 20 * * *", calendar: Bank, submit: J}}"""
BAD = "jobs: {Other: {}}"


def revert(sim, away="1h", to=GOOD):
    sim.define(BAD), sim.wait(away), sim.stop_for("1s")
    notes = changes_for(sim.state, loaded(to)).notes
    sim.define(to)
    assert sim.state.removed_settings == {}
    return notes


@pytest.mark.parametrize(
    ("command", "fields", "how"),
    [
        ("schedule.hold", {"schedule": "S"}, "held"),
        ("schedule.hold", {"schedule": "S", "until": at("2027-03-02T09:00")}, "held until 2027-03-02 09:00 UTC"),
        ("schedule.suspend", {"schedule": "S"}, "suspended"),
        ("queue.hold", {"queue": "Q"}, "held"),
        ("resource.set_capacity", {"resource": "Db", "capacity": 0}, "with a capacity of 0"),
        ("calendar.add", {"calendar": "Bank", "dates": ("2027-03-01",)}, "with changes to 2027-03-01"),
    ],
)
def test_what_was_stopped_stays_stopped(given, command, fields, how):
    sim = given(GOOD)
    sim.send(command, **fields)
    notes = revert(sim)
    sim.wait("12h")
    assert sim.entries("task.requested") == []
    assert notes == [f"{next(iter(fields.values()))} comes back as it was left: {how}"]


def test_a_schedule_stays_suspended_however_long_it_was_gone(given):
    sim = given(GOOD)
    sim.send("schedule.suspend", schedule="S"), revert(sim, away="100d"), sim.wait("3d")
    assert (sim.jobs(), sim.alerts()) == ([], [])


def test_a_release_still_fires_the_time_that_the_hold_put_off(given):
    sim = given(GOOD)
    sim.send("schedule.hold", schedule="S"), sim.wait("12h"), revert(sim), sim.wait("1h")
    assert sim.jobs() == []
    sim.send("schedule.release", schedule="S")
    assert [job.requested for job in sim.jobs()] == [at("2027-03-01T20:00")]


@pytest.mark.parametrize(("away", "alerts"), [("1h", []), ("30h", ["dates_missed"])])
def test_a_timed_hold_ends_on_time_even_while_it_is_gone(given, away, alerts):
    sim = given(GOOD)
    sim.send("schedule.hold", schedule="S", until=at("2027-03-01T12:00"))
    sim.send("queue.hold", queue="Q", until=at("2027-03-01T12:00"))
    revert(sim, away), sim.wait("12h")
    assert (sim.statuses(), sim.alerts()) == ("FinishedOk", alerts)


@pytest.mark.parametrize(
    ("yaml", "kept"),
    [
        (GOOD, True),
        (GOOD.replace("capacity: 2", "capacity: 3").replace("yes", "maybe").replace("2027-12-24", ""), False),
    ],
)
def test_a_value_set_by_command_yields_only_to_an_edit(given, yaml, kept):
    sim = given(GOOD)
    sim.send("resource.set_capacity", resource="Db", capacity=0), sim.send("property.set", name="Live", value="no")
    sim.send("calendar.remove", calendar="Bank", dates=("2027-12-24",))
    revert(sim, to=yaml)
    state = sim.state
    assert (state.capacities, state.properties) == (({"Db": 0}, {"Live": "no"}) if kept else ({}, {}))
    assert bool(state.calendar_changes) is kept


def test_only_the_latest_are_remembered(monkeypatch, given):
    monkeypatch.setattr(removed_settings, "MOST_REMOVED_SETTINGS", 2)
    sim = given(BAD)
    for name in "ABCD":
        sim.define(f"queues: {{{name}: {{}}}}"), sim.send("queue.hold", queue=name)
    assert list(sim.state.removed_settings) == ["queues.B", "queues.C"]


def test_the_files_of_events_removed_long_ago_make_way_for_those_removed_last(monkeypatch, given):
    monkeypatch.setattr("latchlog.projections.definitions.MOST_FILES_OF_REMOVED_EVENTS", 3)
    sim = given(BAD)
    for event, count in [("A", 2), ("B", 2), ("C", 5)]:
        sim.define(f"events: {{{event}: {{}}}}")
        for number in range(count):
            sim.report(FileArrived(*UNSTAMPED, event, f"/in/{number}", "1", {})), sim.clears(event)
    sim.define(BAD), sim.define(GOOD)
    assert {event: len(files) for event, files in sim.state.files.items()} == {"B": 2, "C": 5}
