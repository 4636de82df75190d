"""What the command line makes of the engine's times, jobs and tasks."""

import re
from datetime import timedelta

import pytest

from latchlog.adapters.cli import log
from latchlog.adapters.cli.render import job_detail, print_job, task_rows
from latchlog.adapters.cli.tables import with_local_times
from latchlog.engine.explain.sentences import sentence
from latchlog.engine.model.commands import RestartJob
from latchlog.engine.model.entries import UNSTAMPED, CascadeDeferred, CommandAccepted, TaskEnded
from latchlog.engine.model.steps import Advance
from latchlog.engine.model.stored import store_step
from latchlog.projections.views import job_view
from tests.rules.harness import Bench, goes

TOKYO = {"TZ": "JST-9"}


def test_an_answer_has_all_its_times_in_the_local_zone(live):
    id = live.json("submit", "Echo", "--at", "2040-03-01T20:00Z")["id"]
    live("job", "hold", live.json("submit", "Blocked")["id"], "--until", "2040-03-01T20:00Z")
    for args in ["why", id], ["why", "Blocked"], ["status"], ["jobs"]:
        answer = live(*args, env=TOKYO)
        assert "2040-03-02 05:00:00" in answer, args
        assert not re.search("UTC|2040-03-01 20", answer), args
    assert "2040-03-01 20:00:00 UTC" in live("why", id, "--json", env=TOKYO)


@pytest.mark.parametrize("text", [r'saying "a \" at 2027-03-01 09:00:00 UTC"', "key 2027-13-01 09:00:00 UTC"])
def test_a_users_own_text_is_not_taken_for_a_time(text):
    assert with_local_times(text) == text


def test_an_alert_names_the_zone_of_a_time_of_day():
    sim = Bench(
        """
        timezone: Asia/Tokyo
        events: {Feed: {expected: {by: "19:00"}}}
        jobs: {J: {run: x, due: "20:00"}}""",
        outcomes={"J": goes(takes="70m")},
    )
    sim.submit("J")
    sim.wait("90m")
    sim.submit("J")
    overdue, at_risk = sim.alert_text("event_overdue"), sim.alert_text("at_risk")
    assert "expected by 19:00 (Asia/Tokyo)" in overdue
    assert re.search(r"due at Mon 20:00, .* before Mon 20:\d\d \(Asia/Tokyo\)", at_risk)


@pytest.mark.parametrize(
    ("ending", "status", "took"), [({"lost": True}, "Unknown", None), ({"exit_code": 1}, "Failed", "3h")]
)
def test_only_a_task_that_was_seen_to_end_has_a_duration(ending, status, took):
    sim = Bench("jobs: {J: {run: x}}", outcomes={"J": goes(takes="9h")})
    id = sim.submit("J")
    sim.advance(timedelta(hours=3))
    sim.report(TaskEnded(*UNSTAMPED, id, 1, "main", "main", sim.now, **ending))
    (row,) = task_rows(job_view(sim.job("J")), sim.now)
    assert row[2:4] == (status, took)


@pytest.mark.parametrize("job", ["{run: x}", "{run: x, wait: [Other]}"])
def test_the_first_job_of_a_waiting_run_says_what_it_waits_for(job):
    sim = Bench(f"events: {{Go: {{}}, Other: {{}}}}\njobs: {{J: {job}}}\nworkflows: {{W: {{wait: [Go], jobs: [J]}}}}")
    sim.build()
    assert job_detail(job_view(sim.job("J"))) == "waits for its run, or an earlier date"


def test_a_jobs_many_predecessors_take_a_line_for_each_outcome(capsys):
    parts = [f"P{number}" for number in range(9)]
    after = [*parts[1:], {"job": parts[0], "outcome": "any"}]
    members = {**{name: {"job": "Part"} for name in parts}, "Last": {"after": after}}
    sim = Bench(f"jobs: {{Part: {{}}, Last: {{}}}}\nworkflows: {{W: {{jobs: {members}}}}}")
    sim.build()
    print_job(job_view(sim.job("Last")))
    many, one = re.findall(r"After +(.*)", capsys.readouterr().out)
    assert re.fullmatch(r"jobs (\d+, ){4}\d+ and 3 more \(ok\)", many) and re.fullmatch(r"job \d+ \(any\)", one)


def test_the_steps_that_a_rerun_puts_off_are_counted_and_not_listed():
    step = store_step(Advance(1, 2))
    entry = CascadeDeferred(*UNSTAMPED, steps=(step,), ahead=(step,) * 1_000)
    assert sentence(entry).startswith("1,001 steps were put off")
    assert log._row(entry)[-1] == ""


def test_a_restart_is_told_as_it_was_sent():
    entry = CommandAccepted(*UNSTAMPED, RestartJob(3, request_id="r-1", token_scope=("Bank.*",)))
    assert sentence(entry).endswith("sent job.restart (job 3)")
