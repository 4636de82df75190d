"""Secrets on several nodes. The encrypted files travel through the shared values, and the key never does."""

from collections.abc import Collection, Mapping
from pathlib import Path

from anyio import to_thread

from latchlog.adapters.secrets.vault import FOLDER, KEY_FILE, KEY_VARIABLE, VERSION, FileVault
from latchlog.adapters.system.durable_files import write_atomically
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable
from latchlog.engine.ports import SharedValues

SPACE = "secrets"

_ADVICE = f"give every node the same {KEY_VARIABLE}, or the same {KEY_FILE} in its home"


def encrypted_secrets(home: Path) -> dict[str, bytes]:
    """The encrypted files of a home's secrets, by version."""
    return {path.name: path.read_bytes() for path in (home / FOLDER).glob("*") if VERSION.fullmatch(path.name)}


def add_encrypted_secrets(home: Path, encrypted: Mapping[str, bytes]) -> None:
    folder = home / FOLDER
    try:
        for version, content in encrypted.items():
            if VERSION.fullmatch(version) and not (folder / version).exists():
                folder.mkdir(0o700, exist_ok=True)
                write_atomically(folder / version, content, replace=True)
    except OSError as error:
        raise Unavailable(f"can't store secrets in {folder}: {error.strerror}") from None


class SharedVault(FileVault):
    def __init__(self, home: Path, shared: SharedValues) -> None:
        super().__init__(home)
        self._shared = shared

    async def store(self, name: str, value: str) -> str:
        # A key made here would be one that no other node has.
        if not self._given_key and not (self._home / KEY_FILE).exists():
            raise Refused("not_allowed", f"secrets need a key; {_ADVICE} (`openssl rand -hex 32` makes one)")
        return await super().store(name, value)

    async def fetch(self) -> str | None:
        """Takes in what other nodes stored, and says what is wrong if this one can't read it."""
        async with self._lock:
            return await self._fetch()

    async def _share(self, version: str) -> None:
        await self._shared.put(SPACE, version, (self._folder / version).read_bytes())

    async def _unshare(self, versions: set[str]) -> None:
        for version in versions:
            await self._shared.delete(SPACE, version)

    async def _shared_versions(self) -> Collection[str]:
        return await self._shared.items(SPACE)

    async def _fetch(self) -> str | None:
        encrypted = await self._shared.items(SPACE)
        await to_thread.run_sync(add_encrypted_secrets, self._home, encrypted)
        try:
            for version in filter(VERSION.fullmatch, encrypted):
                self._read(version)
        except (LatchlogError, OSError):
            return f"cannot read the secrets that other nodes stored; {_ADVICE}"
        return None
