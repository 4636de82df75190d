"""What a runner and its keeper say to each other.

A keeper can outlive an upgrade, so add fields and messages, and never change a field or a tag.
"""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, cast

from msgspec import Struct, field, msgpack

from latchlog.engine.model.records import Output

# Raised when keepers learn something that tasks should not go without. A runner lets an older keeper go when it can.
KEEPER_VERSION = 1

_LENGTH_BYTES = 4
STOPPED_EARLY = "it was stopped before it started"


class Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    exit_code: int | None = None
    description: str | None = None
    error: str | None = None
    lost: bool = False
    output: Output | None = None
    result: Any = None


class Settings(Struct, tag="Settings"):
    """Opens every connection."""

    environment: dict[bytes, bytes]
    output_bytes: int
    kill_grace_s: float


class WorkerSpec(Struct, frozen=True, array_like=True):
    """The workers that can take a call: how one starts, and the version of the code that it must have."""

    argv: tuple[bytes, ...]
    version: str


class Call(Struct, array_like=True):
    """A call of an App's function, in a warm worker. `context` is its `TaskContext`, as JSON."""

    workers: WorkerSpec
    function: str
    context: bytes


class ProcessSpec(Struct, omit_defaults=True):
    """How to start a task. A `worker` is a `TaskProgram`, and a download's `partial_file` goes however it ends.

    A keeper that knows of `call` makes that instead. `fork_server` runs a warm parent that can stand in for as many
    words of `argv`.
    """

    id: str
    argv: list[bytes] = []
    env: dict[bytes, bytes] = {}
    worker: bool = False
    partial_file: bytes | None = None
    call: Call | None = None
    fork_server: tuple[bytes, ...] = ()


class Start(Struct, tag="Start", omit_defaults=True):
    """Asks for the status of the `open_ids` of a chain, and starts the chain if it is certain never to have run.

    It is `inherited` if an earlier engine may have sent it, and `doubtful` if the journal may have missed that.
    With an `error` it could not be prepared. `secret_values` are masked in all their forms. A keeper of version 0
    masks only `secrets`, byte for byte. It is `private` if it is given private events.
    """

    commands: list[ProcessSpec]
    open_ids: list[str]
    requested_at: datetime
    directory: bytes = b""
    run_as: str | None = None
    secrets: tuple[bytes, ...] = ()
    error: str | None = None
    inherited: bool = False
    doubtful: bool = False
    secret_values: tuple[bytes, ...] = ()
    private: bool = False

    @property
    def masked(self) -> tuple[bytes, ...]:
        return self.secret_values or self.secrets


class Stop(Struct, tag="Stop"):
    id: str


class Forget(Struct, tag="Forget"):
    """The task's outcome is durable elsewhere."""

    id: str


class Sync(Struct, tag="Sync"):
    """Echoed once all before it is answered. With `open_ids`, the outcomes of all other tasks are forgotten.

    The echo has the keeper's `version`."""

    open_ids: list[str] | None = None
    version: int = 0


class TaskUpdate(Struct, tag="Status"):
    id: str
    started_at: datetime | None
    outcome: Outcome | None


KeeperMessage = Settings | Start | Stop | Forget | Sync | TaskUpdate

_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(list[KeeperMessage]).decode


class Channel(asyncio.Protocol):
    """Carries messages in order. All that are sent in one turn of the loop share a write.

    `flush` is called before each write and after each read, so that the keeper's journal can batch its writes too.
    """

    def __init__(self, receive: Callable[[KeeperMessage], None], flush: Callable[[], object] = lambda: None) -> None:
        self._flush_owner = flush
        self._receive = receive
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._incoming = bytearray()
        self._outgoing: list[KeeperMessage] = []
        self.closed = asyncio.Event()

    def send(self, message: KeeperMessage) -> None:
        if not self._outgoing:
            self._loop.call_soon(self._flush)
        self._outgoing.append(message)

    def close(self) -> None:
        """Drops the connection. Nothing more is received, even if it has already arrived."""
        self.closed.set()
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self.closed.is_set():
            self.close()
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self.closed.set()

    def data_received(self, data: bytes) -> None:
        incoming = self._incoming
        incoming += data
        while len(incoming) >= (end := _LENGTH_BYTES + int.from_bytes(incoming[:_LENGTH_BYTES])):
            messages = _decode(incoming[_LENGTH_BYTES:end])
            del incoming[:end]
            for message in messages:
                self._receive(message)
        self._flush_owner()

    def _flush(self) -> None:
        if self._outgoing and self._transport and not self._transport.is_closing():
            self._flush_owner()
            frame = _encode(self._outgoing)
            self._outgoing.clear()
            self._transport.write(len(frame).to_bytes(_LENGTH_BYTES) + frame)
