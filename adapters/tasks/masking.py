"""Hides secret values in a stream of bytes, wherever the stream is cut."""

import os
from collections.abc import Iterable, Sequence

MASK = b"***"


def secret_bytes(values: Iterable[str]) -> tuple[bytes, ...]:
    """What to look for. White space around a value is left out, since shells and programs often drop it."""
    return tuple({os.fsencode(stripped) for value in values if (stripped := value.strip())})


class Masker:
    """Replaces each stretch covered by secrets, overlapping ones too, with one mask."""

    def __init__(self, secrets: Sequence[bytes]) -> None:
        self._secrets = secrets
        self._held = b""
        # How much of what is held lies under a mask already given out.
        self._covered = 0

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        """Returns what is safe to show, holding back only an ending that could be the start of a secret."""
        if not self._secrets:
            return chunk
        data = self._held + chunk
        cut = len(data) if last else min(_unfinished_at(data, secret) for secret in self._secrets)
        pieces = []
        position = self._covered
        for start, end in sorted(span for secret in self._secrets for span in _spans(data, secret)):
            if start >= cut:
                break
            if start >= position:
                pieces += [data[position:start], MASK]
            position = max(position, end)
        pieces.append(data[position:cut])
        self._held = data[cut:]
        self._covered = max(position - cut, 0)
        return b"".join(pieces)


def _spans(data: bytes, secret: bytes) -> Iterable[tuple[int, int]]:
    start = -1
    while (start := data.find(secret, start + 1)) >= 0:
        yield start, start + len(secret)


def _unfinished_at(data: bytes, secret: bytes) -> int:
    start = max(len(data) - len(secret), -1)
    while (start := data.find(secret[0], start + 1)) >= 0:
        if secret.startswith(data[start:]):
            return start
    return len(data)
