"""A definition's history, the reports, and the log's filters, on a home and on an export."""

import csv
import io
import json
from datetime import timedelta

import pytest
from anyio import to_thread
from hypothesis import given, settings
from hypothesis import strategies as st

import latchlog
from latchlog.adapters.protocol.spreadsheets import csv_lines, inert, is_harmless
from latchlog.engine.model import commands as c
from latchlog.engine.model import entries as e
from latchlog.engine.model.errors import LatchlogError, Refused
from latchlog.engine.simulation.simulator import SimulatedOutcome
from tests.audit.logs import asking, export_of
from tests.cli.in_process import run
from tests.rules.harness import Bench, at, goes, loaded

FORMULA = '=HYPERLINK("x")'
NIGHT = """
events: {In: {}, Feed: {expected: {by: "10:00"}}}
jobs:
  Load: {run: "true", retries: {count: 1}}
  Slow: {run: "true", due: "09:30", max_run_time: 10m}
  Pay: {run: "true", approval: {count: 1}, late_to_start_after: 5m}
workflows: {W: {jobs: {Slow: {}}, due: "09:45"}}
"""


def sheet(*arguments):
    return list(csv.DictReader(io.StringIO(run(*arguments, "--csv"))))


def by_hand():
    """A job that was failed, restarted by name and marked by id, and events that were raised and withdrawn."""
    sim = Bench(NIGHT, outcomes={"Load": goes(1)})
    job = sim.submit("Load")
    sim.wait("5m")
    sim.do(c.RestartJob("Load", comment=FORMULA), "bob")
    sim.wait("5m")
    sim.do(c.MarkJobOk(job, comment="loaded by hand"), "carol")
    sim.report(e.CommandRefused(0, sim.now, "dave", None, "not_allowed", "it is FinishedOk", c.KillJob(job)))
    pending = [sim.raises("In", comment="-1") for _ in range(2)][1]
    sim.do(c.WithdrawEvent(id=pending, comment="twice"), "bob")
    sim.report(e.CommandRefused(0, sim.now, "dave", None, "denied", "no", c.ClearEvent("In")))
    sim.clears("In")
    sim.do(c.ApproveJob(sim.submit("Pay"), comment="checked"), "carol")
    return sim, job


async def test_history_tells_who_changed_what(tmp_path):
    sim = Bench("jobs: {Load: {run: old, timeout: 1h}, Other: {}}")
    for actor, comment, yaml in (
        ("ann", None, "jobs: {Load: {run: old, timeout: 1h}}"),
        ("bob", "faster", "{jobs: {Load: {run: new, priority: 2}}, events: {Load: {}}}"),
        ("eve", "retired", "events: {Load: {}}"),
    ):
        sim.report(e.DefinitionsApplied(0, sim.now, actor, None, loaded(yaml), comment=comment))
    async with latchlog.open_export(export_of(sim, tmp_path)) as log:
        changes = await log.history("Load")
        assert await log.history("jobs.Load") == [each for each in changes if each.definition == "jobs.Load"]
        assert await log.history("Load", at=changes[0].position) == changes[:1]
        assert await log.history("timezone") == []
        with pytest.raises(Refused, match="did you mean 'Other'"):
            await log.history("Otehr")
    assert [(each.definition, each.change, each.actor, each.comment) for each in changes[1:]] == [
        ("jobs.Load", "changed", "bob", "faster"),
        ("events.Load", "added", "bob", "faster"),
        ("jobs.Load", "removed", "eve", "retired"),
    ]
    differences = {each.path: (each.before, each.after) for each in changes[1].differences}
    assert differences == {"phases.0.tasks.main.run": ("old", "new"), "timeout": ("1h", None), "priority": (None, 2)}
    shown = await to_thread.run_sync(run, "history", "Load", "--export", tmp_path / "log.jsonl")
    assert 'jobs.Load was changed by bob: "faster"' in shown and '  - timeout: "1h"' in shown


async def test_an_export_that_was_altered_is_refused(tmp_path):
    path = export_of(by_hand()[0], tmp_path)
    path.write_bytes(path.read_bytes().replace(b"carol", b"karol"))
    with pytest.raises(LatchlogError, match="does not match its hash"):
        async with latchlog.open_export(path):
            pass


def test_interventions_are_all_that_was_done_by_hand(tmp_path):
    sim, job = by_hand()
    report = ("report", "interventions", "--export", export_of(sim, tmp_path))
    rows = sheet(*report)
    assert [(row["action"], row["subject"], row["comment"]) for row in rows] == [
        ("definitions.apply", "", ""),
        ("job.submit", "Load", ""),
        ("job.restart", "Load", f"'{FORMULA}"),
        ("job.mark_ok", "Load", "loaded by hand"),
        *[("event.raise", "In", "'-1")] * 2,
        ("event.withdraw", "In", "twice"),
        ("event.clear", "In", ""),
        ("job.submit", "Pay", ""),
        ("job.approve", "Pay", "checked"),
    ]
    assert {row["subject_id"] for row in rows[1:4]} == {str(job)}
    period = ("--since", "2027-03-01T09:01Z", "--until", "2027-03-01T09:10Z")
    (row,) = map(json.loads, run(*report, *period, "--json").splitlines())
    assert (row["actor"], row["comment"], row["time"]) == ("bob", FORMULA, "2027-03-01T09:05:00Z")
    assert f"Load ({job})" in run(*report, "--actor", "carol")
    assert sheet(*report, "--actor", "nobody") == []


def test_an_intervention_names_what_it_was_done_to(tmp_path):
    sim = Bench(
        """
        resources: {Db: {}}
        calendars: {Bank: {}}
        jobs: {Split: {run: x}, Item: {run: x, agent: box, parameters: {N: null}}}
        workflows: {W: {jobs: {Split: {}, Item: {after: Split, for_each: {job: Split, as: N}}}}}
        """,
        outcomes={"Split": SimulatedOutcome(result=[1, 2])},
    )
    sim.send("resource.set_capacity", resource="Db", capacity=2)
    sim.send("calendar.add", calendar="Bank", dates=["2027-03-02"])
    sim.send("agent.hold", agent="box")
    sim.build(), sim.act("hold", "Item"), sim.wait("1m"), sim.act("start", "Item")
    rows = sheet("report", "interventions", "--export", export_of(sim, tmp_path))
    assert [row["subject"] for row in rows[1:]] == ["Db", "Bank", "box", "W", "Item", "Item"]
    # Starting it made a job for the other item too.
    assert [int(row["subject_id"]) for row in rows[-2:]] == [sim.jobs("Item")[0].id] * 2


def test_the_log_of_a_job_or_an_event_has_the_commands_about_it(tmp_path):
    sim, job = by_hand()
    log = ("log", "--export", export_of(sim, tmp_path), "--type", "command.*")
    assert [(row["actor"], row["job"], row["definition"], row["comment"]) for row in sheet(*log, "--job", job)] == [
        ("operator", str(job), "Load", ""),
        ("bob", str(job), "Load", f"'{FORMULA}"),
        ("carol", str(job), "Load", "loaded by hand"),
        ("dave", str(job), "", ""),
    ]
    rows = sheet(*log, "--event", "In")
    assert [(row["actor"], row["event"], row["comment"]) for row in rows] == [
        ("bob", "In", "twice"),
        ("dave", "In", ""),
    ]


@pytest.mark.parametrize("comment", ["=1", "+1", "-1", "@a", "  =1", "\t=1", "\uff1d1", "\x7f", "\u202e"])
def test_no_cell_of_the_log_is_a_formula_or_a_control(tmp_path, comment):
    sim = Bench("events: {In: {}}")
    id = sim.raises("In", comment=comment)
    log = ("log", "--export", export_of(sim, tmp_path), "--after", id - 1)
    assert sheet(*log)[0]["comment"][0] in "'\\"
    assert (line := run(*log, "--json").rstrip("\n")).isprintable() and json.loads(line)["comment"] == comment


@given(st.lists(st.lists(st.text(alphabet='\\",[]\n\r\0 a=é') | st.integers() | st.none(), min_size=1), max_size=3))
@settings(derandomize=True, database=None, deadline=None)
def test_any_rows_read_back_as_csv(rows):
    assert list(csv.reader(io.StringIO(csv_lines(rows)))) == [[str(inert(each)) for each in row] for row in rows]


@pytest.mark.parametrize("text", ["word", "", "a, b", "]", "=1", " @x", "-1", "\uff1d1", "a\\", '"', "a\nb", "\x7f"])
def test_rows_from_harmless_json_are_written_as_any_others(text):
    line = json.dumps({"comment": text}, separators=(",", ":"), ensure_ascii=False)
    rows = [(1, text, line)] * 2
    assert is_harmless(line.encode()) == (text in ("word", "", "a, b", "]"))
    assert csv_lines(rows, is_harmless=is_harmless(line.encode())) == csv_lines(rows)


async def test_jobs_counts_every_attempt_and_no_mark(tmp_path):
    sim, _ = by_hand()
    for minutes in (1, 2, 3, 4, 5, 6):
        sim.outcomes["Load"] = goes(takes=f"{minutes}m")
        sim.submit("Load")
        sim.wait("10m")
    async with asking(sim, tmp_path) as log:
        load, _ = await log.report_jobs()
        (last,) = await log.report_jobs(since=sim.now - timedelta(minutes=5))
        with pytest.raises(Refused, match="ends before it begins"):
            await log.report_jobs(since=sim.now, until=at("2027-01-01"))
    assert (load.attempts, load.succeeded, load.failed, load.success_rate) == (10, 6, 4, 0.6)
    assert (load.p50_seconds, load.p90_seconds, load.max_seconds, load.trend) == (180, 360, 360, 1.5)
    assert (last.attempts, last.p50_seconds, last.trend) == (1, 360, None)
    shown = await to_thread.run_sync(run, "report", "jobs", "--home", tmp_path)
    assert shown.splitlines()[1].split() == ["Load", "10", "4", "60.0%", "3m", "6m", "6m", "6m", "+150%"]


async def test_deadlines_cover_jobs_runs_and_events(tmp_path):
    sim = Bench(NIGHT, outcomes={"Slow": goes(takes="50m")})
    sim.build()
    sim.submit("Pay")
    sim.wait("90m")
    sim.raises("Feed")
    sim.submit("Slow", at=at("2027-03-02T09:00"), date="2027-03-02")
    async with asking(sim, tmp_path) as log:
        rows = await log.report_deadlines()
        assert await log.report_deadlines(until=at("2027-03-01T10:01")) == rows[:-1]
    assert [(row.kind, row.subject, f"{row.due:%H:%M}", row.ended_at, row.status) for row in rows] == [
        ("late_to_start", "Pay", "09:05", None, "LateToStart"),
        ("max_run_time", "Slow", "09:10", at("2027-03-01T09:50"), "FinishedOk"),
        ("due", "Slow", "09:30", at("2027-03-01T09:50"), "FinishedOk"),
        ("due", "W", "09:45", at("2027-03-01T09:50"), "Completed"),
        ("event_overdue", "Feed", "10:00", at("2027-03-01T10:30"), "Came"),
        ("at_risk", "Slow", "09:30", None, "Scheduled"),
    ]
    assert "event_overdue" in await to_thread.run_sync(run, "report", "deadlines", "--home", tmp_path)


@pytest.mark.parametrize("delay", ["outage", "hold", "timed hold"])
async def test_a_job_that_is_made_too_late_has_the_start_deadlines_of_its_requested_time(tmp_path, delay):
    sim = Bench("""
        jobs: {J: {run: x, late_to_start_after: 10m, latest_start_after: 1h}}
        schedules: {S: {cron: "0 10 * * *", submit: J}}
    """)
    if delay == "outage":
        sim.stop_for("4h")
    else:
        sim.send("schedule.hold", schedule="S", until=at("2027-03-01T12:00") if delay == "timed hold" else None)
        sim.wait("4h")
        if delay == "hold":
            sim.send("schedule.release", schedule="S")
    async with asking(sim, tmp_path) as log:
        rows = await log.report_deadlines()
    assert [(row.kind, f"{row.due:%H:%M}") for row in rows] == [("late_to_start", "10:10"), ("latest_start", "11:00")]


def test_an_intervention_shows_what_was_sent_and_not_the_senders_scope(tmp_path):
    sim = Bench(NIGHT)
    sim.submit("Load"), sim.wait("5m")
    sim.act("restart", "Load", as_built=True, token_scope=("Load",))
    assert json.loads(sheet("report", "interventions", "--export", export_of(sim, tmp_path))[-1]["details"]) == {
        "as_built": True
    }


def test_an_intervention_shows_no_value_for_a_secret(tmp_path):
    sim = Bench(NIGHT)
    sim.send("property.set", name="Password", value="0123abcd", secret=True)
    shown = run("report", "interventions", "--export", export_of(sim, tmp_path))
    assert "Password secret=true" in shown


async def test_a_missed_deadline_keeps_its_end_when_the_work_is_run_again(tmp_path):
    sim = Bench(NIGHT, outcomes={"Slow": goes(1, takes="50m")})
    sim.build(), sim.wait("1h")
    sim.outcomes["Slow"] = goes()
    for _ in range(2):
        sim.act("restart", sim.job("Slow").id), sim.wait("1h")
    async with asking(sim, tmp_path) as log:
        rows = [row for row in await log.report_deadlines() if row.kind in ("max_run_time", "due")]
    assert [(row.kind, row.subject, f"{row.ended_at:%H:%M}", row.status) for row in rows] == [
        ("max_run_time", "Slow", "09:50", "Failed"),
        ("due", "Slow", "10:01", "FinishedOk"),
        ("due", "W", "10:01", "Completed"),
    ]
