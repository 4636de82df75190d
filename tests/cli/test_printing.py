import csv
import io
import json
import signal

from latchlog.adapters.cli.reads import PAGE_ITEMS

HOSTILE = "=cmd|x \x1b[2J\x9b31m\u202e[bold]x[/]\nnext"


def test_a_comment_stays_text(live):
    live("raise", "Note", "--comment", HOSTILE)
    for args in ["status"], ["events", "Note"], ["log", "--event", "Note"], ["log", "--event", "Note", "--json"]:
        shown = live.on_terminal(*args)
        assert "[bold]x[/]" in shown
        assert not set(shown) & set("\x1b\x9b\u202e")
    assert live.lines("log", "--event", "Note")[0]["comment"] == HOSTILE
    [row] = csv.DictReader(io.StringIO(live("log", "--event", "Note", "--csv")))
    assert row["comment"].startswith("'=cmd|x \\x1b")
    assert "\x1b" not in live.error("raise", "\x1b[2J")


def test_output_is_exact_in_a_pipe_and_inert_on_a_terminal(live):
    id = live.json("submit", "Noisy", "--wait")["id"]
    assert live.run("output", id).stdout == b"\x1b]0;title\x07[bold]plain\xff\n"
    assert live.on_terminal("output", id) == "\\x1b]0;title\\x07[bold]plain\\xff\n"


def test_tables_fit_a_terminal_and_keep_to_one_line_a_row_in_a_pipe(live):
    comment = " ".join(["word"] * 60)
    live("raise", "Feed", "--comment", comment)
    live("submit", "Fail", "--wait", code=1)
    for args in ["status"], ["jobs"], ["events", "Feed"], ["log", "--limit", "40"], ["forecast"]:
        assert max(map(len, live.on_terminal(*args).splitlines())) <= 80
    assert live.on_terminal("events", "Feed").count("word") == 60
    assert live("events", "Feed").splitlines()[1].endswith(comment)


def test_long_lists_are_whole_and_a_closed_pipe_ends_them_quietly(live):
    count = 2 * PAGE_ITEMS + 1
    with live.server.http() as http:
        commands = [{"type": "event.raise", "event": "Bulk"}, {"type": "job.submit", "job": "Blocked"}] * count
        receipts = http.post("/v1/commands", json=commands).json()
    events, jobs = [each["id"] for each in receipts[::2]], [each["id"] for each in receipts[1::2]]
    assert [each["id"] for each in live.lines("events", "Bulk")] == events
    assert [int(line.split()[0]) for line in live("jobs", "--definition", "Blocked").splitlines()[1:]] == jobs
    assert [each["id"] for each in live.lines("jobs", "--definition", "Blocked", "--last", 2)] == jobs[-2:]
    assert [each["id"] for each in live.lines("events", "Bulk", "--after", events[0], "--limit", 2)] == events[1:3]
    assert "see latchlog jobs" in live("status")
    for args in ["log", "--json"], ["log", "--follow"], ["jobs", "--json"]:
        with live.started(*args) as process:
            process.stdout.readline()
            process.stdout.close()
            assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)


def test_the_log_is_filtered(live):
    id = live.json("submit", "Echo", "--wait")["id"]
    changes = live.lines("log", "--job", id, "--type", "job.status_*", "--since", "1h")
    assert [entry["status"] for entry in changes] == ["Queued", "StartAttempted", "Running", "FinishedOk"]
    assert [entry["position"] for entry in live.lines("log", "--after", 1, "--limit", 2)] == [2, 3]
    assert {entry["actor"] for entry in live.lines("log", "--actor", "admin")} == {"admin"}
    assert live.lines("log", "--until", "2001-01-01") == []


def test_ctrl_c_ends_a_follow_quietly(live, request):
    # A suite that a script starts in the background ignores SIGINT, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    with live.started("log", "--follow", "--json", "--type", "engine.started") as process:
        assert json.loads(process.stdout.readline())["position"] == 1
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGINT)


def test_a_page_of_events_shows_how_they_stand_now(cli, server):
    # Each batch is over a page of the log, so the events' ends lie pages beyond their beginnings.
    padding = [{"type": "event.raise", "event": "Bulk", "comment": "x" * 4000}] * 300
    with server.http() as http:
        ids = [each["id"] for each in http.post("/v1/commands", json=padding).json()]
        http.post("/v1/commands", json=padding)
    assert [each["status"] for each in cli.lines("events", "Bulk", "--limit", 3)] == ["Raised", "Pending", "Pending"]
    cli("withdraw", ids[2])
    assert [each["status"] for each in cli.lines("events", "Bulk", "--limit", 3)] == ["Raised", "Pending", "Withdrawn"]
    cli("clear", "Bulk")
    assert [each["status"] for each in cli.lines("events", "Bulk", "--limit", 2)] == ["Cleared", "Raised"]


def test_the_log_can_begin_with_its_newest_entries(live):
    ids = [live.json("raise", "Order", "--key", key)["id"] for key in "abc"]
    for count, expected in (2, ids[1:]), (5_000, ids):
        assert [each["position"] for each in live.lines("log", "--event", "Order", "--last", count)] == expected
    assert live.json("log", "--follow", "--last", 1, "--limit", 1)["position"] == ids[-1]
