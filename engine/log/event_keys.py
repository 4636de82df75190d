"""The keys that encrypt private events: one for each event and key, among the values that every node shares.

A key is durable before anything is encrypted with it. Once the log says that it is erased, it is never given out again,
whether or not it has been destroyed yet, and even if an old copy of it comes back.
"""

import asyncio
import hmac
import secrets
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec

from latchlog.engine.model.errors import Refused, Unavailable
from latchlog.engine.model.private import HASH_CHARACTERS, MARK
from latchlog.engine.ports import SharedValues
from latchlog.projections.state import State

# A space is read whole, so the keys are spread over many.
SPACES = [f"keys{number:02x}" for number in range(256)]
MOST_KEPT_READY = 100_000
SPACES_AT_ONCE = 16

_KEY_BYTES = 32
_NONCE_BYTES = 12
_encode = msgspec.json.Encoder(order="deterministic").encode


class EventKeys:
    """`state` gives the present state. Without `store`, as for an export, nothing can be read.

    Only if the state `follows_log`, and so learns of erasures, are the keys that were read kept for the next reader."""

    def __init__(
        self, state: Callable[[], State], store: SharedValues | None = None, *, follows_log: bool = False
    ) -> None:
        self.store = store
        # The ids that this home has seen erased. A log that was restored may not know of them.
        self.erased_here: set[str] = set()
        self._state = state
        # The id and the key to encrypt with, by prefix.
        self._ready: dict[str, tuple[str, bytes]] = {}
        self._follows_log = follows_log
        self._loaded: dict[str, bytes] = {}
        self._made_lists: list[list[str]] = []

    @property
    def in_use(self) -> bool:
        return self._state().has_had_private_events

    def is_erased(self, id: str) -> bool:
        return id in self._state().erased_keys or id in self.erased_here

    def is_ready(self, prefix: str) -> bool:
        return prefix in self._ready and not self.is_erased(self._ready[prefix][0])

    async def make_ready(self, prefixes: Collection[str]) -> None:
        """Finds or makes a key for each, so that `encrypt` need not wait. Only the commit loop calls it."""
        if self.store is None:
            raise Unavailable("this engine has nowhere to keep the keys of private events")
        if len(self._ready) > MOST_KEPT_READY:
            self._ready.clear()
        missing = (prefix for prefix in prefixes if not self.is_ready(prefix))
        await in_each_space(missing, partial(self._make_ready_in, self.store))

    async def _make_ready_in(self, store: SharedValues, space: str, wanted: set[str]) -> None:
        stored = await store.items(space)
        ids = {id[: 2 * HASH_CHARACTERS]: id for id in sorted(stored) if not self.is_erased(id)}
        new = {prefix: prefix + secrets.token_hex(4) for prefix in wanted if prefix not in ids}
        if made := {id: secrets.token_bytes(_KEY_BYTES) for id in new.values()}:
            await store.update(space, made)
        for each in self._made_lists:
            each.extend(made)
        for prefix in wanted:
            id = ids.get(prefix) or new[prefix]
            self._ready[prefix] = (id, made.get(id) or stored[id])

    def encrypt(self, prefix: str, kind: str, value: object, occasion: str) -> str:
        """The same value on the same `occasion` gives the same text, so that a retried command is recognized."""
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        if not self.is_ready(prefix):
            raise Refused("conflict", "the event entered in this same batch; send the command again")
        id, key = self._ready[prefix]
        plain = _encode(value)
        nonce = hmac.digest(_derived(key, b"nonce"), _encode([kind, occasion]) + plain, "sha256")[:_NONCE_BYTES]
        ciphertext = AESGCM(_derived(key, b"encryption")).encrypt(nonce, plain, kind.encode())
        return f"{MARK}{kind}:{id}:{b64encode(nonce + ciphertext).decode()}"

    async def load(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Those of the keys that exist and are not erased."""
        wanted = {id for id in ids if not self.is_erased(id)}
        keys = {id: self._loaded[id] for id in wanted if id in self._loaded}
        if self.store is not None:
            for space, missing in by_space(wanted - keys.keys()).items():
                stored = await self.store.items(space)
                keys |= {id: stored[id] for id in missing if id in stored}
                self._keep(stored)
        return {id: key for id, key in keys.items() if not self.is_erased(id)}

    async def ids_with(self, prefix: str) -> list[str]:
        """The stored keys of an event, or of one of its keys."""
        assert self.store is not None
        spaces = SPACES if len(prefix) == HASH_CHARACTERS else by_space([prefix])
        return [id for space in spaces for id in await self.store.items(space) if id.startswith(prefix)]

    @contextmanager
    def noting_new_ids(self) -> Iterator[list[str]]:
        """Gives a list that grows by each key that is made meanwhile."""
        made: list[str] = []
        self._made_lists.append(made)
        try:
            yield made
        finally:
            self._made_lists = [each for each in self._made_lists if each is not made]

    def forget_erased(self) -> None:
        for prefix in [prefix for prefix, (id, _) in self._ready.items() if self.is_erased(id)]:
            del self._ready[prefix]
        self._loaded = {id: key for id, key in self._loaded.items() if not self.is_erased(id)}

    def _keep(self, keys: dict[str, bytes]) -> None:
        if self._follows_log:
            if len(self._loaded) > MOST_KEPT_READY:
                self._loaded.clear()
            self._loaded |= {id: key for id, key in keys.items() if not self.is_erased(id)}


def decrypt(key: bytes, kind: str, ciphertext: str) -> Any:
    """Raises `ValueError` unless that key made it."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    content = b64decode(ciphertext)
    cipher = AESGCM(_derived(key, b"encryption"))
    try:
        return msgspec.json.decode(cipher.decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], kind.encode()))
    except InvalidTag:
        raise ValueError("it is damaged") from None


def by_space(ids: Iterable[str]) -> dict[str, set[str]]:
    """Groups ids, or their prefixes, by where they are stored."""
    spaces = defaultdict(set)
    for id in sorted(ids):
        spaces[SPACES[int(id[HASH_CHARACTERS : HASH_CHARACTERS + 2], 16)]].add(id)
    return spaces


async def in_each_space(ids: Iterable[str], change: Callable[[str, set[str]], Awaitable[None]]) -> None:
    """Calls `change` with each space and its ids. Several go on at once, since each mostly waits for the disk."""
    spaces = list(by_space(ids).items())
    # The first goes alone, so that a store which is away is waited for only once.
    if spaces:
        await change(*spaces[0])
    for start in range(1, len(spaces), SPACES_AT_ONCE):
        changes = [change(*each) for each in spaces[start : start + SPACES_AT_ONCE]]
        # All end before a failure is raised, so that none is still writing when the caller tries again.
        for outcome in await asyncio.gather(*changes, return_exceptions=True):
            if outcome is not None:
                raise outcome


def _derived(key: bytes, purpose: bytes) -> bytes:
    return hmac.digest(key, purpose, "sha256")
