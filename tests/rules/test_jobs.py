import pytest

from latchlog.engine.model.entries import UNSTAMPED, LogRestored, TaskEnded
from tests.rules.harness import at, errors_in, goes


def job(settings, more=""):
    return f"events: {{A: {{}}, B: {{}}}}\n{more}\njobs: {{J: {{run: x, {settings}}}}}"


@pytest.mark.parametrize(
    ("exit", "description", "expected"),
    [(4, None, ("FinishedOk", "completed", "4")), (0, None, ("Failed", "bad_exit", "0")),
     (1, "no rows", ("Failed", "bad_exit", "no rows"))],
)  # fmt: skip
def test_the_exit_code_decides_and_is_the_description_unless_one_was_written(given, exit, description, expected):
    sim = given(job("ok_exit_codes: [4]"), outcomes={"J": goes(exit, description=description)})
    sim.submit("J"), sim.wait("1m")
    ended = sim.entries("job.status_changed")[-1]
    assert (ended.status, ended.reason, ended.description, ended.exit_code) == (*expected, exit)


def test_a_job_with_no_work_finishes_when_started(given):
    sim = given("jobs: {J: {}}")
    sim.submit("J")
    assert (sim.statuses(), sim.job("J").description) == ("FinishedOk", "")


def test_a_mark_says_who_made_it_and_why(given):
    sim = given(job("wait: [A]"))
    sim.act("mark_ok", sim.submit("J"), comment="done by hand")
    entry = sim.entries("job.status_changed")[-1]
    assert (entry.reason, entry.actor, entry.comment) == ("marked", "operator", "done by hand")


def test_tokens_in_arguments_resolve_per_element_or_fail_initialization(given):
    sim = given("jobs: {J: {run: [echo, '[[X]]', '[[P]]'], parameters: {X: a b}}}")
    first = sim.submit("J")
    assert (sim.job("J").reason, sim.job("J").description) == ("initialization", "could not resolve [[P]]")
    sim.send("property.set", name="P", value="$(x); [[X]]"), sim.act("restart", first)
    assert sim.entries("task.requested")[0].arguments == ("echo", "a b", "$(x); [[X]]")
    assert "token" in errors_in("jobs: {J: {run: 'echo [[$DATE]]'}}")


def test_start_passes_every_gate_and_takes_what_is_there(given):
    sim = given(job("wait: [{event: A, clears: true}, B]"))
    a = sim.raises("A")
    sim.send("queue.hold", queue="default"), sim.act("start", sim.submit("J", hold=True, at=at("2027-04-01")))
    assert (sim.statuses(), sim.taken("J"), sim.queue("A")) == ("Running", [[a]], (None, []))


def test_waive_excuses_one_wait(given):
    sim = given(job("wait: [A, B]"))
    sim.submit("J")
    assert "lacks A, B" in sim.refusal("job.waive", job="J")
    sim.act("waive", "J", event="B")
    assert sim.statuses() == "EventWait"
    sim.act("waive", "J")
    assert sim.statuses() == "Running"


def test_a_name_means_the_one_job_the_action_applies_to(given):
    sim = given(job(""))
    first = sim.submit("J")
    sim.submit("J", hold=True), sim.act("kill", "J"), sim.act("cancel", sim.job("J").id)
    assert sim.statuses() == "Failed Cancelled"
    assert str(first) in sim.refusal("job.restart", job="J")
    assert "no job 1" in sim.refusal("job.restart", job=1)


def test_abandon_frees_the_slot_and_ignores_a_late_outcome(given):
    sim = given(job("queue: q", "queues: {q: {limit: 1}}"))
    first, _ = sim.submit("J"), sim.submit("J")
    sim.act("abandon", first), sim.wait("5m")
    assert (sim.statuses(), sim.alerts()) == ("Unknown FinishedOk", ["outcome_unknown"])
    sim.act("mark_ok", first)
    assert sim.alerts() == []


def test_retries_wait_and_the_job_fails_only_after_the_last(given):
    sim = given(job("retries: {count: 2, delay: 10m}"), outcomes={"J": goes(1)})
    sim.submit("J"), sim.wait("1h")
    assert [entry.time.minute for entry in sim.entries("task.requested")] == [0, 11, 22]
    assert [entry.status for entry in sim.entries("job.status_changed")].count("Failed") == 1
    assert (sim.statuses(), sim.job("J").attempt) == ("Failed", 3)


def test_a_killed_job_is_not_retried_and_fails_only_once_its_tasks_are_gone(given):
    sim = given(job("retries: {count: 2}"))
    id = sim.submit("J")
    sim.world.stop = lambda task_id: None
    sim.act("kill", id)
    assert sim.statuses() == "Running"
    sim.wait("1m")
    assert (sim.statuses(), sim.job("J").reason, sim.job("J").attempt) == ("Failed", "killed", 1)


def test_a_late_job_goes_on_waiting_until_its_latest_start(given):
    sim = given(job("wait: [{event: A, clears: true}], late_to_start_after: 10m, latest_start_after: 1h"))
    _, second = sim.submit("J"), sim.submit("J")
    sim.wait("10m"), sim.raises("A")
    assert sim.statuses() == "Running LateToStart"
    sim.wait("50m")
    untouched = sim.raises("A")
    assert (sim.statuses(), sim.queue("A")[0]) == ("FinishedOk MissedLatestStartTime", untouched)
    assert "EventWait" in sim.alert_text()
    sim.act("start", second)
    assert (sim.statuses(), sim.queue("A")[0], sim.alerts()) == ("FinishedOk Running", None, [])


@pytest.mark.parametrize("delay", ["down", "paused", "held"])
def test_a_job_made_after_its_latest_start_neither_starts_nor_takes_events(given, delay):
    schedule = "schedules: {S: {cron: '0 10 * * *', submit: J}}"
    sim = given(job("wait: [{event: A, clears: true}], latest_start_after: 1h", schedule))
    sim.raises("A")
    if delay == "down":
        sim.stop_for("3h")
    elif delay == "paused":
        sim.send("engine.pause"), sim.wait("3h"), sim.send("engine.resume")
    else:
        sim.send("schedule.hold", schedule="S"), sim.wait("3h"), sim.send("schedule.release", schedule="S")
    assert (sim.statuses(), sim.taken("J")) == ("MissedLatestStartTime", [[]])


def test_a_queue_woken_late_does_not_start_a_job_past_its_latest_start(given):
    queue = "windows: {Ten: {open: [{from: '10:00', until: '20:00'}]}}\nqueues: {q: {window: Ten}}"
    sim = given(job("queue: q, latest_start_after: 2h", queue))
    sim.submit("J")
    sim.now = at("2027-03-01T12:00")
    sim.wait("0s")
    assert sim.statuses() == "MissedLatestStartTime"


def test_a_restart_keeps_the_deadlines_still_ahead(given):
    sim = given(job("wait: [A], late_to_start_after: 10m, latest_start_after: 1h"))
    id = sim.submit("J")
    sim.act("cancel", id), sim.wait("20m"), sim.act("restart", id), sim.wait("39m")
    assert sim.statuses() == "EventWait"
    sim.wait("1m")
    assert sim.statuses() == "MissedLatestStartTime"


@pytest.mark.parametrize("planned_end", ["1h", "'10:00'"])
def test_late_to_finish_counts_from_the_planned_end(given, planned_end):
    sim = given(job(f"planned_end: {planned_end}, late_to_finish_after: 15m"), outcomes={"J": goes(takes="2h")})
    sim.submit("J"), sim.wait("74m")
    assert sim.statuses() == "Running"
    sim.wait("1m")
    assert sim.statuses() == "LateToFinish"


@pytest.mark.parametrize("half", ["planned_end: 1h", "late_to_finish_after: 1h"])
def test_a_planned_end_and_its_threshold_go_together(half):
    assert "planned_end" in errors_in(job(half))


def test_an_overrun_labels_the_job_once_an_attempt_and_does_not_stop_it(given):
    trigger = "triggers: [{status: exceededMaxRuntime, command: '$CONSOLE:DISPLAY,[[$JOB STATUS]]'}]"
    sim = given(job(f"max_run_time: 10m, {trigger}"), outcomes={"J": goes(takes="1h")})
    id = sim.submit("J")
    sim.wait("9m")
    assert sim.messages() == []
    sim.wait("2h")
    assert (sim.statuses(), sim.job("J").overran, sim.messages()) == ("FinishedOk", True, ["JOB_RUNNING"])
    sim.act("restart", id), sim.wait("2h")
    assert len(sim.messages()) == 2


@pytest.mark.parametrize(
    ("takes", "status", "overruns"), [("5m", "FinishedOk", 0), ("20m", "FinishedOk", 1), ("2h", "Failed", 1)]
)
def test_what_happened_while_the_engine_was_down_is_judged_by_when_it_happened(given, takes, status, overruns):
    trigger = "triggers: [{status: exceededMaxRuntime, command: '$JOB:KILL,,,J'}]"
    sim = given(job(f"max_run_time: 10m, {trigger}"), outcomes={"J": goes(takes=takes)})
    sim.submit("J"), sim.stop_for("1h"), sim.stop_for("1h")
    assert (sim.statuses(), len(sim.entries("job.overran")), len(sim.world.launched)) == (status, overruns, 1)


def test_an_outcome_that_arrives_twice_counts_once(given):
    sim = given(job("raise: [A]"))
    id = sim.submit("J")
    sim.report(TaskEnded(*UNSTAMPED, id, 1, "main", "main", sim.now, 0)), sim.wait("5m")
    assert (len(sim.entries("task.ended")), sim.queue("A")[1]) == (1, [])


def test_after_a_restore_what_was_running_is_unknown_and_the_engine_paused(given):
    sim = given(job("retries: {count: 1}"))
    sim.submit("J"), sim.report(LogRestored(*UNSTAMPED, "second")), sim.stop_for("1h")
    assert (sim.statuses(), sim.state.paused) == ("Unknown", True)
    sim.send("engine.resume")
    assert sim.alerts() == ["outcome_unknown"]


@pytest.mark.parametrize("minutes", [0, 1], ids=["blocked on a child", "wanting its slot again"])
def test_after_a_restore_a_job_that_was_between_tasks_launches_nothing_more(given, minutes):
    sim = given("""
        queues: {single: {limit: 1}}
        jobs:
          Child: {run: x}
          Other: {run: x, queue: single}
          Parent:
            queue: single
            phases:
              - {name: prepare, before: [{run_job: Child, blocking: true}]}
              - {name: pay, execute: regardless, tasks: {pay: {run: x}}}
    """)
    sim.outcomes["Other"] = goes(takes="1h")
    sim.submit("Parent"), sim.submit("Other"), sim.wait(f"{minutes}m")
    launched = list(sim.world.launched)
    sim.report(LogRestored(*UNSTAMPED, "second")), sim.stop_for("1h"), sim.send("engine.resume")
    assert (sim.statuses("Parent"), sim.world.launched) == ("Unknown", launched)


def test_an_alert_goes_to_the_targets_and_stays_open_until_acknowledged(given):
    sim = given(job("", "targets: {ops: 'json://localhost/'}\nalerts: [ops]"))
    sim.act("abandon", sim.submit("J")), sim.stop_for("1d")
    assert [(each.target, each.text) for each in sim.entries("notification.requested")] == [("ops", sim.alert_text())]
    (id,) = sim.state.alerts
    sim.acknowledge_all()
    assert "no open alert" in sim.refusal("alert.acknowledge", id=id)
