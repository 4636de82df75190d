"""How a private event's data and comments stand in the log: as text that names an encryption key and holds ciphertext.

The rules pass that text along and never open it. A key's id is a hash of the event's name, a hash of its key, and a
random part. So all of an event's or a key's ids share a prefix, and a key made after an erasure has a new id.
"""

import re
from collections.abc import Iterable
from hashlib import sha256

from msgspec import Struct

from latchlog.engine.model.records import TakenEvent

MARK = "encrypted:"
ENCRYPTED = re.compile(MARK + r"(?P<kind>data|comment):(?P<id>[0-9a-f]{40}):(?P<ciphertext>[A-Za-z0-9+/=]+)")
HASH_CHARACTERS = 16


class Erased(Struct, frozen=True):
    """The erasure is logged at `position`. It destroyed that many encryption `keys`: none, if it was done before."""

    position: int
    keys: int


def is_encrypted(value: object) -> bool:
    return type(value) is str and ENCRYPTED.fullmatch(value) is not None


def event_prefix(event: str) -> str:
    return _hash(event)


def key_prefix(event: str, key: str | None) -> str:
    return _hash(event) + _hash(f"{event}\n{key or ''}")


def key_ids_of(events: Iterable[TakenEvent]) -> tuple[str, ...]:
    """The encryption keys that open what a job took. Ciphertext that was copied from another event doesn't count."""
    ids: tuple[str, ...] = ()
    for event in events:
        for value in event.comment, event.data:
            found = ENCRYPTED.fullmatch(value) if type(value) is str and MARK in value else None
            if found and found["id"] not in ids and found["id"].startswith(key_prefix(event.event, event.key)):
                ids += (found["id"],)
    return ids


def _hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:HASH_CHARACTERS]
