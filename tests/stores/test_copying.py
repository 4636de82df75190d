import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

import latchlog
from latchlog.adapters.audit.migrating import copy_log
from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.choosing import open_log
from latchlog.engine.model.errors import LatchlogError
from tests.program import PROGRAM, environment
from tests.replaying import assert_home_replays
from tests.waiting import until

DEFINITIONS = """
events: {Go: {}}
jobs: {Tell: {run: 'printf %s "$WORD" > told', env: {WORD: "[[Word]]"}}}
"""


@pytest.fixture
async def home(tmp_path):
    (path := tmp_path / "latchlog.yaml").write_text(DEFINITIONS)
    async with latchlog.open(tmp_path / "home", path) as engine:
        await engine.execute(latchlog.SetProperty("Word", "swordfish", secret=True))
        await engine._node.shared.put("cursors", "warehouse", b"7")
        for _ in range(3):
            await engine.execute_many([latchlog.RaiseEvent("Go", data="x" * 60_000)] * 20)
    return str(tmp_path / "home")


async def commits(home, url=None):
    async with open_log(Home(home), url) as log:
        return await log.read(0, 2**40)


async def test_a_log_goes_there_and_back_with_its_hashes_values_and_secrets(home, postgres_url, tmp_path):
    original = await commits(home)
    command = [*PROGRAM, "copy", home, postgres_url, "--json"]
    copied = json.loads(subprocess.run(command, env=environment(), capture_output=True, check=True).stdout)
    last = original[-1]
    assert copied == {"entries": last.last, "position": last.last, "hash": last.hash, "finished": True}
    assert await commits(home, postgres_url) == original

    async with latchlog.open(home, store=postgres_url) as engine:
        assert await engine._node.shared.items("cursors") == {"warehouse": b"7"}
        await engine._node.shared.delete("cursors", "warehouse")
        await engine.raise_event("Go")
    for target in (home, str(tmp_path / "new")):
        assert (await copy_log(postgres_url, target)).finished
        assert await commits(target) == await commits(home, postgres_url)

    (tmp_path / "new" / "secret.key").write_bytes((tmp_path / "home" / "secret.key").read_bytes())
    for target in (home, tmp_path / "new"):
        async with latchlog.open(target) as engine:
            assert await engine._node.shared.items("cursors") == {}
            assert (await engine.wait(await engine.submit("Tell"))).status == "FinishedOk"
        assert (tmp_path / "told").read_text() == "swordfish"
        assert_home_replays(target)


async def test_an_interrupted_copy_cannot_be_served_and_goes_on(home, postgres_url, tmp_path):
    def interrupt(share):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        await copy_log(home, postgres_url, interrupt)
    partial, whole = await commits(home, postgres_url), await commits(home)
    assert 0 < len(partial) < len(whole)
    with pytest.raises(LatchlogError, match="copy that was not finished"):
        await latchlog.open(tmp_path / "node", store=postgres_url).__aenter__()
    async with open_log(Home(home), postgres_url) as log:
        await until(lambda: log.vacant_epoch())
    assert (await copy_log(home, postgres_url)).entries == whole[-1].last - partial[-1].last
    assert await commits(home, postgres_url) == whole


async def test_a_copy_is_finished_only_once_the_source_has_stopped(home, postgres_url):
    async with latchlog.open(home):
        assert not (await copy_log(home, postgres_url)).finished
    assert (await copy_log(home, postgres_url)).finished
    assert await commits(home, postgres_url) == await commits(home)


async def test_a_target_in_use_or_with_other_history_is_refused(home, postgres_url, tmp_path):
    async with latchlog.open(tmp_path / "node", store=postgres_url):
        with pytest.raises(LatchlogError, match="stop it first"):
            await copy_log(home, postgres_url)
    before = await commits(home, postgres_url), await commits(home)
    for source, target in ((home, postgres_url), (postgres_url, home)):
        with pytest.raises(LatchlogError, match="history that the source lacks"):
            await copy_log(source, target)
    assert (await commits(home, postgres_url), await commits(home)) == before
    async with latchlog.open(tmp_path / "node", store=postgres_url), latchlog.open(home):
        pass


async def test_an_altered_source_is_refused(home, postgres_url):
    with closing(sqlite3.connect(Home(home).log)) as connection:
        connection.executescript(
            "DROP TRIGGER commits_never_change; UPDATE commits SET entries = replace(entries, 'xx', 'yy')"
        )
    with pytest.raises(LatchlogError, match="does not match its hash"):
        await copy_log(home, postgres_url)
