import json

from tests.waiting import eventually


def test_the_exit_code_says_how_the_job_ended(live):
    assert "FinishedOk" in live("submit", "Echo", "--wait")
    assert "Failed, exit 3" in live("submit", "Fail", "--wait", code=1)
    assert "did not end within 200ms" in live.error("submit", "Blocked", "--wait", "--timeout", "200ms")


def test_a_terminal_shows_each_task_as_it_goes(live, tmp_path):
    with live.terminal("submit", "Gated", "-p", f"GATE={tmp_path / 'gate'}", "--wait") as terminal:
        terminal.expect("slow")
        assert b"quick" in terminal.shown and b"Running" in terminal.shown
        (tmp_path / "gate").touch()
        assert terminal.finish().endswith("Gated: FinishedOk\n")


def test_waiting_and_following_outlast_a_restart_on_another_port(cli, server, tmp_path):
    with (
        cli.started("submit", "Gated", "-p", f"GATE={tmp_path / 'gate'}", "--wait", "--json") as waiting,
        cli.started("log", "--follow", "--json") as following,
    ):
        followed = [json.loads(following.stdout.readline())]
        eventually(lambda: "slow  " in cli("job", "show", eventually(lambda: cli.lines("jobs"))[0]["id"]))
        server.kill()
        assert b"waiting for it" in waiting.stderr.readline()
        (tmp_path / "gate").touch()
        server.port = 0
        server.start()
        assert json.loads(waiting.stdout.read())["status"] == "FinishedOk"
        assert waiting.wait() == 0
        whole = cli.lines("log")
        followed += [json.loads(following.stdout.readline()) for _ in whole[1:]]
        assert followed == whole
