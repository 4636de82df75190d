"""The commands and routes, against a real server."""

import json
from datetime import UTC, datetime

import msgspec
import pytest

from latchlog.engine.model.errors import Refused, Unavailable
from tests.cli.running import Cli
from tests.replaying import assert_home_replays
from tests.rules.harness import loaded
from tests.server import Server

DEFINITIONS = """
events: {Feed: {}, Pay.Go: {}}
jobs:
  Load: {wait: [{event: Feed, auto_submit: always, clears: true}], raise: [Pay.Go]}
  Pay.Out: {wait: [{event: Pay.Go, auto_submit: always, clears: true}]}
"""
OTHER = DEFINITIONS.replace(", raise: [Pay.Go]", "")
COMMENT = "=private \x1b]0;x\x07<script>\nforged line"


@pytest.fixture
async def server(tmp_path):
    with Server(tmp_path / ".latchlog", DEFINITIONS) as server:
        async with server.connect() as server.admin:
            server.raised = (await server.admin.raise_event("Feed", comment=COMMENT)).position
            yield server


async def test_a_remote_auditor_needs_only_a_token_and_then_only_the_export(server, tmp_path):
    (dispatcher := tmp_path / "dispatcher").mkdir()
    cli = Cli(dispatcher)
    remote = {"LATCHLOG_URL": server.url, "LATCHLOG_TOKEN": await server.admin.create_token("audit", "auditor")}
    (dispatcher / "checkpoint").write_text(cli("checkpoint", env=remote))
    (dispatcher / "other.yaml").write_text(OTHER)
    assert "proves the history" in cli("verify", "--checkpoint", "checkpoint", env=remote)
    assert "No difference" in cli("replay", env=remote)
    cli("export", "log.jsonl", env=remote)
    told = cli("why", "Pay.Out", env=remote)
    assert "by admin" in told and r"\x1b]0;x\x07<script>\nforged line" in told and "\x1b" not in told
    assert cli.json("status", "--at", server.raised, env=remote)["events"]["Feed"]["status"] == "Raised"
    assert cli.json("definitions", "--at", "1d", env=remote) == {}
    assert "does not allow" in cli.error("backup", "copy", env=remote)

    assert "No checkpoint was given" in cli("verify", "--export", "log.jsonl")
    what_if = cli("replay", "--export", "log.jsonl", "--definitions", "other.yaml", code=1)
    assert "recorded: Pay.Out" in what_if and "1 of " in what_if and "\x1b" not in what_if
    (dispatcher / "log.jsonl").write_bytes((dispatcher / "log.jsonl").read_bytes().replace(b"private", b"public"))
    assert cli.json("verify", "--export", "log.jsonl", code=1)["fault"]["first"] == server.raised
    assert "FAILED" in cli("replay", "--export", "log.jsonl", code=1)
    assert not cli.home.exists()


async def test_the_routes_that_check_on_the_server(server):
    with server.http() as http:
        checkpoint = http.get("/v1/checkpoint").json()
        assert http.get("/v1/verify", params=checkpoint).json()["proven"] == checkpoint["position"]
        assert not http.get("/v1/verify", params=checkpoint | {"hash": "0"}).json()["ok"]
        assert http.post("/v1/replay").json()["ok"]
        assert http.post("/v1/replay", content=msgspec.json.encode(loaded(OTHER))).json()["differing"] == 1
        for path in ("/v1/verify?position=1", "/v1/status?at=soon", "/v1/status?at=2027-01-01T00:00:00"):
            assert http.get(path).json()["reason"] == "invalid"


async def test_an_export_can_end_early(server, tmp_path):
    end = await server.admin.checkpoint()
    await server.admin.raise_event("Feed")
    assert await server.admin.export(tmp_path / "remote.jsonl", until=server.raised) == end
    cli = Cli(tmp_path)
    assert cli.json("export", "local.jsonl", "--until", end.position)["hash"] == end.hash
    with server.http() as http:
        streamed = http.get("/v1/export", params={"until": end.position}).content
        assert streamed == (tmp_path / "remote.jsonl").read_bytes() == (tmp_path / "local.jsonl").read_bytes()
        assert [http.get("/v1/export", params={"until": bad}).json()["reason"] for bad in (0, 999)] == ["invalid"] * 2
    assert "a position in the log" in cli.error("export", "beyond.jsonl", "--until", 999)
    assert "so it was kept" in cli.error("export", "local.jsonl", "--until", 1)


async def test_a_scoped_token_sees_nothing_else(server):
    async with server.connect(await server.admin.create_token("pay", "auditor", ["Pay.*"])) as scoped:
        shown = msgspec.json.encode([await scoped.why("Pay.Out"), await scoped.status(at=server.raised)]).decode()
        assert "Pay.Go" in shown and not [word for word in ("private", "Feed", "Load") if word in shown]
        for denied in (scoped.why("Load"), scoped.why(server.raised), scoped.verify(), scoped.definitions(at=3)):
            with pytest.raises(Refused) as caught:
                await denied
            assert caught.value.reason == "denied"


async def test_a_remote_check_names_a_damaged_or_missing_archive(server):
    path = server.home / (await server.admin.archive(datetime.now(UTC))).file
    assert (await server.admin.replay()).ok
    path.write_bytes(b"rot")
    assert path.name in (await server.admin.verify()).fault.text
    path.unlink()
    with pytest.raises(Unavailable, match=path.name):
        await server.admin.verify()


async def test_after_a_restore_a_cursor_from_the_lost_history_is_refused(server, tmp_path):
    def last_cursor():
        with server.http() as http:
            lines = http.get("/v1/log/stream?follow=false").text.splitlines()
        return [line.removeprefix("id: ") for line in lines if line.startswith("id: ")][-1]

    cli, token = Cli(tmp_path), await server.admin.create_token("gone", "operator")
    assert "Archived" in cli("archive", "--before", "0s")
    kept = last_cursor()
    assert "archives/" in cli("backup", "backup.db", env={"LATCHLOG_URL": server.url, "LATCHLOG_TOKEN": server.token})
    await server.admin.revoke_token("gone")
    lost = last_cursor()
    assert "another engine" in cli.error("restore", "backup.db")
    server.stop()
    assert "will start paused" in cli("restore", "backup.db")
    assert "Verifying" in cli.on_terminal("verify")
    server.start()
    with server.http() as http, server.http(token) as revoked:
        assert http.get("/v1/status").json()["paused"]
        assert revoked.get("/v1/status").status_code == 401
        refusal = http.get("/v1/log/stream?follow=false", headers={"Last-Event-ID": lost})
        assert refusal.status_code == 409 and "restored" in refusal.json()["detail"]
        resumed = http.get("/v1/log/stream?follow=false", headers={"Last-Event-ID": kept}).text
        types = [json.loads(frame.splitlines()[0])["type"] for frame in resumed.split("data: ")[1:3]]
        assert types == ["log.copied", "log.restored"]
    assert_home_replays(server.home)
    assert_home_replays(*(server.home / "replaced").iterdir())
