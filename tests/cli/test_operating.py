import json
import subprocess
import sys

import pytest

from latchlog.engine.model.statuses import ACTIONS
from tests.server import Server
from tests.waiting import eventually


def test_events_are_raised_withdrawn_and_cleared(live):
    first = live.json("raise", "Feed", "--comment", "resent", "--data", '{"rows": 3}', "--request-id", "once")
    assert live.json("raise", "Feed", "--comment", "resent", "--data", '{"rows": 3}', "--request-id", "once") == first
    second = live.json("raise", "Feed")
    live("raise", "Feed")
    assert live.json("status")["events"]["Feed"] == {"status": "Raised", "pending": 2}
    live("withdraw", second["id"])
    live("withdraw", "--all", "Feed")
    live("clear", "Feed")
    events = live.lines("events", "Feed")
    assert [event["status"] for event in events] == ["Cleared", "Withdrawn", "Withdrawn"]
    assert (events[0]["comment"], events[0]["data"]) == ("resent", {"rows": 3})


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["raise", "Fede"], 1, "did you mean 'Feed'"),
        (["raise", "Order"], 1, "key"),
        (["raise", "Feed", "--data", "{rows}"], 2, "not JSON"),
        (["raise", "Feed", "--data", "NaN"], 2, "not JSON"),
        (["raise", "Feed", "--comment", "\udcff"], 1, "cannot be read"),
        (["withdraw"], 2, "either"),
        (["withdraw", "Feed"], 2, "--all takes a name"),
        (["runs", "--workflow", "close"], 1, "did you mean 'Close'"),
        (["property", "set", "Offset", "-5"], 2, "Put -- before"),
        (["send", '{"type": "job.submit", "job": "Echo", "at": "2h"}'], 1, "like 2027-03-01T09:00:00Z"),
        (["send", '{"type": "message", "text": "x", "level": "W"}'], 1, "info, warning or error"),
        (["stauts"], 2, "did you mean 'status'"),
        (["job", "restrat", "1"], 2, "did you mean 'restart'"),
        (["queue", "zzz", "side"], 2, "hold, list, release"),
        (["job", "show", "9" * 30], 2, "not an id"),
        (["job", "kill", "999999"], 1, "999999"),
        (["submit", "Echo", "-p", "WORD"], 2, "NAME=VALUE"),
        (["submit", "Echo", "-p", "WORD=a", "-p", "WORD=b"], 2, "twice"),
        (["submit", "Echo", "--at", "soon"], 2, "not a time"),
        (["jobs", "--status", "Faild"], 1, "did you mean 'Failed'"),
        (["log", "--type", "evnt.raised"], 1, "did you mean 'event.raised'"),
        (["send", "$JOB:KIL,,,Echo"], 1, "did you mean '$JOB:KILL'"),
        (["send", ":KILL,,,Echo"], 2, "single quotes"),
        (["property", "set", "Key", "shown", "--secret"], 2, "command line"),
        (["forecast", "--until", "2001-01-01"], 1, "after its start"),
        (["log", "--follow", "--store", "postgresql://"], 2, "--follow needs an engine"),
        (["console", "--no-browser", "--store", "postgresql://"], 2, "No such option"),
    ],
)
def test_a_mistake_gets_one_line(live, args, code, said):
    assert said in live.error(*args, code=code)


def test_every_action_on_a_job_is_offered(cli):
    shown = cli("job", "--help").split()
    assert [action for action in ACTIONS if action.replace("_", "-") not in shown] == []


def test_actions_are_read_in_any_spelling(live):
    id = live.json("submit", "Blocked", "--hold")["id"]
    live("job", "release", id)
    assert "needs Never" in live("job", "show", id)
    live("job", "mark_failed", id, "--comment", "no feed today")
    live("job", "Mark-OK", id)
    live("job", "restart", id, "--from-failed")
    live("job", "waive", id, "--event", "Never")
    live("output", id, "--follow")
    job = live.json("job", "show", id)
    assert (job["status"], job["attempt"]) == ("FinishedOk", 2)
    assert "no feed today" in live("log", "--job", id)


def test_submit_passes_its_options_on(live):
    id = live.json(
        "submit", "Echo", "-p", "WORD=a=b", "--key", "k", "--date", "2031-05-06", "--at", "2031-05-06T07:00Z"
    )
    job = live.json("job", "show", id["id"])
    assert [job[field] for field in ("parameters", "key", "date", "requested")] == [
        {"WORD": "a=b"},
        "k",
        "2031-05-06",
        "2031-05-06T07:00:00Z",
    ]
    job = live.json("submit", "Phased", "--disable", "one", "--enable", "two", "--wait", code=1)
    assert [phase["status"] for phase in job["phases"]] == ["Skipped", "Failed"]


def test_queues_schedules_workflows_and_the_engine_are_held_and_released(live):
    live("queue", "hold", "side")
    live("schedule", "suspend", "Daily")
    live("pause")
    run = live.json("workflow", "build", "Close", "--date", "2020-01-02", "--hold")["id"]
    status = live.json("status")
    assert status["paused"] and status["schedules"]["Daily"]["suspended"] and status["runs"][-1]["held"]
    assert [queue["name"] for queue in live.lines("queue", "list") if queue["held"]] == ["side"]
    live("resume")
    live("workflow", "cancel", "Close", "--date", "2020-01-02")
    assert [(each["id"], each["status"]) for each in live.lines("runs", "--after", run - 1)] == [(run, "Cancelled")]
    assert "Cancelled" in live("runs")


def test_a_queued_job_names_its_queue(live):
    live("pause")
    job = live.json("submit", "Echo")["id"]
    shown = live("job", "show", job)
    live("resume")
    assert "Queued, in queue default" in shown


def test_a_job_past_its_latest_start_is_not_shown_as_needing_its_event(cli):
    with Server(cli.home, "events: {Feed: {}}\njobs: {Load: {wait: Feed, latest_start_after: 1m}}"):
        cli("submit", "Load", "--at", "2020-01-01")
        assert eventually(lambda: "only an operator can start it" in cli("jobs"))


def test_an_alert_is_listed_and_acknowledged(live):
    # The jobs that other tests failed have their alerts too.
    earlier = live.lines("alert", "list")
    live("workflow", "build", "Close", "--date", "2020-02-03")
    live("job", "mark-failed", "Blocked", "--workflow", "Close", "--date", "2020-02-03")
    [alert] = [each for each in live.lines("alert", "list") if each not in earlier]
    assert alert["kind"] == "run_blocked"
    assert alert["text"] in live("status")
    live("alert", "ack", alert["id"])
    assert live.lines("alert", "list") == earlier
    live("workflow", "cancel", "Close")


def test_a_secret_is_piped_in_or_typed_and_never_shown(live):
    live("property", "set", "Piped", "--secret", input=b"\xef\xbb\xbfs3cret-value\r\n")
    with live.terminal("property", "set", "Typed", "--secret") as terminal:
        terminal.expect("Value")
        terminal.type("s3cret-value")
        terminal.expect("Repeat")
        terminal.type("s3cret-value")
        assert "s3cret" not in terminal.finish()
    live("property", "set", "Open", "visible")
    listed = {each["name"]: each["value"] for each in live.lines("property", "list")}
    assert listed == {"Piped": None, "Typed": None, "Open": "visible"}
    assert "s3cret" not in live("log", "--json")


def test_send_takes_text_and_json(live):
    live("send", "$CONSOLE:DISPLAY,one, two")
    live("send", '{"type": "message", "text": "three"}')
    assert [entry["text"] for entry in live.lines("log", "--type", "message.*")] == ["one, two", "three"]


def test_a_token_reaches_the_engine_from_elsewhere_until_revoked(live, cli):
    remote = {
        "LATCHLOG_URL": live.server.url,
        "LATCHLOG_TOKEN": live("token", "create", "feeder", "--role", "producer"),
    }
    cli("raise", "Order", "--key", "7", env=remote)
    assert live.lines("events", "Order", "--key", "7")[0]["actor"] == "feeder"
    assert "producer" in cli.error("status", env=remote)
    assert "feeder" in live("token", "list")
    live("token", "revoke", "feeder")
    assert "revoked" in cli.error("raise", "Order", "--key", "7", env=remote)
    assert not cli.home.exists()


def test_the_home_is_given_anywhere(live, cli):
    for args in ["--home", live.home, "queue", "list"], ["queue", "list", "--home", live.home]:
        assert "side" in cli(*args)
    assert "side" in cli("queue", "list", env={"LATCHLOG_HOME": str(live.home)})


def output_and_imports(live, *arguments):
    program = "import atexit, json, sys; atexit.register(lambda: print(json.dumps(list(sys.modules))));"
    program += "from latchlog.adapters.cli import main; main()"
    output = subprocess.check_output([sys.executable, "-c", program, *arguments], cwd=live.folder, env=live.env)
    *said, modules = output.splitlines()
    return b"\n".join(said), set(json.loads(modules))


@pytest.mark.parametrize("arguments", [["status"], ["queue", "list"], ["get", "summary"]])
def test_a_read_needs_no_event_loop_or_full_client(live, arguments):
    said, modules = output_and_imports(live, *arguments)
    assert b"side" in said
    assert {"asyncio", "httpx2", "yaml"} & modules == set()


def test_a_raise_imports_nothing_heavy(live):
    said, modules = output_and_imports(live, "raise", "Note")
    assert said.startswith(b"Raised Note")
    heavy = {"asyncio", "anyio", "httpx2", "rich", "yaml", "latchlog.engine.model.commands"}
    assert heavy & modules == set()


def test_a_name_stands_for_its_newest_job_with_or_without_an_engine(cli):
    definitions = """
        jobs: {Echo: {run: 'echo "$WORD"', parameters: {WORD: old}}, Idle: {}}
        profiles: {fresh: {parameters: {WORD: new}}}
    """
    with Server(cli.home, definitions):
        cli("submit", "Echo", "--wait")
        newest = cli.json("submit", "Echo", "--profile", "fresh", "--wait")
        assert cli.json("job", "show", "Echo") == newest
        assert cli("output", "Echo") == "new\n"
        assert "Idle has no job yet" in cli.error("output", "Idle")
    assert cli("output", "Echo") == "new\n"
    assert ["Profile", "fresh"] in [line.split() for line in cli("job", "show", "Echo").splitlines()]
    assert "did you mean 'Echo'" in cli.error("job", "show", "Ecko")


def test_a_failed_job_does_not_count_as_done_until_it_is_fixed(cli):
    with Server(cli.home, "jobs: {Good: {}, Bad: {run: exit 1}}\nworkflows: {Both: {jobs: [Good, Bad]}}"):
        cli("workflow", "build", "Both")
        eventually(lambda: not cli.json("runs")["unfinished"])
        assert cli("runs").endswith("1 of 2 done, 1 failed\n")
        cli("job", "fix", "Bad")
        assert cli("runs").endswith("2 of 2 done\n")


def test_a_service_that_was_told_to_stop_shows_no_exit_code(cli):
    definitions = """
        jobs:
          Serve: {phases: [{name: up, tasks: {web: {run: sleep 120, service: true}}}]}
          End: {phases: [{name: down, before: [{stop: Serve/web}]}]}
          Odd: {run: exit 143, ok_exit_codes: [143]}
    """
    with Server(cli.home, definitions):
        cli("submit", "Serve")
        eventually(lambda: cli.json("job", "show", "Serve")["status"] == "Running")
        cli("submit", "End", "--wait")
        eventually(lambda: cli.json("job", "show", "Serve")["status"] == "FinishedOk")
        shown = cli("job", "show", "Serve")
        assert (shown.count("stopped"), shown.count("exit")) == (2, 0)
        assert "FinishedOk, exit 143" in cli("submit", "Odd", "--wait")


@pytest.mark.parametrize("command", ["job show", "queue list", "schedule list", "property list", "alert list"])
def test_actions_that_only_read_take_a_store(cli, command):
    assert "--store URL" in cli(*command.split(), "--help")
