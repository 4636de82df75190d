"""Commits as JSON Lines: a line that names each commit, and then its entries exactly as stored."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterable, AsyncIterator, Iterable

import msgspec
from msgspec import Struct

from latchlog.engine.model.commits import Commit, CorruptLog
from latchlog.engine.model.errors import LatchlogError, Unavailable

_OPENING = b'{"commit":'
_FAILURE = b'null,"error":'
_BETWEEN = b"\n" + _OPENING
# No store holds a larger commit.
MOST_COMMIT_BYTES = 2**30


class _Seal(Struct, gc=False):
    first: int
    last: int
    hash: str


_encode = msgspec.json.Encoder().encode
_decode_seal = msgspec.json.Decoder(_Seal).decode


def exported(commits: Iterable[Commit]) -> bytes:
    return b"".join(b"%b%b}\n%b" % (_OPENING, _encode(_Seal(c.first, c.last, c.hash)), c.data) for c in commits)


def exported_failure(error: LatchlogError) -> bytes:
    """Ends an export that is being streamed, when the log cannot be read on."""
    return b"%b%b%b}\n" % (_OPENING, _FAILURE, _encode([isinstance(error, CorruptLog), str(error)]))


def commits_in(text: bytes) -> Iterable[Commit]:
    """Reads whole commits. Whether they are sound is the chain's to say."""
    _check_opening(text)
    # JSON holds no raw carriage return, so any that is here came from copying the file as text.
    for piece in text.replace(b"\r\n", b"\n").rstrip()[len(_OPENING) :].split(_BETWEEN):
        line, _, data = piece.partition(b"\n")
        try:
            if line.startswith(_FAILURE):
                is_damaged, message = msgspec.json.decode(line[len(_FAILURE) : -1], type=tuple[bool, str])
                raise (CorruptLog if is_damaged else Unavailable)(message)
            seal = _decode_seal(line.removesuffix(b"}"))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise CorruptLog(f"a line that names a commit cannot be read: {error}") from None
        yield Commit(seal.first, seal.last, seal.hash, data + b"\n")


async def pages_in(chunks: AsyncIterable[bytes]) -> AsyncIterator[list[Commit]]:
    """Reads an export that comes in pieces of any size."""
    held = bytearray()
    async for chunk in chunks:
        searched = max(0, len(held) - len(_BETWEEN))
        held += chunk
        if held.startswith(BOM_UTF8):
            del held[: len(BOM_UTF8)]
        if len(held) >= len(_OPENING):
            _check_opening(held)
        if end := held.rfind(_BETWEEN, searched) + 1:
            for page in _sound_part_first(bytes(held[:end])):
                yield page
            del held[:end]
        elif len(held) > MOST_COMMIT_BYTES:
            raise CorruptLog(f"a commit is over {MOST_COMMIT_BYTES:,} bytes long")
    for page in _sound_part_first(bytes(held)) if held else ():
        yield page


def _sound_part_first(text: bytes) -> Iterable[list[Commit]]:
    """Gives what precedes an unreadable line before failing, so that the fault is placed exactly."""
    page: list[Commit] = []
    try:
        page.extend(commits_in(text))
    except CorruptLog:
        if page:
            yield page
        raise
    yield page


def _check_opening(text: bytes | bytearray) -> None:
    if not text.startswith(_OPENING):
        raise CorruptLog("it does not begin with a line that names a commit, as `latchlog export` writes it in UTF-8")
