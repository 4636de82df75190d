import json
import socket

import pytest

from tests.server import Server
from tests.waiting import eventually


def files_in(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


@pytest.mark.parametrize("args", [["raise", "Feed"], ["status"], ["log", "--follow"], ["token", "list"]])
def test_without_an_engine_one_line_says_to_start_one(cli, args):
    assert "latchlog serve" in cli.error(*args)
    assert not cli.home.exists()


def test_reads_need_no_engine_and_write_nothing(cli, server):
    id = cli.json("submit", "Echo", "--wait")["id"]
    cli("raise", "Feed")
    reads = [["jobs"], ["job", "show", id], ["events", "Feed"], ["output", id], ["definitions"], ["log", "--job", id]]
    answers = [cli(*args) for args in reads]
    server.stop()
    before = files_in(cli.home)
    assert [cli(*args) for args in reads] == answers
    assert cli.json("status")["events"]["Feed"]["status"] == "Raised"
    assert len(cli.json("forecast", "--until", "3d")["starts"]) >= 3
    assert files_in(cli.home) == before


def test_with_the_engine_down_reads_say_so_and_so_does_a_start_on_broken_definitions(cli, server):
    assert cli.run("status").stderr == b""
    server.kill()
    assert b"No engine is running" in cli.run("status").stderr
    (cli.folder / "broken.yaml").write_text("jobs: {J: {rn: x}}")
    complaint = cli.run("serve", "broken.yaml", "--listen", "127.0.0.1:0", code=1).stderr.decode()
    assert "unknown key 'rn'" in complaint
    assert "give no PATH" in complaint


def test_the_address_that_a_killed_engine_left_is_not_used(cli, server):
    cli("raise", "Feed")
    server.kill()
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        (cli.home / "server.json").write_text(json.dumps({"url": f"http://127.0.0.1:{stranger.getsockname()[1]}"}))
        assert "latchlog serve" in cli.error("raise", "Feed")
        assert cli.json("status")["events"]["Feed"]["status"] == "Raised"
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_a_url_where_nothing_listens_gets_one_line(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        remote = {"LATCHLOG_URL": f"http://127.0.0.1:{reserved.getsockname()[1]}", "LATCHLOG_TOKEN": "t"}
        for args in ["raise", "Feed"], ["status"]:
            assert "no engine answers" in cli.error(*args, env=remote)
    assert "must look like" in cli.error("raise", "Feed", env=remote | {"LATCHLOG_URL": "127.0.0.1"})


def test_a_taken_port_and_a_locked_home_get_one_line(live, cli):
    assert "--listen" in cli.error("serve", "--listen", f"127.0.0.1:{live.server.port}")
    assert "another engine" in live.error("serve", "--listen", "127.0.0.1:0")


def test_a_limit_is_an_option_and_a_variable(cli):
    with Server(cli.home, "events: {Feed: {}}\n", "--max-comment-bytes", "8", env={"LATCHLOG_MAX_DATA_BYTES": "1KB"}):
        assert "8 bytes" in cli.error("raise", "Feed", "--comment", "x" * 9)
        assert "1,024 bytes" in cli.error("raise", "Feed", "--data", json.dumps("x" * 1024))


def test_targets_without_apprise_are_reported_at_start_and_at_apply(cli):
    (cli.folder / "sitecustomize.py").write_text("import sys\nsys.modules['apprise'] = None\n")
    definitions = "targets: {ops: 'json://localhost'}\n"
    with Server(cli.home, definitions, env={"PYTHONPATH": str(cli.folder)}) as server:
        assert "latchlog[notify]" in cli("apply", server.definitions)
        assert "latchlog[notify]" in server.output


def test_a_mistyped_scheme_in_a_target_is_reported_before_anything_is_sent(cli):
    definitions = """
        targets:
          ops: "maillto://batch:[[Password]]@localhost"
          loud: JSON://localhost
          native: https://localhost/[[Key]]
          whole: "[[Url]]"
    """
    said = "the target ops can be sent nothing: Apprise has no service maillto://; did you mean 'mailto'?"
    with Server(cli.home, definitions) as server:
        problems = cli.json("validate", server.definitions)["problems"]
        assert [each["message"] for each in problems if "Apprise" in each["message"]] == [said]
        assert said in cli.run("validate", server.definitions).stderr.decode()
        assert cli.json("apply", server.definitions)["notes"] == [said]
        eventually(lambda: said in server.output)


def test_each_start_tells_of_a_secret_that_nothing_has_set(cli):
    note = "nothing has set [[BankKey]] in Pay yet"
    with Server(cli.home, 'jobs: {Pay: {run: pay, env: {KEY: "[[BankKey]]"}}}\n') as server:
        eventually(lambda: note in server.output)
        server.restart()
        eventually(lambda: server.output.count(note) == 2)
        cli("property", "set", "BankKey", "--secret", input=b"hunter2")
        server.restart()
        server.stop()
        assert server.output.count(note) == 2
