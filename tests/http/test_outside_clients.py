"""Tools that know nothing of Latchlog, against a real server."""

import json
import shutil
import subprocess
import sys

import jsonschema
import pytest

from latchlog.adapters.http.routes import ROUTES
from tests.http.helpers import do, finished_job, logged, metrics, raw_request


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl(server):
    def curl(path, *options):
        command = ["curl", "-fsSN", "--noproxy", "*", "-H", f"Authorization: Bearer {server.token}", *options]
        return subprocess.run([*command, server.url + path], check=True, capture_output=True, text=True).stdout

    position = json.loads(curl("/v1/commands", "-d", '{"type": "event.raise", "event": "Hr.In"}'))["position"]
    line = curl(f"/v1/log?after={position - 1}&limit=1")
    assert json.loads(line)["event"] == "Hr.In"
    assert f"\ndata: {line}\nevent: caught-up\n" in curl("/v1/log/stream?follow=false&event=Hr.In")


def test_prometheus(server):
    with server.http() as http:
        for _ in range(3):
            do(http, "event.raise", event="a/b ?#%2F é")
        do(http, "queue.hold", queue="default")
        job = do(http, "job.submit", job="Pay.Echo").json()["id"]
        scraped = metrics(http)
        do(http, "job.cancel", job=job)
        do(http, "queue.release", queue="default")
    assert scraped["latchlog_events_pending", "a/b ?#%2F é"] == 2
    assert scraped["latchlog_jobs", "Queued"] == scraped["latchlog_queue_queued", "default"] == 1
    assert scraped["latchlog_commit_seconds_count",] >= 5 and scraped["latchlog_healthy",] == 1


def test_entries_and_commands_fit_their_schemas(server):
    with server.http() as http:
        do(http, "job.mark_failed", job=finished_job(http, "Phased"))
        entries = jsonschema.Draft202012Validator(http.get("/v1/schemas/entries").json())
        commands = jsonschema.Draft202012Validator(http.get("/v1/schemas/commands").json())
        for entry in logged(http):
            entries.validate(entry)
    assert not entries.is_valid({"type": "event.raised"})
    assert commands.is_valid({"type": "job.kill", "job": 3}) and not commands.is_valid({"type": "job.kill", "jb": 3})


@pytest.mark.parametrize(
    ("asked", "status", "said"),
    [
        ("GET /v1/nothing", 404, "no route"),
        ("GET /v1/commands", 405, "no route"),
        ("GET /v1/jobs/x", 400, "id"),
        ("GET /v1/jobs/999999", 404, "no job"),
        ("GET /v1/jobs/999999/output", 404, "no job"),
        ("GET /v1/jobs?limit=1&limit=2", 400, "twice"),
        ("GET /v1/log?typ=x", 400, "did you mean 'type'"),
        ("GET /v1/log/stream?cursor=7", 400, "not a cursor"),
        ("POST /v1/commands?dry_run=true", 400, "no parameter"),
        ("POST /v1/commands", 400, "cannot be read"),
    ],
)
def test_errors_are_problem_documents(server, asked, status, said):
    with server.http() as http:
        response = http.request(*asked.split())
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status and said in response.json()["detail"]


def test_spare_slashes_are_ignored_and_a_path_tells_its_methods(server):
    with server.http() as http:
        assert http.get("/v1/me/").json() == http.get("/v1//me").json() == http.get("/v1/me").json()
        for method, status in (("OPTIONS", 204), ("PUT", 405), ("HEAD", 405)):
            response = http.request(method, "/v1/tokens")
            assert (response.status_code, response.headers["allow"]) == (status, "GET, OPTIONS, POST")


def test_nonsense_gets_a_problem_document(server):
    with raw_request(server, "hello\n\n") as connection:
        assert b"application/problem+json" in connection.recv(4096)


def test_output_is_never_taken_for_a_page_and_a_bom_is_read(server):
    with server.http() as http:
        headers = http.get(f"/v1/jobs/{finished_job(http, 'Pay.Echo')}/output").headers
        assert headers["content-type"].startswith("text/plain") and headers["x-content-type-options"] == "nosniff"
        answer = http.post("/v1/commands", content='\ufeff\r\n[{"type": "message", "text": "hi"}]\r\n').json()
        assert "position" in answer[0]


def test_schemathesis_finds_no_server_error(own_server, tmp_path):
    with own_server.http() as http:
        finished_job(http, "Phased")
        # While this event is live, no definitions that lack it can be applied.
        do(http, "event.raise", event="Pay.In").raise_for_status()
        described = http.get("/openapi.json").json()
    assert sum(map(len, described["paths"].values())) == len(ROUTES)
    # It must neither wait on a stream, nor apply made-up definitions, whose commands and file rules would be live.
    fixed = '[parameters]\n"query.follow" = false\n"query.wait" = 0\n"query.dry_run" = true\n'
    (tmp_path / "schemathesis.toml").write_text(fixed)
    for operations in described["paths"].values():
        for operation in operations.values():
            for parameter in operation["parameters"]:
                if parameter["name"] in ("follow", "dry_run"):
                    parameter["required"] = True
    (tmp_path / "openapi.json").write_text(json.dumps(described))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--url", own_server.url]
    command += ["--header", f"Authorization: Bearer {own_server.token}", "--checks", checks, "--phases", "fuzzing"]
    command += ["--max-examples", "15", "--generation-deterministic", "--suppress-health-check", "all"]
    result = subprocess.run(
        command, cwd=tmp_path, env=own_server.env | {"NO_PROXY": "*"}, capture_output=True, text=True
    )
    assert result.returncode == 0 and f"Tested: {len(ROUTES)}" in result.stdout, result.stdout + result.stderr
    with own_server.http() as http:
        assert len(logged(http, type="definitions.applied")) == 1
