"""Who took a copy of the log is recorded."""

from anyio import to_thread

import latchlog
from tests.cli.in_process import run
from tests.cli.running import Cli
from tests.http.helpers import logged, new_token


async def test_each_way_of_taking_a_copy_is_logged_once(own_server, tmp_path):
    token = new_token(own_server, "auditor", name="ann")
    with own_server.http(token) as http:
        assert b'"type":"log.copied"' in http.get("/v1/export").content
    async with latchlog.connect(own_server.url, token) as client:
        await client.export(tmp_path / "log.jsonl")
        assert (await client.verify()).ok and (await client.replay()).ok
        await to_thread.run_sync(run, "backup", tmp_path / "copy.db", "--home", own_server.home)
        copies = [(each.actor, each.action) for each in await client.report_interventions() if "log." in each.action]
    assert copies == [("ann", "log.export"), ("ann", "log.export"), ("admin", "log.backup")]


async def test_an_embedded_engine_logs_its_copies(tmp_path):
    async with latchlog.open(tmp_path / "home", actor="nightly") as engine:
        await engine.backup(tmp_path / "copy.db")
        assert [(each.actor, each.kind) async for each in engine.entries(types=["log.*"])] == [("nightly", "backup")]


def test_a_remote_backup_is_logged_once_and_so_is_its_refusal(own_server, tmp_path):
    cli, auditor = Cli(tmp_path), new_token(own_server, "auditor")
    cli.env["LATCHLOG_URL"] = own_server.url
    with own_server.http() as http:
        before = len(logged(http))
        cli.error("backup", "copy.db", env={"LATCHLOG_TOKEN": auditor})
        cli("backup", "copy.db", env={"LATCHLOG_TOKEN": own_server.token})
        assert [entry["type"] for entry in logged(http)[before:]] == ["command.refused", "log.copied"]
