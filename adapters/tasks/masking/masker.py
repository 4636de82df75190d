"""Hides secrets in a stream of bytes, wherever the stream is cut.

Each form of a secret (`secret_forms.py`) is looked for. Programs also break lines, indent them and add quotes and
backslashes, in too many ways to list. So a form is sought with that padding taken out of both it and the stream,
unless it is so short that ordinary words would then match.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import Literal

from latchlog.adapters.tasks.masking.secret_forms import forms_of

MASK = b"***"

_PADDING = b" \t\r\n\\'\""
_IS_CONTENT = bytes(byte not in _PADDING for byte in range(256))
_SHORTEST_PADDED_BYTES = 8
# Most lines end in a letter or two that some form begins with. Those are shown, or live output would lack its end.
_TELLING_BYTES = 4
# How much padding may follow the start of a secret before it is no longer held back.
_MOST_PADDING_BYTES = 2**16
# With fewer needles than this, searching for each is quicker than the index.
_FEW_NEEDLES = 32
_WORD_BYTES = {"Q": 8, "I": 4}

Span = tuple[int, int]


def secret_bytes(values: Iterable[str]) -> tuple[bytes, ...]:
    """The secrets to give a `Masker`."""
    return tuple(sorted({os.fsencode(stripped) for value in values if (stripped := value.strip())}))


def all_forms(secrets: Iterable[bytes]) -> tuple[bytes, ...]:
    return tuple({form for secret in secrets for form in forms_of(secret)})


class Masker:
    """Replaces each stretch covered by secrets, overlapping ones too, with one mask."""

    def __init__(self, secrets: Sequence[bytes]) -> None:
        self._needles = _needles_for(tuple(secrets)) if secrets else None
        self._held = b""
        # How much of what is held was already given out, as it is or under a mask.
        self._given = 0
        self._ends_in_mask = False

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        """Returns what is safe to show, holding back only an ending that could be the start of a secret."""
        if self._needles is None:
            return chunk
        data = self._held + chunk
        spans, keep_from, show_until = _search(data, *self._needles)
        if last:
            keep_from = show_until = len(data)
        pieces = []
        position = self._given
        for start, end in sorted(spans):
            if start >= show_until:
                break
            if end > position:
                if start >= position or not self._ends_in_mask:
                    pieces += [data[position:start], MASK]
                position = end
                self._ends_in_mask = True
        if position < show_until:
            pieces.append(data[position:show_until])
            position = show_until
            self._ends_in_mask = False
        self._held = data[keep_from:]
        self._given = position - keep_from
        return b"".join(pieces)


class _Needles:
    """Searches for many strings at once, at a cost that hardly grows with their number."""

    def __init__(self, needles: Collection[bytes]) -> None:
        self._by_start: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._short_starts = {needle[:size] for needle in needles for size in range(min(len(needle), _TELLING_BYTES))}
        self._longest = max(map(len, needles), default=0)
        self._unindexed: list[bytes] = []
        # Wherever a needle lies, one of the data's aligned machine words lies wholly within its first bytes.
        self._by_word: dict[Literal["Q", "I"], defaultdict[int, list[bytes]]] = {}
        for needle in needles:
            if len(needle) > _TELLING_BYTES:
                self._by_start[needle[:_TELLING_BYTES]].append(needle)
            if len(needles) < _FEW_NEEDLES or len(needle) < 2 * _WORD_BYTES["I"] - 1:
                self._unindexed.append(needle)
                continue
            word: Literal["Q", "I"] = "Q" if len(needle) >= 2 * _WORD_BYTES["Q"] - 1 else "I"
            index = self._by_word.setdefault(word, defaultdict(list))
            for offset in range(_WORD_BYTES[word]):
                index[_words(needle[offset:], word)[0]].append(needle)

    def spans(self, data: bytes) -> Iterator[Span]:
        candidates = set(self._unindexed)
        for word, index in self._by_word.items():
            for found in index.keys() & _words(data, word):
                candidates.update(index[found])
        for needle in candidates:
            start = -1
            while (start := data.find(needle, start + 1)) >= 0:
                yield start, start + len(needle)

    def unfinished_bytes(self, data: bytes) -> int:
        """The length of the longest ending of the data that more data could make a needle."""
        tail = data[max(len(data) - self._longest, 0) :]
        longest = next((size for size in range(_TELLING_BYTES - 1, 0, -1) if tail[-size:] in self._short_starts), 0)
        for beginning, needles in self._by_start.items():
            start = -1
            while 0 <= (start := tail.find(beginning, start + 1)) < len(tail) - longest:
                ending = tail[start:]
                if any(needle.startswith(ending) and needle != ending for needle in needles):
                    longest = len(ending)
        return min(longest, len(tail))


def _words(data: bytes, word: Literal["Q", "I"]) -> Sequence[int]:
    return memoryview(data)[: len(data) - len(data) % _WORD_BYTES[word]].cast(word)


@lru_cache(maxsize=8)
def _needles_for(secrets: tuple[bytes, ...]) -> tuple[_Needles, _Needles]:
    """What to find as it is, and what to find whatever its padding."""
    exact, unpadded = set(), set()
    for form in all_forms(secrets):
        content = form.translate(None, _PADDING)
        if len(content) >= _SHORTEST_PADDED_BYTES:
            unpadded.add(content)
        if len(content) < _SHORTEST_PADDED_BYTES or form != form.strip(_PADDING):
            exact.add(form)
    return _Needles(exact), _Needles(unpadded)


def _search(data: bytes, exact: _Needles, unpadded: _Needles) -> tuple[list[Span], int, int]:
    """Where the secrets are, from where the data could begin another, and up to where it can be shown."""
    content = data.translate(None, _PADDING)
    spans = list(exact.spans(data))
    if found := list(unpadded.spans(content)):
        offsets = list(compress(range(len(data)), data.translate(_IS_CONTENT)))
        spans += [(offsets[start], offsets[end - 1] + 1) for start, end in found]
    exact_from = len(data) - exact.unfinished_bytes(data)
    unfinished = unpadded.unfinished_bytes(content)
    padded_from = _start_of_last(unfinished, data)
    if len(data) - padded_from > unfinished + _MOST_PADDING_BYTES:
        padded_from = len(data)
    keep_from = min(exact_from, padded_from)
    is_harmless = unfinished < _TELLING_BYTES and data[-1:].isspace()
    return spans, keep_from, exact_from if is_harmless else keep_from


def _start_of_last(count: int, data: bytes) -> int:
    """Where the last `count` bytes that are not padding begin."""
    start = len(data)
    while count:
        start -= count
        count -= len(data[start : start + count].translate(None, _PADDING))
    return start
