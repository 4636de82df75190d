import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checkout import CHECKOUT
from tests.cli.running import TIMEOUT_S
from tests.server import Server
from tests.waiting import eventually

EXAMPLE = CHECKOUT / "examples" / "statements"


def test_the_starter_project_runs(cli):
    cli("init")
    assert "1 passed" in cli("simulate", "scenario.yaml")
    with Server(cli.home, cli.folder / "latchlog.yaml"):
        (cli.folder / "inbox" / "first.txt").write_text("one two three\n")
        eventually(lambda: cli.lines("jobs", "--definition", "Summarize", "--status", "FinishedOk"))
        assert cli("output", cli.lines("jobs", "--definition", "Count")[0]["id"]).split()[0] == "3"


def test_init_overwrites_nothing(cli):
    (cli.folder / "scenario.yaml").write_text("mine")
    assert "exists already" in cli.error("init")
    assert [(path.name, path.read_text()) for path in cli.folder.iterdir()] == [("scenario.yaml", "mine")]


def test_validate_names_the_file_and_line(cli):
    (cli.folder / "a.yaml").write_text("events: {Feed: {}}\njobs:\n  Load: {run: x, wait: [Fede]}\n")
    assert "a.yaml:3:" in cli.run("validate", "a.yaml", code=1).stderr.decode()
    result = cli.json("validate", "a.yaml", code=1)
    assert (result["valid"], result["problems"][0]["line"]) == (False, 3)
    assert "jobs" in json.dumps(json.loads(cli("schema")))


def test_apply_shows_the_difference_and_a_restart_does_not_undo_it(cli):
    path, other = cli.folder / "latchlog.yaml", cli.folder / "other.yaml"
    path.write_text("events: {Feed: {}, Old: {}}\njobs: {Load: {run: old}}\n")
    with Server(cli.home, path) as server:
        cli("raise", "Feed")
        path.write_text(
            "events: {Feed: {}}\njobs: {Load: {run: new}, Next: {wait: [{event: Feed, auto_submit: always}]}}"
        )
        shown = [" ".join(line.split()) for line in cli("apply", "--dry-run").splitlines()]
        assert {"+ jobs.Next", "~ jobs.Load", "- run: old", "+ run: new", "- events.Old"} <= set(shown)
        assert shown[-2].startswith("note: Feed is already Raised")
        assert "Old" in cli("definitions")
        assert cli.json("apply")["removed"] == ["events.Old"]
        other.write_text(cli("definitions"))
        assert cli("apply", other) == "Nothing to change\n"
        other.write_text("events: {Feed: {}, Later: {}}")
        cli("apply", other)
        server.restart()
        assert "Later" in cli.json("definitions")["events"]
    position = cli.json("status")["position"]
    assert cli.json("apply", "--dry-run")["removed"] == ["events.Later"]
    assert cli.json("status")["position"] == position
    assert "no engine" in cli.error("apply")


def test_simulate_shows_expected_and_actual(cli):
    steps = "steps:\n  - do: {type: job.submit, job: Load}\n  - expect: {jobs: {Load: [Failed]}}\n"
    (cli.folder / "s.yaml").write_text("definitions: {jobs: {Load: {run: x}}}\n" + steps)
    shown = cli("simulate", "s.yaml", code=1)
    assert "s.yaml:4: step 2" in shown and 'expected: ["Failed"]' in shown and 'actual:   ["Running"]' in shown
    assert cli.json("simulate", "s.yaml", code=1)["passed"] is False
    assert "can't be read" in cli.error("simulate", "missing.yaml")


def test_forecast_reads_a_path_or_the_engine_and_changes_nothing(cli, live):
    cli("init")
    result = cli.json("forecast", "latchlog.yaml", "--from", "2027-03-05", "--until", "4d")
    assert [each["time"] for each in result["starts"]] == ["2027-03-05T07:00:00Z", "2027-03-08T07:00:00Z"]
    id = live.json("submit", "Blocked")["id"]
    result = live.json("forecast", "--until", "3d")
    assert [(each["id"], each["waiting_for"]) for each in result["waiting"]] == [(id, "event Never")]
    assert [each["definition"] for each in result["starts"]] == ["Phased"] * 3
    assert len(live.lines("jobs")) < 3


@pytest.mark.parametrize(("until", "end"), [("22:00", "2027-07-01T21:00:00Z"), ("6:30", "2027-07-02T05:30:00Z")])
def test_a_time_of_day_is_the_next_local_one(cli, until, end):
    (cli.folder / "empty.yaml").write_text("jobs: {Idle: {}}")
    args = "forecast", "empty.yaml", "--from", "2027-07-01T12:00", "--until", until
    assert cli.json(*args, env={"TZ": "GMT0BST,M3.5.0/1,M10.5.0"})["until"] == end


def test_the_statements_demo_runs_and_leaves_nothing(tmp_path):
    before = sorted(EXAMPLE.rglob("*"))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    shown = subprocess.check_output(["sh", EXAMPLE / "demo.sh"], env=env, text=True, timeout=2 * TIMEOUT_S)
    assert "13,679.86" in shown and "The 6 jobs rebuilt" in shown
    assert sorted(EXAMPLE.rglob("*")) == before
    assert list(tmp_path.iterdir()) == []
