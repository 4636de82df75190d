"""What comes from, and goes to, the world outside: files, troubles, notifications and properties."""

import pytest

from latchlog.engine.model.entries import UNSTAMPED, FileArrived, FilesForgotten, NotificationEnded, TroubleReported

TARGETS = "targets: {ops: 'json://localhost/[[Path]]', email: 'mailto://localhost'}\nproperties: {Path: hook}\n"


def test_a_file_raises_once_until_it_changes_or_is_forgotten(given):
    sim = given("events: {A: {require_raise_comment: true, raise_comment: arrived}}")
    for signature in "one", "one", "two":
        sim.report(FileArrived(*UNSTAMPED, "A", "a.csv", signature, {"path": "/in/a.csv"})), sim.stop_for("1m")
    sim.report(FilesForgotten(*UNSTAMPED, "A", ("a.csv",)))
    head = sim.state.events["A"].raised[""]
    assert (head.actor, head.comment, sim.state.live_events, sim.state.files) == ("file", "arrived", 2, {})


def test_a_file_whose_event_is_gone_raises_an_alert(given):
    sim = given("{}")
    sim.report(FileArrived(*UNSTAMPED, "A", "a.csv", "one", {"path": "/in/a.csv"}))
    assert "/in/a.csv" in sim.alert_text()


def test_a_trouble_is_one_alert_that_ends_with_its_cause(given):
    sim = given("{}")
    for text in "the folder is gone", "the folder is gone", None, None:
        sim.report(TroubleReported(*UNSTAMPED, "folder", "/in", text))
    assert (len(sim.entries("alert.raised")), sim.alerts()) == (1, [])


def test_notify_reaches_targets_and_addresses(given):
    sim = given(TARGETS)
    sim.send("notify", to=("ops", "a@example.com"), cc=("b@example.com",))
    sent = [(each.url, each.to, each.cc) for each in sim.entries("notification.requested")]
    assert sent == [("json://localhost/hook", (), ()), ("mailto://localhost", ("a@example.com",), ("b@example.com",))]
    assert "needs a target named" in given("{}").refusal("notify", to="a@example.com")


def test_a_failed_notification_raises_an_alert_that_is_not_sent_on(given):
    sim = given(TARGETS + "alerts: [ops]")
    sim.world.send = lambda notification, stable_id: None
    sim.send("notify", to="ops")
    sim.report(NotificationEnded(*UNSTAMPED, *sim.state.notifications, "no route"))
    assert "no route" in sim.alert_text() and not sim.state.notifications


def test_a_job_whose_target_is_gone_raises_an_alert(given):
    sim = given(TARGETS + "jobs: {J: {run: x, notify: [ops]}}")
    sim.submit("J"), sim.define("{}"), sim.wait("1m")
    assert sim.alerts() == ["notification_failed"]


@pytest.mark.parametrize(("edited", "expected"), [("old", "set"), ("new", "new")])
def test_a_property_set_by_command_stands_until_its_definition_is_edited(given, edited, expected):
    sim = given("properties: {P: old}")
    assert "comes from the definitions" in sim.refusal("property.delete", name="P")
    sim.send("property.set", name="P", value="set")
    sim.define(f"properties: {{P: {edited}}}\njobs: {{J: {{parameters: {{X: '[[P]]'}}}}}}"), sim.submit("J")
    assert sim.job("J").parameters == {"X": expected}
