"""The stored form of the log: commits of JSON Lines, each chained to the one before by SHA-256."""

from collections.abc import Sequence
from hashlib import sha256
from typing import TypeVar

import msgspec
from msgspec import Struct

from latchlog.engine.model.entries import BaseEntry, ClockJumped, Entry
from latchlog.engine.model.errors import LatchlogError

T = TypeVar("T")

PAGE_BYTES = 2**20
# A commit is split between decisions when it would be larger.
MOST_COMMIT_BYTES = 8 * 2**20

encode_lines = msgspec.json.Encoder().encode_lines
_entries: "msgspec.json.Decoder[Entry]" = msgspec.json.Decoder(Entry)


class CorruptLog(LatchlogError): ...


class Head(Struct, frozen=True, gc=False):
    """The end of a commit."""

    position: int = 0
    hash: str = "0" * 64


class Commit(Struct, frozen=True, gc=False):
    """The entries from position `first` to `last`, each a line of JSON that ends in a newline."""

    first: int
    last: int
    hash: str
    data: bytes

    @property
    def head(self) -> Head:
        return Head(self.last, self.hash)


def chained(previous_hash: str, data: bytes) -> str:
    digest = sha256(previous_hash.encode())
    digest.update(data)
    return digest.hexdigest()


def seal(entries: Sequence[BaseEntry], previous: Head) -> list[Commit]:
    """Encodes whole decisions as the next commit, or as several if they are very large."""
    data = encode_lines(entries)
    if len(data) > MOST_COMMIT_BYTES and (starts := _places_to_split(entries)):
        middle = starts[len(starts) // 2]
        earlier = seal(entries[:middle], previous)
        return earlier + seal(entries[middle:], earlier[-1].head)
    return [Commit(previous.position + 1, entries[-1].position, chained(previous.hash, data), data)]


def _places_to_split(entries: Sequence[BaseEntry]) -> list[int]:
    """Where each decision but the first begins.

    A jump of the clock stays with the input before it, which may already have the new time. If a crash left only that
    input in the log, the next start could not tell that the clock was set.
    """
    return [i for i, entry in enumerate(entries) if i and entry.cause is None and type(entry) is not ClockJumped]


def is_storable(entry: BaseEntry) -> bool:
    """Whether it can be written and read back. Commands are proved so on admission, and reports are trusted."""
    try:
        _entries.decode_lines(encode_lines([entry]))
    except (msgspec.MsgspecError, ValueError, TypeError, RecursionError):
        return False
    return True


def decode(data: bytes) -> list[Entry]:
    return decode_with(_entries, data)


def decode_with(decoder: "msgspec.json.Decoder[T]", data: bytes) -> list[T]:
    try:
        return decoder.decode_lines(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CorruptLog(f"an entry cannot be read ({error}); it is damaged, or from a newer Latchlog") from None
