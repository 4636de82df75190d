"""What is left to an auditor who has only an export, and to tokens after a restore."""

import pytest

import latchlog
from tests.cli.running import Cli
from tests.server import Server

DEFINITIONS = """
events: {Feed: {}}
jobs: {Load: {wait: [{event: Feed, auto_submit: always, clears: true}]}}
"""


@pytest.fixture
async def exported(tmp_path):
    (definitions := tmp_path / "latchlog.yaml").write_text(DEFINITIONS)
    async with latchlog.open(tmp_path / "live", definitions) as engine:
        await engine.raise_event("Feed", comment="resent")
        await engine.export(tmp_path / "log.jsonl")
    return Cli(tmp_path)


async def test_an_export_makes_a_home_that_answers_but_does_not_run(exported):
    assert "for reading" in exported("copy", "log.jsonl", "evidence")
    assert "resent" in exported("why", "Load", "--home", "evidence")
    with pytest.raises(latchlog.LatchlogError, match="copied from an export"):
        async with latchlog.open(exported.folder / "evidence"):
            pass


async def test_a_restore_makes_such_a_home_run_as_its_refusal_says(exported):
    exported("copy", "log.jsonl", "evidence")
    exported("backup", "backup.db", "--home", "evidence")
    exported("restore", "backup.db", "--home", "evidence")
    async with latchlog.open(exported.folder / "evidence") as engine:
        assert (await engine.status()).paused


def test_an_export_is_copied_neither_altered_nor_over_a_log(exported):
    assert "has a log already" in exported.error("copy", "log.jsonl", "live")
    export = exported.folder / "log.jsonl"
    export.write_text(export.read_text().replace("resent", "forged"))
    assert "hash" in exported.error("copy", "log.jsonl", "evidence")


async def test_a_restore_leaves_only_the_admin_token_in_force(tmp_path):
    with Server(tmp_path / ".latchlog", DEFINITIONS) as server:
        async with server.connect() as admin:
            old = [await admin.create_token(name, "auditor") for name in ("kept", "revoked")]
            await admin.backup(tmp_path / "backup.db")
            await admin.revoke_token("revoked")
            old.append(await admin.create_token("late", "auditor"))
        server.stop()
        Cli(tmp_path)("restore", "backup.db")
        server.start()
        async with server.connect() as admin:
            assert await admin.tokens() == []
            new = [await admin.create_token(name, "auditor") for name in ("kept", "revoked", "late")]
        for token, status in [*((each, 401) for each in old), *((each, 200) for each in new)]:
            with server.http(token) as http:
                assert http.get("/v1/status").status_code == status
