"""Putting right a file that was wrong and an apply that was a mistake."""

import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest

from tests.server import Server
from tests.waiting import eventually

NIGHT = """
events:
  Feed: {keyed: date, files: [{directory: inbox, key: '\\d+', move_to: work, settle: 10ms}]}
jobs:
  Load: {run: 'cat "$LATCHLOG_EVENT_FILE"', wait: [{event: Feed, clears: true}]}
workflows:
  Night: {jobs: [Load]}
"""


DAILY = """
day_starts: "{far_off:%H:%M}"
events:
  Feed: {{expected: {{by: "{far_off:%H:%M}"}}, files: [{{directory: inbox, move_to: work, settle: 10ms}}]}}
jobs:
  Load: {{run: 'cat "$LATCHLOG_EVENT_FILE"', wait: [{{event: Feed, clears: true}}]}}
"""


def test_a_file_with_no_key_that_is_sent_again_is_held_until_it_is_released(cli, tmp_path):
    def send(content, events):
        (tmp_path / "inbox/feed.csv").write_text(content)
        eventually(lambda: len(cli.lines("events", "Feed")) == events)

    (tmp_path / "inbox").mkdir()
    (tmp_path / "latchlog.yaml").write_text(DAILY.format(far_off=datetime.now(UTC) - timedelta(hours=12)))
    with Server(cli.home, "events: {}\n"):
        cli("apply")
        send("first", events=1)
        cli("submit", "Load", "--wait")
        send("second", events=2)
        assert [each.get("held", False) for each in cli.lines("events", "Feed")] == [False, True]
        assert "held as a repeated file" in cli("events", "Feed")
        assert "held as a repeated file" in cli("status")
        assert "an operator's choice" in cli("why", cli.lines("events", "Feed")[1]["id"])
        cli("submit", "Load", "--date", "NEXT")
        assert "latchlog release Feed --id" in cli("why", "Load")
        cli("release", "Feed")
        assert cli("output", "Load", "--follow") == "second"
        assert "held as" not in cli("events", "Feed")
        assert "is not held" in cli.error("release", "Feed")


@pytest.fixture
def send(cli, tmp_path):
    """Sets up the night's folder, and sends its date's file."""

    def send(content, events):
        (tmp_path / "inbox/20260301.csv").write_text(content)
        eventually(lambda: len(cli.lines("events", "Feed")) == events)

    (tmp_path / "inbox").mkdir()
    (tmp_path / "latchlog.yaml").write_text(NIGHT)
    return send


def test_a_corrected_file_is_seen_and_loaded_and_a_mistaken_apply_is_undone(cli, tmp_path, send):
    with Server(cli.home, "events: {}\n"):
        cli("apply")
        send("wrong", events=1)
        cli("workflow", "build", "Night", "--date", "2026-03-01")
        assert cli("output", "Load", "--follow") == "wrong"
        send("right", events=2)
        assert "for 2026-03-01" in cli("status")
        assert "file 20260301.1.csv" in cli("events", "Feed")
        load = cli.json("job", "show", "Load")["id"]
        assert "sent again" in cli.error("job", "restart", load, "--dry-run")
        cli("job", "restart", load, "--new-events", "--wait", "--comment", "corrected")
        assert cli("output", "Load") == "right"

        cli("workflow", "build", "Night", "--date", "2026-03-02")
        cli("workflow", "cancel", "Night")
        assert "done" not in cli("runs", "--last", 1)

        (tmp_path / "part.yaml").write_text("{}")
        look, file, undo = re.search("To undo it: (.*) > (.*) && (.*)", cli("apply", "part.yaml")).groups()
        (tmp_path / file).write_text(cli(*shlex.split(look)[1:]))
        cli(*shlex.split(undo)[1:])
        assert "Nothing to change" in cli("apply", "--dry-run")


def test_a_waiting_job_takes_a_corrected_file_by_the_command_that_why_gives(cli, send):
    with Server(cli.home, "events: {}\n"):
        cli("apply"), cli("queue", "hold", "default")
        send("wrong", events=1)
        cli("workflow", "build", "Night", "--date", "2026-03-01")
        send("right", events=2)
        (obstacle,) = cli.json("why", cli.lines("events", "Feed")[1]["id"])["waiting_for"]
        command = re.search(r"latchlog (job restart \d+ --new-events)", obstacle["release"])[1].split()
        assert "Load" in cli(*command, "--dry-run")
        assert len(cli.lines("events", "Feed")) == 2
        cli(*command), cli("queue", "release", "default")
        assert cli("output", "Load", "--follow") == "right"
