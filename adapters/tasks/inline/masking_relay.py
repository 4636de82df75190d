"""Masks the engine's own standard output and error, once an inline task has been given a secret.

The processes, threads and C libraries that such a task starts write straight to descriptors 1 and 2. So both are
diverted through this program. It is a process, because a thread would deadlock with C code that prints while it holds
the interpreter's lock, and would lose the last words of an engine that crashes.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

from latchlog.adapters.tasks.interpreter import module_command
from latchlog.adapters.tasks.masking.masker import Masker

_STANDARD = (1, 2)
_CHUNK_BYTES = 2**16
_DRAIN_S = 2


class Diversion:
    """The engine's end. Descriptors belong to the process, so all its engines share one."""

    def __init__(self) -> None:
        self._secrets_by_user: dict[object, tuple[bytes, ...]] = {}
        self._relay: subprocess.Popen[bytes] | None = None
        self._originals: list[int] = []

    def mask(self, user: object, secrets: tuple[bytes, ...]) -> None:
        """Masks the secrets from now until `release`. Raises `OSError` if it can't."""
        if self._relay is not None and self._secrets_by_user.get(user) == secrets:
            return
        self._relay = self._relay or self._divert()
        self._secrets_by_user[user] = secrets
        words = [secret.hex() for each in self._secrets_by_user.values() for secret in each]
        assert self._relay.stdin
        self._relay.stdin.write(" ".join(words).encode() + b"\n")
        self._relay.stdin.flush()

    def release(self, user: object) -> None:
        if self._secrets_by_user.pop(user, None) is None or self._secrets_by_user or self._relay is None:
            return
        _flush_standard_streams()
        for descriptor, original in zip(_STANDARD, self._originals, strict=True):
            os.dup2(original, descriptor)
            os.close(original)
        relay, self._relay = self._relay, None
        # It goes on for as long as a process that a task left behind can still write.
        with suppress(subprocess.TimeoutExpired):
            relay.communicate(timeout=_DRAIN_S)

    def _divert(self) -> subprocess.Popen[bytes]:
        _flush_standard_streams()
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        try:
            relay = subprocess.Popen(
                [*module_command("inline.masking_relay"), *map(str, readers)],
                stdin=subprocess.PIPE,
                pass_fds=readers,
                start_new_session=True,
            )
            self._originals = [os.dup(descriptor) for descriptor in _STANDARD]
            for writer, descriptor in zip(writers, _STANDARD, strict=True):
                os.dup2(writer, descriptor)
        finally:
            for descriptor in (*readers, *writers):
                os.close(descriptor)
        return relay


diversion = Diversion()


def _flush_standard_streams() -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()


def main() -> None:
    """Copies each pipe in its arguments to a standard descriptor. A line on its input lists the secrets, in hex."""
    # A service manager signals every process, and the engine has more to say as it stops.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # A busy engine's descriptors have numbers too high for `select`, and a copy takes the lowest that is free.
    pipes = [os.dup(int(argument)) for argument in sys.argv[1:]]
    targets = dict(zip(pipes, _STANDARD, strict=True))
    maskers = {pipe: Masker(()) for pipe in targets}
    control = [sys.stdin.fileno()]
    unfinished_line = b""
    while maskers:
        ready, _, _ = select.select([*control, *maskers], [], [])
        # A task's secrets are sent before it starts, so they are read before anything that it printed.
        if control and control[0] in ready:
            if not (received := os.read(control[0], _CHUNK_BYTES)):
                control = []
            *lines, unfinished_line = (unfinished_line + received).split(b"\n")
            if lines:
                secrets = [bytes.fromhex(word.decode()) for word in lines[-1].split()]
                for pipe, masker in maskers.items():
                    _write(targets[pipe], masker.feed(b"", last=True))
                    maskers[pipe] = Masker(secrets)
            continue
        pipe = ready[0]
        chunk = os.read(pipe, _CHUNK_BYTES)
        _write(targets[pipe], maskers[pipe].feed(chunk, last=not chunk))
        # It goes to the back, so that a busy pipe can't starve the other.
        masker = maskers.pop(pipe)
        if chunk:
            maskers[pipe] = masker


def _write(descriptor: int, data: bytes) -> None:
    with suppress(OSError):  # The engine must not be held up when nobody reads its output any more.
        while data:
            data = data[os.write(descriptor, data) :]


if __name__ == "__main__":
    main()
