"""Auditing a log that is kept in PostgreSQL."""

import latchlog
from latchlog.adapters.audit.files import read_export
from latchlog.engine.audit.chain import verify
from tests.replaying import assert_home_replays
from tests.rules.harness import loaded


async def test_a_log_in_postgresql(tmp_path, postgres_url):
    definitions = loaded("events: {In: {}}\njobs: {J: {wait: [{event: In, auto_submit: always, clears: true}]}}")
    async with latchlog.open(tmp_path / "home", definitions, store=postgres_url) as engine:
        raised = await engine.raise_event("In")
        assert (await engine.why("J")).cause.because[0].position == raised.position
        assert (await engine.status(at=raised.position)).events["In"].status == "Raised"
        assert (await engine.replay()).ok
        head = await engine.export(tmp_path / "export")
        await engine.backup(tmp_path / "log.db")
    assert (await verify(read_export(tmp_path / "export"), [head])).proven == head.position
    assert_home_replays(tmp_path)
