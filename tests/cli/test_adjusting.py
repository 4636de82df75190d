"""The verbs that adjust jobs, properties, agents and calendars, and the options for teams and environments."""

from datetime import UTC, datetime, timedelta

import latchlog
from tests.server import Server

SHARED = """
calendars: {Bank: {weekend: []}}
properties: {Count: 1}
jobs: {Far: {run: x, agent: edge}}
schedules: {Far: {cron: "0 12 * * *", calendar: Bank, submit: Far}}
"""
RISK = """
jobs: {Risk.Var: {}}
schedules: {Risk.Daily: {cron: "0 6 * * *", calendar: Bank, submit: Risk.Var}}
"""
MARCH = ("--from", "2097-03-01T00:00Z", "--until", "3d")


def test_verbs(cli, tmp_path):
    (tmp_path / "risk.yaml").write_text(RISK)
    (tmp_path / "late.yaml").write_text("schedules: {Risk.Daily: {cron: '0 9 * * *'}}")
    with Server(cli.home, SHARED):
        cli("property", "increment", "Count"), cli("property", "increment", "Count", "-5")
        cli("agent", "hold", "edge")
        job = cli.json("submit", "Far", "--hold")["id"]
        cli("job", "set-priority", "Far", "-3"), cli("job", "reschedule", "Far", "--delay", "90m", "--release")
        cli("calendar", "add", "Bank", "2097-03-01", "2097-03-02"), cli("calendar", "remove", "Bank", "2097-03-01")
        status = cli.json("status")
        assert (status["properties"]["Count"], status["agents"]["edge"]["held"]) == ("-3", True)
        held_for = datetime.fromisoformat(cli.json("job", "show", str(job))["held_until"]) - datetime.now(UTC)
        assert timedelta(hours=1) < held_for <= timedelta(minutes=90)
        assert "priority" in cli("why", str(job))
    assert cli.lines("calendar", "list")[0]["added"] == ["2097-03-02"]
    assert "no calendar named 'Bank'" in cli.error("forecast", "risk.yaml", *MARCH)
    starts = cli.json("forecast", "risk.yaml", "--project", "risk", "--overlay", "late.yaml", *MARCH)["starts"]
    assert [each["time"] for each in starts] == ["2097-03-01T09:00:00Z", "2097-03-03T09:00:00Z"]


def test_a_scenario_takes_an_overlay(cli, tmp_path):
    (tmp_path / "latchlog.yaml").write_text("jobs: {J: {}}")
    (tmp_path / "test.yaml").write_text("jobs: {OnlyInTest: {}}")
    scenario = "definitions: {}\nsteps: [do: {{type: job.submit, job: OnlyInTest}}]\n"
    (tmp_path / "s.yaml").write_text("---\n".join(map(scenario.format, ("latchlog.yaml", "{jobs: {J: {}}}"))))
    assert "0 passed, 2 failed" in cli("simulate", "s.yaml", code=1)
    assert "2 passed" in cli("simulate", "s.yaml", "--overlay", "test.yaml")


async def test_why_and_the_forecast_follow_a_changed_calendar_after_a_restart(tmp_path):
    definitions = {
        "calendars": {"Bank": {"weekend": []}},
        "windows": {"Open": {"open": [{"calendar": "Bank"}]}},
        "queues": {"q": {"window": "Open"}},
        "jobs": {"J": {"queue": "q"}},
    }
    *closed, opens = (datetime.now(UTC).date() + timedelta(days) for days in range(4))
    async with latchlog.open(tmp_path, definitions) as engine:
        await engine.execute(latchlog.AddHolidays("Bank", tuple(map(str, closed))))
    async with latchlog.open(tmp_path, definitions) as engine:
        job = await engine.submit("J")
        assert str(opens) in repr((await engine.why(job)).waiting_for)
        [start] = (await engine.forecast(datetime.now(UTC) + timedelta(days=5))).starts
        assert start.time.date() == opens
        assert [each.type async for each in engine.entries(types=["definitions.applied"])] == ["definitions.applied"]
