import json
from itertools import product

import pytest

from tests.rules.harness import goes, phases_of

MODES = ("on_success", "regardless", "on_failure")


def phased(*phases, job="", more=""):
    listed = ", ".join(f"{{name: p{number}, {phase}}}" for number, phase in enumerate(phases, 1))
    return f"""
queues: {{q: {{limit: 1}}}}
jobs:
  J: {{queue: q, phases: [{listed}], {job}}}
  Child: {{run: x, queue: q}}
{more}"""


def tasks(*names):
    return f"tasks: {{{', '.join(name if ':' in name else f'{name}: {{run: x}}' for name in names)}}}"


def launched(sim):
    return " ".join(entry.task for entry in sim.entries("task.requested"))


SERVICE = "s: {run: x, service: true}"
BLOCKING = "[{run_job: Child, blocking: true}]"


def expected_of(plan):
    """An error stands if some phase failed and no phase that clears errors has run after it."""
    ran = []

    def error_stands():
        return any(failed and not any(clears for _, clears in ran[i + 1 :]) for i, (failed, _) in enumerate(ran))

    statuses = []
    for mode, clears, fails in plan:
        runs = {"regardless": True, "on_success": not error_stands(), "on_failure": bool(ran) and ran[-1][0]}[mode]
        ran += [(fails, clears)] * runs
        statuses.append("Skipped" if not runs else "Failed" if fails else "FinishedOk")
    return " ".join(statuses), "Failed" if error_stands() else "FinishedOk"


def test_every_combination_of_mode_clear_error_and_outcome_over_three_phases(given):
    plans = list(product(product(MODES, (False, True), (False, True)), repeat=3))
    # Phases that can never run are refused at apply, so a switched-off phase that could fail stands in front.
    lead = {"name": "off", "enabled": False, "tasks": {"off": {"run": "x"}}}
    jobs, outcomes = {}, {}
    for number, plan in enumerate(plans):
        jobs[f"J{number}"] = {"phases": [lead]}
        for name, (mode, clears, fails) in zip("abc", plan, strict=True):
            phase = {"name": name, "execute": mode, "clear_error": clears, "tasks": {name: {"run": "x"}}}
            jobs[f"J{number}"]["phases"].append(phase)
            outcomes[f"J{number}/{name}"] = goes(int(fails))
    sim = given(json.dumps({"jobs": jobs}), outcomes=outcomes)
    for name in jobs:
        sim.submit(name)
    sim.wait("1d")
    found = [(phases_of(job).removeprefix("Skipped "), job.status) for job in sim.jobs()]
    assert len(found) == 1728 and found == [expected_of(plan) for plan in plans]


def test_tasks_run_in_parallel_and_a_failure_does_not_stop_its_siblings(given):
    outcomes = {"J/a": goes(0, "9m"), "J/b": goes(2, "5m"), "J/c": goes(3, "1m")}
    sim = given(phased(tasks("a", "b", "c"), f"execute: regardless, {tasks('d')}"), outcomes=outcomes)
    sim.submit("J"), sim.wait("8m")
    assert launched(sim) == "a b c"
    sim.stop_for("90s"), sim.wait("1m")
    assert (phases_of(sim.job("J")), sim.statuses(), sim.job("J").description) == ("Failed FinishedOk", "Failed", "3")


@pytest.mark.parametrize(
    ("last", "outcomes", "expected"),
    [
        (tasks("c"), {"J/c": goes(4, description="the cause")}, ("bad_exit", 4, "the cause")),
        (f"before: {BLOCKING}", {"Child": goes(1)}, ("step_failed", None, "Child")),
    ],
)
def test_a_cleared_error_is_not_why_a_job_failed(given, last, outcomes, expected):
    sim = given(
        phased(tasks("a"), f"execute: regardless, clear_error: true, {tasks('b')}", last),
        outcomes={"J/a": goes(3, description="cleared")} | outcomes,
    )
    sim.submit("J"), sim.wait("5m")
    job = sim.job("J")
    assert (job.reason, job.exit_code) == expected[:2] and expected[2] in job.description


def test_a_successful_job_has_the_description_of_its_last_task(given):
    sim = given(phased(tasks("a", "b")), outcomes={"J/a": goes(0, "2m", "last"), "J/b": goes(0, "1m", "first")})
    sim.submit("J"), sim.wait("2m")
    assert sim.job("J").description == "last"


def test_a_restart_from_failed_leaves_out_what_succeeded_but_repeats_a_whole_pipe(given):
    pipe = "c: {run: x, input_from: b}"
    sim = given(phased(f"{tasks('a')}, after: {BLOCKING}", tasks("b", pipe, "d")), outcomes={"J/c": goes(1)})
    id = sim.submit("J")
    sim.wait("1h"), sim.outcomes.clear(), sim.act("restart", id, from_failed=True), sim.wait("1h")
    assert (launched(sim), sim.statuses("J")) == ("a main b c d b c", "FinishedOk")
    sim.act("restart", id), sim.wait("1h")
    assert launched(sim).endswith("b c a main b c d")


def test_a_retry_leaves_out_what_its_restart_left_out(given):
    sim = given(phased(tasks("a"), tasks("b"), job="retries: {count: 1}"), outcomes={"J/b": goes(1)})
    id = sim.submit("J")
    sim.wait("1h"), sim.act("restart", id, from_failed=True), sim.wait("1h")
    assert launched(sim) == "a b a b b b"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "a"),
        ({"profile": "swap"}, "b"),
        ({"enable": ("p2",)}, "a b"),
        ({"profile": "swap", "disable": ("p2",)}, ""),
    ],
)
def test_a_profile_or_the_submit_overrides_enabled(given, fields, expected):
    more = "profiles: {swap: {phases: {p1: false, p2: true}}}"
    sim = given(phased(tasks("a"), f"enabled: false, {tasks('b')}", more=more))
    sim.submit("J", **fields), sim.wait("5m")
    assert (launched(sim), sim.statuses()) == (expected, "FinishedOk")
    assert "no phase named" in sim.refusal("job.submit", job="J", enable=("p3",))


def test_after_steps_run_however_the_tasks_ended_but_not_in_a_skipped_phase(given):
    phase = f"{tasks('a')}, after: [{{run_job: Child}}]"
    sim = given(phased(phase, phase), outcomes={"J": goes(1)})
    sim.submit("J"), sim.wait("1m")
    assert sim.statuses() == "Failed Running"


def test_a_blocked_parent_gives_up_its_slot_and_retakes_it_ahead_of_the_queue(given):
    sim = given(phased(f"before: {BLOCKING}, {tasks('a')}"))
    sim.submit("J"), sim.submit("Child")
    assert sim.statuses() == "Running Running Queued"
    sim.stop_for("1m")
    assert (launched(sim), sim.statuses()) == ("main a", "Running FinishedOk Queued")


def test_a_failed_blocking_child_fails_the_phase_before_its_tasks(given):
    sim = given(phased(f"before: {BLOCKING}, {tasks('a')}"), outcomes={"Child": goes(1)})
    sim.submit("J"), sim.wait("1m")
    assert (launched(sim), sim.statuses(), sim.job("J").reason) == ("main", "Failed Failed", "step_failed")


@pytest.mark.parametrize(("queued", "expected"), [(False, "Failed Failed"), (True, "Failed Cancelled")])
def test_killing_a_parent_ends_its_blocking_child(given, queued, expected):
    sim = given(phased(f"before: {BLOCKING}, {tasks('a')}"))
    if queued:
        sim.send("queue.hold", queue="q")
    id = sim.submit("J")
    if queued:
        sim.act("start", id)
    sim.act("kill", id)
    assert sim.statuses() == expected


def service(*arguments, **options):
    return phased(tasks(SERVICE), *arguments, **options)


def test_a_service_holds_up_no_phase_and_keeps_its_job_running_without_a_slot(given):
    stopper = "  Stopper: {phases: [{name: p, before: [{stop: J/s}]}]}"
    sim = given(service(tasks("a"), more=stopper))
    sim.submit("J"), sim.wait("1h"), sim.submit("Child")
    assert sim.statuses() == "Running Running"
    sim.submit("Stopper")
    assert sim.statuses() == "FinishedOk Running FinishedOk"


def test_a_job_stops_its_own_service(given):
    sim = given(service(f"{tasks('a')}, after: [{{stop: s}}]"))
    sim.submit("J"), sim.wait("1m")
    assert (sim.statuses(), sim.job("J").exit_code) == ("FinishedOk", 0)


@pytest.mark.parametrize("failing", ["a", "s"])
def test_a_failed_jobs_services_are_stopped_and_a_failed_service_fails_its_job(given, failing):
    sim = given(service(tasks("a")), outcomes={f"J/{failing}": goes(5, "5m")})
    sim.submit("J"), sim.wait("5m")
    assert (sim.statuses(), sim.job("J").exit_code) == ("Failed", 5)


def test_the_report_holds_each_result_with_warnings_and_errors(given):
    job = "notify: [ops], max_run_time: 90s"
    definitions = phased(tasks("a"), f"execute: on_failure, clear_error: true, {tasks('b')}", job=job)
    sim = given(definitions + "targets: {ops: 'json://localhost/'}", outcomes={"J/a": goes(2, description="no list")})
    id = sim.submit("J")
    sim.wait("2m")
    (sent,) = sim.entries("notification.requested")
    assert sent.subject == f"J ({id}): FinishedOk"
    for part in (
        "Phase p1: Failed",
        "b: FinishedOk",
        "cleared by phase p2",
        "max_run_time",
        "p1/a: Failed, exit code 2, “no list”",
    ):
        assert part in sent.text
    assert "no target named" in sim.refusal("notify", to="json://localhost/")
