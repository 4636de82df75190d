import time

import latchlog
from latchlog.adapters.secrets import vault
from tests.vaults import retire_quickly, values_in
from tests.waiting import until

DEFINITIONS = """
jobs:
  Remote: {run: x, agent: away, env: {WORD: "[[Word]]"}}
  Tell: {run: 'printf %s "$WORD" > told', env: {WORD: "[[Word]]"}}
"""


def secret(value):
    return latchlog.SetProperty("Word", value, secret=True)


async def test_versions_are_destroyed_once_nothing_can_use_them(tmp_path, monkeypatch):
    retire_quickly(monkeypatch)
    (tmp_path / "jobs.yaml").write_text(DEFINITIONS)
    home = tmp_path / "home"
    async with latchlog.open(home, tmp_path / "jobs.yaml") as engine:
        await engine.execute(secret("for the agent"))
        remote = await engine.submit("Remote")
        await engine.execute_many([secret(f"word {number}") for number in range(50)])
        await until(lambda: values_in(home) == {"for the agent", "word 49"})

        await engine.execute(secret("word 7"))
        await engine.execute(latchlog.KillJob(remote))
        await until(lambda: values_in(home) == {"word 7"})
        await engine.wait(await engine.submit("Tell"))
        assert (tmp_path / "told").read_text() == "word 7"

        await engine.execute(latchlog.DeleteProperty("Word"))
        await until(lambda: not any((home / "secrets").iterdir()))
        assert not engine._node.vault.values()


async def test_a_version_that_is_stored_again_meanwhile_is_spared(tmp_path):
    version = await vault.FileVault(tmp_path).store("Word", "one")
    restarted = vault.FileVault(tmp_path)
    began_s = time.monotonic()
    assert await restarted.settled_versions(began_s) == {version}
    await restarted.store("Word", "one")
    await restarted.destroy({version}, began_s)
    assert values_in(tmp_path) == {"one"}
