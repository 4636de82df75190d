"""Several projects and environments, through the real program and the embedded engine."""

import asyncio

import pytest

import latchlog
from latchlog.engine.model.errors import InvalidDefinitions, Refused
from tests.replaying import assert_home_replays
from tests.server import Server

SHARED = "events: {Feed: {}}\nqueues: {db: {}}\ncalendars: {Bank: {}}\nresources: {Ledger: 1}\njobs: {Base: {}}\n"
RISK = """\
jobs:
  Risk.Var:
    queue: db
    calendar: Bank
    uses: {Ledger: 1}
    wait: [{event: Feed, auto_submit: always}]
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "shared.yaml").write_text(SHARED)
    (tmp_path / "risk.yaml").write_text(RISK)
    (tmp_path / "test.yaml").write_text("jobs: {Risk.Var: {priority: 7}}\n")
    return tmp_path


def test_two_teams_share_an_engine(cli, files):
    risk = ("risk.yaml", "--project", "risk")
    with Server(cli.home, files / "shared.yaml") as server:
        assert "is valid" in cli("validate", *risk)
        assert "1 added, 0 changed, 0 removed" in cli("apply", *risk)
        assert "priority: 7" in cli("apply", *risk, "--overlay", "test.yaml")
        cli("raise", "Feed"), cli("submit", "Base")
        assert [job["definition"] for job in cli.lines("jobs", "--project", "risk")] == ["Risk.Var"]
        assert "did you mean 'risk'" in cli.error("status", "--project", "rsk")
        (files / "bad.yaml").write_text(RISK.replace("db", "bd"))
        assert "bad.yaml:3: job 'Risk.Var', queue: there is no" in cli.error("apply", "bad.yaml", "--project", "risk")
        (files / "shared.yaml").write_text(SHARED.replace("Base", "Renamed"))
        server.restart()
        assert list(cli.json("definitions")["jobs"]) == ["Renamed", "Risk.Var"]
    assert list(cli.json("definitions", "--project", "risk")["jobs"]) == ["Risk.Var"]
    assert "Nothing to change" in cli("apply", *risk, "--overlay", "test.yaml", "--dry-run")
    assert cli.json("replay", "--definitions", *risk, "--overlay", "test.yaml")["ok"]
    assert_home_replays(cli.home)


@pytest.mark.parametrize("name", ["Feed", "db", "Bank", "Ledger"])
async def test_removing_what_another_project_uses_is_refused(files, name):
    async with latchlog.open(files / "home", files / "shared.yaml") as engine:
        await engine.apply(files / "risk.yaml", project="risk")
        (files / "shared.yaml").write_text(SHARED.replace(name, "Other"))
        with pytest.raises(InvalidDefinitions, match=f"would break the project 'risk': job 'Risk.Var'.*{name}"):
            await engine.apply(files / "shared.yaml")
    with pytest.raises(InvalidDefinitions, match="would break the project 'risk'"):
        async with latchlog.open(files / "home", files / "shared.yaml"):
            pass


async def test_of_two_applies_that_cannot_both_hold_one_is_refused(files):
    async with latchlog.open(files / "home", files / "shared.yaml") as engine:
        both = engine.apply({}), engine.apply(files / "risk.yaml", project="risk")
        outcomes = await asyncio.gather(*both, return_exceptions=True)
        assert sum(isinstance(each, InvalidDefinitions) for each in outcomes) == 1


async def test_a_start_applies_its_own_project_when_its_files_or_overlay_change(files):
    async def start(overlay=None):
        async with latchlog.open(files / "home", files / "risk.yaml", project="risk", overlay=overlay) as engine:
            assert [each.name for each in await engine.projects()] == ["default", "risk"]
            applies = [entry async for entry in engine.entries(types=["definitions.applied"])]
            return (await engine.definitions()).jobs["Risk.Var"].priority, len(applies)

    with pytest.raises(InvalidDefinitions, match=r"risk\.yaml:3"):
        await start()
    async with latchlog.open(files / "home", files / "shared.yaml") as engine:
        await engine.apply(files / "risk.yaml", project="risk")
    overlay = files / "test.yaml"
    assert [await start(), await start(overlay), await start(overlay)] == [(0, 2), (7, 3), (7, 3)]
    overlay.write_text("jobs: {Risk.Var: {priority: 8}}\n")
    assert [await start(overlay), await start()] == [(8, 4), (0, 5)]


async def test_a_setting_or_a_name_that_a_project_cannot_have_is_refused(files):
    (files / "zone.yaml").write_text("jobs: {}\ntimezone: UTC\n")
    async with latchlog.open(files / "home", files / "shared.yaml") as engine:
        with pytest.raises(InvalidDefinitions, match=r"zone\.yaml:2: timezone holds for every project"):
            await engine.apply(files / "zone.yaml", project="risk")
        with pytest.raises(Refused, match="lower-case"):
            await engine.apply({}, project="Risk")
        await engine.apply({"jobs": {"J": {}}}, project="risk")
        with pytest.raises(InvalidDefinitions, match="already defined by the project 'risk'"):
            await engine.replay({"jobs": {"J": {}}})


async def test_a_projects_forecast_has_only_its_own_alerts(cli, files):
    for project, name in ("default", "Load"), ("risk", "Risk.Load"):
        refused = {"status": "FinishedOk", "command": {"type": "job.release", "job": name}}
        job = {"run": "true", "max_run_time": "1s", "due": "00:01", "triggers": [refused]}
        async with latchlog.open(cli.home) as engine:
            schedules = {name: {"cron": "0 3 1 3 *", "submit": name}}
            await engine.apply({"jobs": {name: job}, "schedules": schedules}, project=project)

    def alerts(*project):
        return cli.json("forecast", "--until", "367d", *project)["alerts"]

    both, default, risk = await asyncio.to_thread(
        lambda: [alerts(), alerts("--project=default"), alerts("--project=risk")]
    )
    assert risk == [each for each in both if "Risk.Load" in each["text"]] != []
    assert default == [each for each in both if each not in risk] != []
