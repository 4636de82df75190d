"""What is run, and what the operator is told, when the engine comes back after nights away."""

from datetime import timedelta

import pytest

from latchlog.engine.model.durations import parse_duration
from latchlog.engine.model.entries import UNSTAMPED, TaskEnded
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.rules.input_order import start_up
from latchlog.projections.views import alert_view
from tests.rules.harness import goes

TOLD = 'targets: {ops: "json://127.0.0.1:1"}\nalerts: [ops]\n'


def told(sim):
    return [entry.text for entry in sim.entries("notification.requested")]


def shown(sim):
    return [alert_view(sim.state, alert).text for alert in sim.state.alerts.values()]


def days(sim):
    return [job.date.day for job in sorted(sim.jobs("J"), key=lambda job: job.started_at)]


def test_the_dates_of_an_outage_are_told_at_once_with_one_backfill_for_them_all(given):
    sim = given(TOLD + 'jobs: {J: {run: x}}\nschedules: {S: {cron: "0 20 * * *", submit: J}}')
    sim.stop_for("4d")
    text = (
        "the schedule S missed 3 dates from 2027-03-02 to 2027-03-04 while the engine was down or paused; "
        "latchlog backfill S --from 2027-03-02 --to 2027-03-04 makes them up"
    )
    assert told(sim) == shown(sim) == [text]
    sim.wait("1h")
    assert told(sim) == [text]
    sim.stop_for("3d")
    assert len(told(sim)) == 2
    assert told(sim)[1].count("backfill") == told(sim)[1].count("--from 2027-03-06 --to 2027-03-07") == 1
    assert shown(sim) == [f"{text} (and 1 more)"]


@pytest.mark.parametrize("overlap", ["wait", "skip", "allow"])
@pytest.mark.parametrize("cron", ["0 20 * * *", "0 20-23 * * *"])
@pytest.mark.parametrize(
    ("job", "workflow", "makes"),
    [("true", "false", "submit: J"), ("true", "false", "build: W"), ("false", "true", "build: W")],
)
def test_work_that_goes_in_order_is_caught_up_once_for_each_date(given, job, workflow, makes, cron, overlap):
    sim = given(f"""
    jobs: {{J: {{run: x, in_order: {job}}}}}
    workflows: {{W: {{jobs: [J], in_order: {workflow}}}}}
    schedules: {{S: {{cron: "{cron}", overlap: {overlap}, {makes}}}}}""")
    sim.stop_for("3d")
    sim.wait("1h")
    assert (days(sim), sim.alerts()) == ([1, 2, 3], [])


ORDERED = 'jobs: {J: {run: x, in_order: true}}\nschedules: {S: {cron: "0 20 * * *", submit: J}}'


@pytest.mark.parametrize("cron", ["0 20 * * *", "0 20-23 * * *"])
@pytest.mark.parametrize(("in_order", "ran"), [("true", [1, 2, 3]), ("false", [3])])
@pytest.mark.parametrize("is_put_back", [False, True])
def test_a_release_passes_over_no_date_of_work_that_goes_in_order(given, cron, in_order, ran, is_put_back):
    job = f"jobs: {{J: {{run: x, in_order: {in_order}}}}}\n"
    definitions = job + f'schedules: {{S: {{cron: "{cron}", submit: J}}}}'
    sim = given(definitions)
    sim.send("schedule.hold", schedule="S")
    if is_put_back:
        sim.define(job)
    sim.wait("3d")
    if is_put_back:
        sim.define(definitions)
    sim.send("schedule.release", schedule="S")
    sim.wait("1h")
    assert (days(sim), sim.alerts()) == (ran, [])


HELD, AWAY = "it was held", "the engine was down or paused"


@pytest.mark.parametrize(
    ("story", "cause"),
    [
        ("hold 4d release", HELD),
        ("hold-for-4d 4d", HELD),
        ("hold remove 4d put-back release", HELD),
        ("hold 4d pause release resume", HELD),
        ("hold-for-2d down-4d", f"{HELD}, or {AWAY}"),
        ("pause 4d hold release resume", f"{HELD}, or {AWAY}"),
        ("hold 1h release down-4d", AWAY),
        ("jump-4d", "the clock jumped ahead"),
        ("pause jump-1h 4d resume", AWAY),
        ("pause 3d jump-1d resume", AWAY),
    ],
)
def test_the_alert_on_dates_past_their_latest_start_gives_their_true_cause(given, story, cause):
    definitions = ORDERED.replace("run: x", "run: x, latest_start_after: 20h")
    sim = given(definitions)
    for step in story.split():
        if step.startswith("hold-for"):
            sim.send("schedule.hold", schedule="S", until=sim.now + timedelta(days=int(step[-2])))
        elif step in ("hold", "release"):
            sim.send(f"schedule.{step}", schedule="S")
        elif step in ("pause", "resume"):
            sim.send(f"engine.{step}")
        elif step in ("remove", "put-back"):
            sim.define(definitions if step == "put-back" else definitions.splitlines()[0])
        elif step.startswith("jump"):
            sim.jump(parse_duration(step[-2:]))
        elif step.startswith("down"):
            sim.stop_for(step[-2:])
        else:
            sim.wait(step)
    assert f" to 2027-03-03 while {cause}; " in sim.alert_text("dates_missed")
    sim.acknowledge_all(), sim.stop_for("4d")
    assert f" while {AWAY}; " in sim.alert_text("dates_missed")


def test_work_that_goes_in_order_is_caught_up_after_a_pause(given):
    sim = given(ORDERED)
    sim.send("engine.pause")
    sim.wait("3d")
    sim.send("engine.resume")
    sim.wait("1h")
    assert days(sim) == [1, 2, 3]


def test_months_of_dates_are_left_to_a_backfill(given):
    sim = given(ORDERED)
    sim.stop_for("200d")
    assert (days(sim), sim.alerts()) == ([1], ["dates_missed"])


FEED = r"""events:
  Feed: {keyed: date, expected: {by: "22:00"}, files: [{directory: /inbox, key: '\d+'}]}"""


@pytest.mark.parametrize("found", [[1, 2], [1], []])
def test_a_file_that_came_in_the_outage_is_not_told_of_as_overdue(given, found):
    sim = given(TOLD + FEED)
    sim.stop_for("2d")
    sim.wait("3s")
    for day in found:
        sim.raises("Feed", key=f"2027-03-0{day}")
    sim.wait("1m")
    lacking = [
        f"Feed was expected by 22:00 (UTC) for 2027-03-0{day}, and has not come" for day in (1, 2) if day not in found
    ]
    assert [line for text in told(sim) for line in text.splitlines()] == lacking


def test_a_task_that_died_in_a_reboot_is_not_taken_to_have_overrun(given):
    sim = given("jobs: {J: {run: x, max_run_time: 1h, timeout: 2h}}", outcomes={"J": goes(takes="9h")})
    id = sim.submit("J")
    sim.now += timedelta(hours=3)
    lost = TaskEnded(*UNSTAMPED, id, 1, "main", "main", sim.now, lost=True)
    decision = Decision(sim.state, sim.records)
    for report in start_up(sim.state, sim.now, None, "simulated", "simulation", [lost]):
        decide_report(decision, report, sim.now)
    sim.log += decision.entries
    sim.records.update(sim.state.retired)
    sim.state.retired.clear()
    assert (sim.entries("job.overran"), sim.entries("job.timed_out")) == ([], [])
    assert sim.alerts() == ["outcome_unknown"]
