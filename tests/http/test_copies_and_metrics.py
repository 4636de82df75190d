"""Who took a copy of the log is recorded, and each definition has its metrics."""

from anyio import to_thread

import latchlog
from tests.cli.in_process import run
from tests.http.helpers import do, finished_job, metrics, new_token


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


def test_each_definition_has_metrics(server, tmp_path):
    with server.http() as http:
        assert metrics(http)["latchlog_job_attempts_total", "Retried", "failed"] == 0
        failing = do(http, "job.submit", job="Retried", parameters={"FILE": str(tmp_path / "tries")}).json()["id"]
        http.get(f"/v1/jobs/{failing}?wait=60")
        do(http, "job.submit", job="Pay.Both")
        for count in (1, 2):
            finished_job(http, "Pay.Echo")
            seen = metrics(http)
            assert seen["latchlog_job_attempts_total", "Pay.Echo", "succeeded"] == count
            assert seen["latchlog_job_duration_seconds_count", "Pay.Echo"] == count
    assert seen["latchlog_job_attempts_total", "Retried", "failed"] == 1
    assert seen["latchlog_definition_jobs", "Pay.Both", "EventWait"] == 1
    assert seen["latchlog_job_last_success_seconds", "Pay.Echo"] > 0
