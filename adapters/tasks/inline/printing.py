"""Captures what inline tasks print, although they share `sys.stdout` and `sys.stderr` with the engine.

Both are replaced by stand-ins that look at who is writing. All but inline tasks reach the real stream as before.
"""

import logging
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, Protocol


class Printer(Protocol):
    def print(self, data: bytes) -> None: ...


# The inline task that this thread or coroutine is running.
current_printer: ContextVar[Printer | None] = ContextVar("latchlog_printer", default=None)


class _SharedStream:
    """Stands in for a standard stream, or for its `buffer`."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def write(self, data: str | bytes) -> int:
        printer = current_printer.get()
        if printer is not None:
            printer.print(data.encode(errors="backslashreplace") if isinstance(data, str) else bytes(data))
        elif self._real is not None:
            self._real.write(data)
        return len(data)

    def writelines(self, lines: Iterable[str | bytes]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        if current_printer.get() is None and self._real is not None:
            self._real.flush()

    @property
    def buffer(self) -> Any:
        return self._real.buffer if current_printer.get() is None else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def share_standard_streams() -> None:
    """Puts the stand-ins in place, unless they are. The program may have replaced a stream since the last call."""
    if type(sys.stdout) is not _SharedStream:
        sys.stdout = _shared(sys.stdout)
    if type(sys.stderr) is not _SharedStream:
        sys.stderr = _shared(sys.stderr)


def _shared(real: Any) -> Any:
    shared = _SharedStream(real)
    # A handler keeps the stream that it was made with.
    for handler in logging.root.handlers:
        if type(handler) is logging.StreamHandler and handler.stream is real:
            handler.setStream(shared)
    return shared
