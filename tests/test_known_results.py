"""A remembered result must be the one that the evaluator would give."""

from itertools import product

import pytest
from msgspec.structs import replace

from latchlog.engine.rules.text import expressions, known_results
from latchlog.engine.rules.text.expressions import evaluate
from tests.scopes import scope_with_events


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(known_results, "_next_by_path", {})


def scopes():
    for exit_code, a, b in product((None, 0, 1), (None, "1", "B", "x\0"), (None, "1", "2")):
        parameters = {name: value for name, value in (("A", a), ("B", b)) if value is not None}
        yield replace(scope_with_events(exit_code=exit_code), parameters=parameters)


@pytest.mark.parametrize(
    "source",
    [
        "job.exit_code != 0",
        "parameters.A == '1' || parameters.B == '2'",
        "int(parameters.A) > 0 && job.exit_code > 0",
        "parameters[parameters.A] == '1'",
        "has(parameters.A) ? parameters.B == '1' : job.exit_code == null",
        "Time.now() > job.requested || parameters.A == parameters.A",
        "true",
    ],
)
def test_it_gives_the_same_result_values_and_error(source, monkeypatch):
    remembered = [evaluate(source, each) for each in [*scopes(), *scopes()]]
    monkeypatch.setattr(expressions, "recall", lambda source, scope: None)
    assert remembered == [evaluate(source, each) for each in scopes()] * 2


def test_the_evaluator_is_not_asked_twice_but_the_state_is(monkeypatch):
    source, seen = "Event.isEventRaised('P.Go')", scope_with_events()
    assert evaluate(source, seen).result is True
    seen.state.events["P.Go"].raised.clear()
    assert evaluate(source, seen).result is False
    monkeypatch.delattr(expressions, "_run")
    assert [evaluate(source, each).result for each in (seen, scope_with_events())] == [False, True]


def test_what_is_remembered_is_bounded(monkeypatch):
    monkeypatch.setattr(known_results, "MOST_PATHS", 10)
    for value in [*map(str, range(50)), "x" * 1_000]:
        assert evaluate("parameters.A == '7'", replace(scope_with_events(), parameters={"A": value})).result is (
            value == "7"
        )
    assert len(known_results._next_by_path) <= 11
    assert all(len(part) < 1_000 for path in known_results._next_by_path for part in path)
