"""Work grows in step with size. It is counted in function calls, which a loaded machine doesn't change."""

import cProfile
import json
import sys

import pytest

from tests.rules.harness import Bench, goes


def on_failure_of(job):
    return {"job": job, "outcome": "failed"}


def workflow(after, failing=()):
    definitions = {"jobs": {job: {"run": "x"} for job in after}}
    definitions["workflows"] = {"W": {"jobs": {job: {"after": edges} for job, edges in after.items()}}}
    sim = Bench(json.dumps(definitions), outcomes=dict.fromkeys(failing, goes(1)))
    return sim, sim.build


def chain(names):
    return {name: names[index - 1 : index] for index, name in enumerate(names)}


def handlers(names):
    return {f"h{name}": [on_failure_of(name)] for name in names}


def waiting(size, clears):
    waits = [{"event": event, "clears": clears} for event in "AB"]
    sim = Bench(json.dumps({"events": {"A": {}, "B": {}}, "jobs": {"J": {"wait": waits}}}))
    rounds = size if clears else 1
    return sim, lambda: [*(sim.submit("J") for _ in range(size)), *map(sim.raises, "AB" * rounds)]


def keyed(size, owner):
    wait = "wait: [{event: K, clears: true, auto_submit: only_one}]"
    jobs = f"jobs: {{J: {{run: x, {wait}}}}}"
    workflows = f"jobs: {{J: {{run: x}}}}\nworkflows: {{W: {{jobs: [J], {wait}}}}}"
    sim = Bench("events: {K: {keyed: true}}\n" + (jobs if owner == "job" else workflows))
    return sim, lambda: [sim.raises("K", key=str(number // 2)) for number in range(size)]


def postponed(size):
    events = "events: {Go: {on_clear: [{type: workflow.build, workflow: W}]}}"
    sim = Bench("jobs: {J: {run: x}}\nworkflows: {W: {jobs: [J]}}\n" + events)
    return sim, lambda: [(sim.raises("Go"), sim.clears("Go")) for _ in range(size)]


def in_line(size, capacity):
    sim = Bench("resources: {Db: 2}\njobs: {J: {run: x, uses: {Db: 1}}}")

    def begin():
        sim.send("resource.set_capacity", resource="Db", capacity=capacity)
        for _ in range(size):
            sim.submit("J")
        sim.send("resource.set_capacity", resource="Db", capacity=2)

    return sim, begin


def runs_in_line(size, settings=""):
    workflows = f"workflows: {{W: {{jobs: [J], {settings}}}}}"
    sim = Bench("jobs: {J: {run: x}}\nschedules: {S: {cron: '0 12 * * *', build: W}}\n" + workflows)

    def begin():
        sim.send("queue.hold", queue="default"), sim.wait(f"{size}d")
        sim.send("schedule.suspend", schedule="S"), sim.send("queue.release", queue="default")

    return sim, begin


def failures_mended(names):
    sim, build = workflow({name: [] for name in names} | {"z": names}, names)

    def begin():
        build(), sim.wait("1d")
        for id in sorted(sim.state.jobs)[:-1]:
            sim.act("mark_ok", id)

    return sim, begin


SHAPES = {
    "runs in a schedule's line": lambda names: runs_in_line(len(names)),
    "runs in line, in date order": lambda names: runs_in_line(len(names), "in_order: true"),
    "in line for a resource": lambda names: in_line(len(names), capacity=2),
    "in line for one with no capacity": lambda names: in_line(len(names), capacity=0),
    "chain": lambda names: workflow(chain(names)),
    "fan-in": lambda names: workflow({name: [] for name in names} | {"z": names}),
    "fan-in of failures, mended one by one": failures_mended,
    "fan-out, handled": lambda names: workflow({"a": []} | {name: ["a"] for name in names} | handlers(["a"]), ["a"]),
    "many handlers": lambda names: workflow({"a": []} | {name: [on_failure_of("a")] for name in names}, ["a"]),
    "chain with handlers": lambda names: workflow(chain(names) | handlers(names), names[:1]),
    "one handler of all": lambda names: workflow(
        {name: [] for name in names} | {"z": [*map(on_failure_of, reversed(names))]}
    ),
    "waiting together": lambda names: waiting(len(names), clears=False),
    "waiting in turn": lambda names: waiting(len(names), clears=True),
    "keys of a job": lambda names: keyed(len(names), "job"),
    "keys of a workflow": lambda names: keyed(len(names), "workflow"),
    "builds put off": lambda names: postponed(len(names)),
}


def calls_for(shape, size):
    sim, begin = SHAPES[shape]([f"j{number}" for number in range(size)])
    with cProfile.Profile() as profile:
        begin(), sim.wait("30d")
    assert len(sim.records) >= size and not sim.state.jobs
    return sum(stat.callcount for stat in profile.getstats())


@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_size_is_about_four_times_the_work(shape):
    assert calls_for(shape, 400) < 5 * calls_for(shape, 100)


def calls_for_a_failing_night(size):
    """After that many failed nights, with as many workflows."""
    workflows = {f"W{number}": {"jobs": ["B"]} for number in range(size)}
    workflows["W0"] = {"jobs": {"A": {}, "B": {"after": "A"}}}
    schedules = {"S": {"cron": "0 12 * * *", "build": "W0"}}
    definitions = {"jobs": {"A": {"run": "x"}, "B": {}}, "workflows": workflows, "schedules": schedules}
    sim = Bench(json.dumps(definitions), outcomes={"A": goes(1)})
    sim.wait(f"{size}d")
    with cProfile.Profile() as profile:
        sim.wait("1d")
    assert len(sim.state.runs) == len(sim.alerts()) == size + 1
    return sum(stat.callcount for stat in profile.getstats())


def test_a_night_looks_neither_at_idle_runs_nor_at_other_workflows():
    assert calls_for_a_failing_night(100) < 1.5 * calls_for_a_failing_night(10)


def lines_to_withdraw_the_last_of(keys):
    """It counts lines run, since a scan need call nothing."""
    sim = Bench("events: {K: {keyed: true}}")
    ids = [sim.raises("K", key=str(number // 2)) for number in range(2 * keys)]
    lines = []

    def trace(frame, event, argument):
        lines.append(frame.f_lineno)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        sim.send("event.withdraw", id=ids[-1])
    finally:
        sys.settrace(before)
    assert [entry.id for entry in sim.entries("event.withdrawn")] == ids[-1:]
    return len(lines)


def test_a_withdraw_by_id_does_not_look_at_other_keys():
    assert lines_to_withdraw_the_last_of(1_000) < 2 * lines_to_withdraw_the_last_of(10)
