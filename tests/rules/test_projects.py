import random

import msgspec
import pytest

from latchlog.engine.audit.what_if import WhatIf
from latchlog.engine.model.definitions import Definitions, JobDefinition
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied
from latchlog.engine.model.errors import InvalidDefinitions
from latchlog.engine.simulation.simulator import Records
from latchlog.projections.evolve import evolve
from latchlog.projections.projects import definitions_of, project_names
from latchlog.projections.state import State
from tests.rules.harness import loaded, unchecked

SHARED = "timezone: Europe/London\nevents: {Feed: {}}\nqueues: {db: {}}\njobs: {Base: {}}"
RISK = "jobs: {Var: {run: x, queue: db, wait: [{event: Feed, auto_submit: always}]}}"


def apply(sim, project, definitions):
    definitions = unchecked(definitions) if isinstance(definitions, str) else definitions
    sim.report(DefinitionsApplied(*UNSTAMPED, definitions, project=project))


def test_an_apply_replaces_only_its_own_project(given):
    sim = given(SHARED)
    apply(sim, "risk", RISK), apply(sim, "hr", "jobs: {Pay: {}}")
    sim.define(SHARED.replace("Base", "Other"))
    assert list(sim.state.definitions.jobs) == ["Other", "Pay", "Var"]
    assert sim.state.definitions.timezone == "Europe/London"
    sim.raises("Feed"), sim.wait("2m")
    assert sim.statuses("Var") == "FinishedOk"
    apply(sim, "hr", "{}")
    assert project_names(sim.state) == ["default", "risk"] and "Pay" not in sim.state.definitions.jobs


@pytest.mark.parametrize(
    ("project", "yaml", "words"),
    [
        ("hr", "jobs: {Var: {}}", "jobs.Var is already defined by the project 'risk'"),
        ("hr", "jobs: {Base: {}}", "by the project 'default'"),
        ("default", SHARED.replace("Base", "Var"), "by the project 'risk'"),
        ("hr", "day_starts: 6am", "day_starts holds for every project"),
        ("hr", "queues: {default: {limit: 1}}", "queues.default holds for every project"),
    ],
)
def test_what_another_project_owns_is_refused(given, project, yaml, words):
    sim = given(SHARED)
    apply(sim, "risk", RISK)
    position = sim.state.position
    with pytest.raises(InvalidDefinitions, match=words):
        apply(sim, project, yaml)
    assert sim.state.position == position


def test_the_log_holds_only_what_changed(given):
    sim = given("jobs: {A: {}, B: {}, C: {}, D: {}}")
    sim.define("jobs: {A: {}, New: {}, B: {priority: 1}, D: {}}")
    first, second = sim.entries("definitions.applied")
    assert not first.partial and second.partial
    assert list(second.definitions.jobs) == ["New", "B"]
    assert (second.removed, second.places) == ({"jobs": ("C",)}, {"jobs": {"New": 1}})


def test_a_new_order_of_tasks_is_a_change(given):
    job = "jobs: {J: {phases: [{name: p, tasks: {%s: {run: x}, %s: {run: x}}}]}}"
    sim = given(job % ("a", "b"))
    sim.define(job % ("b", "a"))
    assert list(sim.state.definitions.jobs["J"].phases[0].tasks) == ["b", "a"]


def test_any_series_of_applies_folds_to_what_each_project_last_gave_in_its_order(given):
    rng = random.Random(19)
    sim = given("{}")
    last = {}
    for _ in range(200):
        project = rng.choice(["default", "a", "b"])
        names = rng.sample(range(8), rng.randrange(8))
        jobs = {f"{project}{name}": JobDefinition(priority=rng.randrange(2)) for name in names}
        last[project] = Definitions(jobs=jobs)
        apply(sim, project, last[project])
        for each, definitions in last.items():
            assert msgspec.json.encode(definitions_of(sim.state, each)) == msgspec.json.encode(definitions)


def test_whole_sets_in_an_old_log_fold_into_the_default_project():
    state = State()
    for position, yaml in enumerate([SHARED, "jobs: {Only: {}}"], 1):
        evolve(state, [DefinitionsApplied(position, *UNSTAMPED[1:], loaded(yaml))])
    assert state.definitions == definitions_of(state, "default") == loaded("jobs: {Only: {}}")


@pytest.mark.parametrize(("yaml", "differs"), [(RISK, False), (RISK.replace("always", "never"), True)])
def test_a_what_if_on_one_project_keeps_the_others(given, yaml, differs):
    sim = given(SHARED)
    apply(sim, "risk", RISK)
    sim.submit("Base"), sim.raises("Feed"), sim.wait("2m")
    what_if = WhatIf(Records(), 20, unchecked(yaml), project="risk")
    what_if.feed(sim.log)
    assert what_if.decisions and bool(what_if.differing) is differs
