"""Decrypting private events for a reader.

Every answer and every page of entries passes through here, once an event has been private. So a new read or field is
covered without knowing of them, and what a read forgets to pass stays encrypted.
"""

import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from latchlog.engine.log.event_keys import EventKeys, decrypt
from latchlog.engine.model.commits import decode, encode_lines
from latchlog.engine.model.private import ENCRYPTED, MARK

T = TypeVar("T")

ERASED = "(erased)"
PRIVATE = "(private)"
MOST_DATA_CHARACTERS_IN_TEXT = 200

_encode = msgspec.json.Encoder(enc_hook=str).encode


async def reveal(keys: EventKeys, value: T) -> T:
    """A copy of an answer, with its data and comments in the clear, in sentences too."""
    ids = _ids_in(_encode(value))
    return Revealer(keys, await keys.load(ids)).value(value) if ids else value


async def reveal_lines(keys: EventKeys, texts: list[bytes]) -> list[bytes]:
    """As `reveal`, for pieces of the log. A line that holds nothing private keeps its bytes."""
    ids = _ids_in(b"".join(texts))
    if not ids:
        return texts
    revealer = Revealer(keys, await keys.load(ids))

    def revealed(line: bytes) -> bytes:
        return encode_lines(revealer.value(decode(line))) if MARK.encode() in line else line

    return [b"".join(map(revealed, text.splitlines(keepends=True))) for text in texts]


class Revealer:
    def __init__(self, keys: EventKeys, loaded: dict[str, bytes]) -> None:
        self._keys = keys
        self._loaded = loaded

    def value(self, value: T, field: str = "") -> T:
        copy: Any = value
        if type(value) is str and MARK in copy:
            whole = ENCRYPTED.fullmatch(copy) if field == "data" else None
            copy = self._plain(whole) if whole else ENCRYPTED.sub(self._as_text, copy)
        elif isinstance(value, Struct) and _is_marked(value):
            copy = replace(value, **{name: self.value(getattr(value, name), name) for name in value.__struct_fields__})
        elif type(value) in (list, tuple):
            copy = type(copy)(map(self.value, copy))
        elif type(value) is dict:
            copy = {key: self.value(item) for key, item in copy.items()}
        return copy  # type: ignore[no-any-return]

    def _plain(self, found: re.Match[str]) -> Any:
        if self._keys.is_erased(found["id"]):
            return ERASED
        if key := self._loaded.get(found["id"]):
            with suppress(ValueError):
                return decrypt(key, found["kind"], found["ciphertext"])
        return PRIVATE

    def _as_text(self, found: re.Match[str]) -> str:
        plain = self._plain(found)
        if isinstance(plain, str) and (found["kind"] == "comment" or plain in (ERASED, PRIVATE)):
            return plain
        text = msgspec.json.encode(plain).decode()
        return text if len(text) <= MOST_DATA_CHARACTERS_IN_TEXT else text[:MOST_DATA_CHARACTERS_IN_TEXT] + "…"


def _is_marked(value: Struct) -> bool:
    """Whether it holds anything encrypted. Encoding it takes a small part of the time that copying it would."""
    return MARK.encode() in _encode(value)


def _ids_in(encoded: bytes) -> set[str]:
    return {found["id"] for found in ENCRYPTED.finditer(encoded.decode())} if MARK.encode() in encoded else set()
