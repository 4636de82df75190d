"""The phase of a job with one task follows that task, with no entries of its own."""

import pytest

from latchlog.engine.rules.jobs import phases as rules
from latchlog.projections import phases as folds
from latchlog.projections.evolve import evolve
from latchlog.projections.state import State
from tests.rules.harness import Bench, goes

DEFINITIONS = """
jobs:
  Good: {run: x}
  Bad: {run: x}
  Retried: {run: x, retries: {count: 1}}
  Unresolved: {run: [x, "[[Missing]]"]}
  Hung: {run: x, timeout: 1s}
  Disabled: {phases: [{name: main, enabled: false, tasks: {main: {run: x}}}]}
  Service: {phases: [{name: main, tasks: {main: {run: x, service: true}}}]}
"""


def night(name):
    sim = Bench(DEFINITIONS, outcomes={"Bad": goes(3), "Retried": goes(3), "Service": goes(takes="1m")})
    sim.submit(name)
    sim.wait("1h")
    return sim


def outcome_of(job):
    return job.status, job.reason, job.error_flag, [(phase.name, phase.status) for phase in job.phases]


@pytest.mark.parametrize(
    ("name", "logged", "status"),
    [
        ("Good", [], "FinishedOk"),
        ("Bad", [], "Failed"),
        ("Retried", [], "Failed"),
        ("Unresolved", [], "Failed"),
        ("Hung", ["Failed"], "Failed"),
        ("Disabled", ["Skipped"], "Skipped"),
        ("Service", ["Running", "FinishedOk"], "FinishedOk"),
    ],
)
def test_only_what_the_task_does_not_tell_is_logged(name, logged, status, monkeypatch):
    sim = night(name)
    assert [entry.status for entry in sim.entries("phase.status_changed")] == logged
    assert [phase.status for phase in sim.job(name).phases] == [status]

    # Earlier rules wrote every change of a phase.
    with monkeypatch.context() as earlier_rules:
        for module in rules, folds:
            earlier_rules.setattr(module, "has_one_task", lambda spec: False)
        earlier = night(name)
    assert earlier.entries("phase.status_changed")
    assert outcome_of(earlier.job(name)) == outcome_of(sim.job(name))
    state = State()
    evolve(state, earlier.log)
    assert list(state.retired.values()) == earlier.jobs(name)
