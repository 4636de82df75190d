from datetime import timedelta

import pytest

from latchlog.engine.model.commands import RaiseEvent
from tests.rules.harness import goes

PLAIN = "events: {A: {}, K: {keyed: true}}"
EXPIRING = """
events: {A: {expire_after: 1h}, B: {}}
jobs:
  Pair: {wait: [A, B]}
  Taker: {wait: [A]}
"""


def test_the_head_of_the_queue_is_raised_and_clearing_promotes_the_next(given):
    sim = given(PLAIN)
    first, second, third = (sim.raises("A") for _ in range(3))
    assert sim.queue("A") == (first, [second, third])
    assert sim.clears("A") == first
    assert sim.queue("A") == (second, [third])
    sim.clears("A"), sim.clears("A")
    assert sim.queue("A") == (None, [])
    assert "NotRaised" in sim.refusal("event.clear", event="A")


def test_an_unknown_name_gets_a_suggestion(given):
    assert "did you mean 'Bank'" in given("events: {Bank: {}}").refusal("event.raise", event="bank")


def test_on_clear_fires_in_order_with_the_cleared_event_in_scope(given):
    sim = given("""
        events: {A: {on_clear: ["$CONSOLE:DISPLAY,[[$EVENT COMMENT]] gone", "$JOB:ADD,,,J"]}}
        jobs: {J: {}}
    """)
    sim.raises("A", comment="one"), sim.raises("A", comment="two")
    sim.clears("A")
    assert (sim.messages(), sim.statuses("J")) == (["one gone"], "FinishedOk")


def test_a_promoted_event_releases_and_submits_like_any_raise(given):
    sim = given("""
        events: {A: {}}
        jobs: {Auto: {wait: [{event: A, auto_submit: always}]}, One: {wait: [{event: A, clears: true}]}}
    """)
    first, second = sim.raises("A"), sim.raises("A")
    sim.submit("One"), sim.submit("One")
    assert sim.taken("Auto") == sim.taken("One") == [[first], [second]]


def test_an_event_keeps_its_raiser_comment_and_data_through_the_queue(given):
    sim = given("events: {A: {}}\njobs: {J: {raise: [{event: A, comment: mine}]}}")
    sim.raises("A"), sim.raises("A", comment="resent", data={"rows": [1]})
    job = sim.submit("J")
    heads = []
    for _ in range(2):
        sim.clears("A")
        head = sim.state.events["A"].raised[""]
        heads.append((head.actor, head.comment, head.data))
    assert heads == [("operator", "resent", {"rows": [1]}), (f"job:{job}", "mine", None)]


@pytest.mark.parametrize("comment", [None, "", "  "])
def test_a_required_comment_is_not_met_by_a_blank_or_the_default(given, comment):
    sim = given("""
        events: {A: {require_raise_comment: true, require_clear_comment: true, raise_comment: up, clear_comment: down}}
        jobs: {Up: {raise: [A]}, Down: {wait: [{event: A, clears: true}]}}
    """)
    assert "comment is required" in sim.refusal("event.raise", event="A", comment=comment)
    sim.submit("Up")
    assert "comment is required" in sim.refusal("event.clear", event="A", comment=comment)
    sim.submit("Down")
    assert [entry.comment for entry in sim.entries("event.raised") + sim.entries("event.cleared")] == ["up", "down"]


def test_pending_events_are_withdrawn_one_or_all_but_the_raised_one_is_not(given):
    sim = given(PLAIN)
    head, *pending = (sim.raises("A") for _ in range(4))
    sim.send("event.withdraw", id=pending[1])
    assert sim.queue("A") == (head, [pending[0], pending[2]])
    assert "clear it instead" in sim.refusal("event.withdraw", id=head)
    assert "no Pending event" in sim.refusal("event.withdraw", id=pending[1])
    assert "either" in sim.refusal("event.withdraw")
    sim.send("event.withdraw", event="A")
    assert sim.queue("A") == (head, [])


def test_each_key_has_its_own_queue(given):
    sim = given(PLAIN)
    x, x2, y, _ = (sim.raises("K", key=key) for key in "xxyy")
    sim.send("event.withdraw", event="K", key="y")
    assert (sim.queue("K", "x"), sim.queue("K", "y")) == ((x, [x2]), (y, []))
    for verb in "raise", "clear":
        assert "give a key" in sim.refusal(f"event.{verb}", event="K")
        assert "takes no key" in sim.refusal(f"event.{verb}", event="A", key="x")


def test_a_job_uses_the_key_of_its_event_else_the_one_given_else_its_date(given):
    sim = given("""
        events: {In: {keyed: true}, Out: {keyed: true}}
        jobs: {Auto: {wait: [{event: In, auto_submit: always, clears: true}], raise: [Out]}, Hand: {raise: [Out]}}
    """)
    sim.raises("In", key="order 7"), sim.submit("Hand", key="given"), sim.submit("Hand")
    assert list(sim.state.events["Out"].raised) == ["order 7", "given", "2027-03-01"]
    assert sim.queue("In", "order 7") == (None, [])


def test_an_event_expires_counting_from_when_it_entered_the_queue(given):
    sim = given(EXPIRING)
    sim.raises("A"), sim.wait("10m")
    second = sim.raises("A")
    sim.wait("50m")
    assert sim.queue("A") == (second, [])
    assert "expired untaken" in sim.alert_text()
    sim.wait("10m")
    assert sim.queue("A") == (None, [])


def test_an_event_that_was_used_expires_quietly(given):
    sim = given(EXPIRING)
    sim.submit("Taker"), sim.raises("A"), sim.wait("1h")
    assert (sim.queue("A"), sim.alerts()) == ((None, []), [])


@pytest.mark.parametrize("cleared", [False, True])
def test_a_job_still_lacking_another_event_loses_an_expired_one(given, cleared):
    sim = given(EXPIRING)
    sim.submit("Pair"), sim.raises("A")
    if cleared:
        sim.clears("A")
    sim.wait("1h"), sim.raises("B")
    assert sim.statuses("Pair") == "EventWait"
    assert "lost to Pair" in sim.alert_text()


@pytest.mark.parametrize(("takes", "status"), [("5m", "FinishedOk"), ("65m", "EventWait")])
def test_at_start_expiries_and_outcomes_come_in_the_order_of_their_times(given, takes, status):
    sim = given(
        "events: {A: {expire_after: 1h}, B: {}}\njobs: {Up: {run: x, raise: [B]}, Pair: {wait: [A, B]}}",
        outcomes={"Up": goes(takes=takes)},
    )
    sim.submit("Pair"), sim.submit("Up"), sim.raises("A"), sim.raises("A")
    sim.stop_for("2h")
    assert (sim.statuses("Pair"), sim.queue("A")) == (status, (None, []))
    assert [entry.event for entry in sim.entries("event.raised")] == ["A", "B"]


def test_expiry_ends_a_debt_with_an_alert(given):
    sim = given("""
        windows: {Night: {open: [{from: "22:00", until: "23:00"}]}}
        events: {A: {expire_after: 1h}}
        jobs: {J: {wait: [{event: A, auto_submit: always, window: {name: Night}}]}}
    """)
    sim.raises("A"), sim.wait("1d")
    assert sim.statuses() == ""
    assert "before it submitted J" in sim.alert_text()


@pytest.mark.parametrize(
    ("type", "fields"),
    [
        ("event.raise", {"event": "A", "data": {"b": 1, "a": [2]}}),
        ("event.clear", {"event": "A"}),
        ("job.submit", {"job": "J"}),
        ("workflow.build", {"workflow": "W"}),
        ("message", {"text": "hello"}),
    ],
)
def test_a_request_id_gives_the_first_result_across_restarts(given, type, fields):
    sim = given("events: {A: {raise_comment: up, clear_comment: down}}\njobs: {J: {}}\nworkflows: {W: {jobs: [J]}}")
    sim.raises("A")
    first = sim.send(type, request_id="r", **fields)
    sim.stop_for("23h")
    position = sim.state.position
    assert (sim.send(type, request_id="r", **fields), sim.state.position) == (first, position)
    assert "different command" in sim.refusal(type, request_id="r", comment="other", **fields)


def test_a_request_id_belongs_to_its_actor_and_lasts_a_day(monkeypatch, given):
    monkeypatch.setattr("latchlog.projections.requests.ENTRIES_BETWEEN_SWEEPS", 1)
    sim, command = given(PLAIN), RaiseEvent("A", request_id="r")
    ids = [sim.do(command).id, sim.do(command, "another").id]
    sim.wait("24h1s")
    ids.append(sim.do(command).id)
    assert sim.queue("A") == (ids[0], ids[1:])
    assert [list(requests) for requests in sim.state.requests.values()] == [["r"]]


@pytest.mark.parametrize("size", [1, 500])
def test_a_request_id_tells_apart_raises_of_any_size(given, size):
    sim = given(PLAIN)
    data = {"a": "x" * size, "b": 1}
    first = sim.send("event.raise", event="A", data=data, request_id="r")
    assert sim.send("event.raise", event="A", data=dict(reversed(data.items())), request_id="r") == first
    assert "different command" in sim.refusal("event.raise", event="A", data=data | {"b": 2}, request_id="r")
    assert "different command" in sim.refusal("event.clear", event="A", data=data, request_id="r")


def test_the_oldest_request_id_of_any_actor_makes_room(monkeypatch, given):
    monkeypatch.setattr("latchlog.projections.requests.MOST_REMEMBERED", 2)
    monkeypatch.setattr("latchlog.projections.requests.ENTRIES_BETWEEN_SWEEPS", 5)
    sim = given(PLAIN)
    for actor, request_id in ("bob", "1"), ("ann", "1"), ("bob", "2"), ("cy", "1"), ("bob", "3"), ("bob", "4"):
        sim.wait("1s"), sim.do(RaiseEvent("A", request_id=request_id), actor)
    remembered = {actor: list(requests) for actor, requests in sim.state.requests.items()}
    assert remembered == {"bob": ["3", "4"], "cy": ["1"]}
    assert sim.state.requests_crowded_out_at == sim.now - timedelta(seconds=3)


def test_an_expired_request_id_that_is_used_again_is_new_before_any_sweep(given):
    sim = given(PLAIN)
    first = sim.raises("A", request_id="daily")
    sim.raises("A", request_id="other"), sim.wait("25h")
    assert first != sim.raises("A", request_id="daily") == sim.raises("A", request_id="daily")
    assert [list(requests) for requests in sim.state.requests.values()] == [["other", "daily"]]
