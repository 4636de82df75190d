import asyncio
import subprocess
import sys

import pytest

from latchlog.adapters.secrets.vault import KEY_VARIABLE, FileVault
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.records import Secret


@pytest.fixture(autouse=True)
def no_given_key(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)


async def stored(home, value="hunter2", name="Password"):
    return Secret(name, await FileVault(home).store(name, value))


@pytest.mark.parametrize("value", ["hunter2", "", "Zoë\n\0\udc80"])
async def test_a_secret_survives_a_restart(tmp_path, value):
    secret = await stored(tmp_path, value)
    assert FileVault(tmp_path).reveal(("a:", secret, "@b")) == f"a:{value}@b"


async def test_versions_follow_key_name_and_value_and_old_ones_stay(tmp_path):
    first = await stored(tmp_path)
    assert await stored(tmp_path) == first
    others = [await stored(tmp_path, "new"), await stored(tmp_path, name="Other"), await stored(tmp_path / "other")]
    assert len({secret.version for secret in (first, *others)}) == 4
    assert FileVault(tmp_path).reveal((first,)) == "hunter2"
    assert FileVault(tmp_path).values() == {"hunter2", "new"}


async def test_files_are_private_and_encrypted(tmp_path):
    vault = FileVault(tmp_path)
    await vault.store("Password", "hunter2")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.stat().st_mode & 0o777 for path in files] == [0o600, 0o600]
    assert not any(b"hunter2" in path.read_bytes() for path in files)
    assert "hunter2" not in repr(vault)


async def test_first_secrets_stored_at_once_share_one_key(tmp_path):
    secrets = await asyncio.gather(*(stored(tmp_path, str(number)) for number in range(8)))
    assert FileVault(tmp_path).reveal(tuple(secrets)) == "01234567"


async def test_nodes_share_a_folder_with_a_given_key(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "k" * 32)
    standby = FileVault(tmp_path)
    assert not standby.values()
    secret = await stored(tmp_path)
    assert standby.values() == {"hunter2"}
    assert not (tmp_path / "secret.key").exists()
    monkeypatch.setenv(KEY_VARIABLE, "x" * 32)
    with pytest.raises(LatchlogError, match=r"'Password'.*another key"):
        FileVault(tmp_path).reveal((secret,))
    with pytest.raises(LatchlogError, match="another key"):
        await stored(tmp_path, "new")


async def test_a_weak_key_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "abc")
    with pytest.raises(LatchlogError, match="shorter than 32"):
        await stored(tmp_path)


async def test_a_lost_key_is_not_replaced(tmp_path):
    await stored(tmp_path)
    (tmp_path / "secret.key").unlink()
    with pytest.raises(LatchlogError, match="key is missing"):
        await stored(tmp_path, "new")
    assert not (tmp_path / "secret.key").exists()


async def test_a_damaged_secret_is_named_and_can_be_set_again(tmp_path):
    secret = await stored(tmp_path)
    (tmp_path / "secrets" / secret.version).write_bytes(b"cut")
    with pytest.raises(LatchlogError, match="damaged"):
        FileVault(tmp_path).reveal((secret,))
    await stored(tmp_path)
    assert FileVault(tmp_path).reveal((secret,)) == "hunter2"


@pytest.mark.parametrize("version", ["0" * 32, "../secret.key"])
async def test_a_missing_secret_is_named(tmp_path, version):
    await stored(tmp_path)
    with pytest.raises(LatchlogError, match="'Gone': it is not in"):
        FileVault(tmp_path).reveal((Secret("Gone", version),))


async def test_a_home_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LatchlogError, match="can't store the secret 'Password'"):
        await stored(tmp_path / "file")


def test_without_secrets_nothing_is_imported_or_written(tmp_path):
    program = (
        "import sys, pathlib; from latchlog.adapters.secrets.vault import FileVault;"
        "vault = FileVault(pathlib.Path.cwd());"
        "print(vault.reveal('x'), len(vault.values()), 'cryptography' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "x 0 False\n"
    assert not list(tmp_path.iterdir())


async def test_the_folder_is_listed_again_only_when_it_has_changed(tmp_path, monkeypatch):
    await stored(tmp_path)
    monkeypatch.setattr("latchlog.adapters.secrets.vault._COARSEST_TICK_S", 0.02)
    await asyncio.sleep(0.05)
    vault = FileVault(tmp_path)
    assert vault.values() == {"hunter2"}
    with monkeypatch.context() as patch:
        patch.setattr(vault, "_versions", lambda: pytest.fail("it was listed"))
        assert vault.values() == {"hunter2"}
    await stored(tmp_path, "new")
    assert vault.values() == {"hunter2", "new"}
