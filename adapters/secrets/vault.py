"""Keeps secrets encrypted, in one file for each version. The log holds only the version.

A version is an HMAC of the secret's name and value, so the same secret always gets the same one and the log gives
nothing to guess against. Its file holds a nonce and the AES-GCM ciphertext, bound to the version. Both keys derive from
`LATCHLOG_SECRET_KEY` or `secret.key`. A version's value never changes, and `retirement.py` says when it goes.
"""

import hmac
import math
import os
import re
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
from anyio import to_thread

from latchlog.adapters.system.durable_files import sync_folder, write_atomically
from latchlog.engine.model.errors import LatchlogError, Unavailable
from latchlog.engine.model.records import Resolved, Secret

KEY_VARIABLE = "LATCHLOG_SECRET_KEY"
KEY_FILE = "secret.key"
FOLDER = "secrets"
MIN_KEY_CHARACTERS = 32

# A version is stored before the command that names it is decided, and a batch stores all its secrets first. So a new
# version has settled once nothing was stored for a moment or, under endless rotation, once it is old.
_QUIET_S = 2.0
_SETTLED_AFTER_S = 600.0
_COARSEST_TICK_S = 2.0
_NONCE_BYTES = 12
VERSION = re.compile("[0-9a-f]{32}")


class FileVault:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._folder = home / FOLDER
        self._given_key = os.environb.get(KEY_VARIABLE.encode())
        self._values: dict[str, str] = {}
        self._folder_name = os.fsencode(self._folder)
        # When the folder had last changed, as of the last time that all of it was read.
        self._read_as_of_s: float | None = None
        self._lock = anyio.Lock()
        self._stored_at_s: dict[str, float] = {}

    async def store(self, name: str, value: str) -> str:
        """Returns the value's version, once it is durable."""
        async with self._lock:
            try:
                version = await to_thread.run_sync(self._store, name, value)
            except OSError as error:
                raise Unavailable(f"can't store the secret {name!r} in {self._folder}: {error.strerror}") from None
            await self._share(version)
            self._stored_at_s[version] = time.monotonic()
        return version

    async def settled_versions(self, moment_s: float) -> set[str]:
        """The versions whose commands had been sent by that moment of the monotonic clock."""
        async with self._lock:
            return self._settled_versions(moment_s)

    async def destroy(self, versions: set[str], moment_s: float) -> None:
        """Destroys versions that had settled by that moment, unless they were stored again since."""
        async with self._lock:
            versions = versions & self._settled_versions(moment_s)
            await self._unshare(versions)
            await to_thread.run_sync(self._remove, versions)

    async def destroy_copies(self, versions: set[str], moment_s: float) -> None:
        """On a standby, destroys those of the versions that the leader has destroyed."""
        async with self._lock:
            gone = (versions & self._settled_versions(moment_s)).difference(await self._shared_versions())
            await to_thread.run_sync(self._remove, gone)

    def reveal(self, text: Resolved) -> str:
        if isinstance(text, str):
            return text
        return "".join(piece if isinstance(piece, str) else self._reveal(piece) for piece in text)

    def values(self) -> Collection[str]:
        """Every stored value, for masking. Those that can't be read are left out: no task was given them either."""
        # Every launch asks, so an unchanged folder must cost little, and a missing one no exception.
        if os.access(self._folder_name, os.F_OK):
            with suppress(OSError):
                if (changed_s := os.stat(self._folder_name).st_ctime) != self._read_as_of_s:
                    self._read_all(changed_s)
        return set(self._values.values())

    def _read_all(self, changed_s: float) -> None:
        # A file system's clock is coarse, so a change just after the last may leave the folder's time as it is.
        is_final = changed_s < time.time() - _COARSEST_TICK_S
        for version in self._versions():
            try:
                self._read(version)
            except (LatchlogError, OSError):
                is_final = False
        self._read_as_of_s = changed_s if is_final else None

    async def _share(self, version: str) -> None:
        """A vault that has other nodes sends the version to them."""

    async def _unshare(self, versions: set[str]) -> None:
        """A vault that has other nodes takes the versions back from them."""

    async def _shared_versions(self) -> Collection[str]:
        return self._versions()

    def _settled_versions(self, moment_s: float) -> set[str]:
        if not self._folder.is_dir():
            return set()
        stored_at_s = self._stored_at_s
        is_quiet = max(stored_at_s.values(), default=-math.inf) < moment_s - _QUIET_S
        latest_s = moment_s if is_quiet else moment_s - _SETTLED_AFTER_S
        return {version for version in self._versions() if stored_at_s.get(version, -math.inf) < latest_s}

    def _remove(self, versions: set[str]) -> None:
        for version in versions:
            (self._folder / version).unlink(missing_ok=True)
            self._values.pop(version, None)
            self._stored_at_s.pop(version, None)

    def _versions(self) -> list[str]:
        return [name for name in os.listdir(self._folder) if VERSION.fullmatch(name)]

    def _derive_key(self, purpose: bytes) -> bytes:
        path = self._home / KEY_FILE
        if not self._given_key and not path.exists():
            raise LatchlogError(
                f"the key is missing; restore {path} or set {KEY_VARIABLE}, or remove {self._folder} to start again"
            )
        key = (self._given_key or path.read_bytes()).strip()
        if len(key) < MIN_KEY_CHARACTERS:
            source = KEY_VARIABLE if self._given_key else path
            raise LatchlogError(
                f"the key in {source} is shorter than {MIN_KEY_CHARACTERS} characters; "
                "`openssl rand -hex 32` makes a good one"
            )
        return hmac.digest(key, purpose, "sha256")

    def _store(self, name: str, value: str) -> str:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self._home.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        sync_folder(self._home)
        stored = self._versions()
        if not stored and not self._given_key:
            write_atomically(self._home / KEY_FILE, f"{secrets.token_hex(32)}\n".encode(), replace=False)
        plain = value.encode(errors="surrogatepass")
        version = hmac.digest(self._derive_key(b"version"), ascii(name).encode() + plain, "sha256")[:16].hex()
        # Under two keys, no node could read them all.
        if stored and version not in stored and not self.values():
            raise LatchlogError(f"the secrets in {self._folder} were stored with another key; use that key")
        nonce = secrets.token_bytes(_NONCE_BYTES)
        ciphertext = AESGCM(self._derive_key(b"encryption")).encrypt(nonce, plain, version.encode())
        write_atomically(self._folder / version, nonce + ciphertext, replace=True)
        self._values[version] = value
        return version

    def _read(self, version: str) -> str:
        if version not in self._values:
            from cryptography.exceptions import InvalidTag
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM

            content = (self._folder / version).read_bytes()
            cipher = AESGCM(self._derive_key(b"encryption"))
            try:
                plain = cipher.decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], version.encode())
            except (InvalidTag, ValueError):
                raise LatchlogError("it was stored with another key, or its file is damaged") from None
            self._values[version] = plain.decode(errors="surrogatepass")
        return self._values[version]

    def _reveal(self, secret: Secret) -> str:
        cause = f"it is not in {self._folder}; restore that folder or set the secret again"
        try:
            if VERSION.fullmatch(secret.version):
                return self._read(secret.version)
        except FileNotFoundError:
            pass
        except (OSError, LatchlogError) as error:
            cause = str(error)
        raise LatchlogError(f"can't read the secret {secret.name!r}: {cause}")
