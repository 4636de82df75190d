"""Reads that are answered over HTTP."""

from collections.abc import AsyncGenerator, Mapping
from functools import partial
from typing import Any

from latchlog.adapters.client.streams import read_batches, read_lines, read_output
from latchlog.adapters.client.transport import Transport
from latchlog.adapters.protocol.reads import Read
from latchlog.adapters.protocol.requests import ask
from latchlog.engine.log.feed import Batch, Selection


class RemoteReader:
    """Implements `Reader`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def answer(self, read: Read, arguments: Mapping[str, Any]) -> Any:
        return await ask(partial(self._transport.send, "GET"), read, arguments)

    def batches(self, selection: Selection, start: int | str, follow: bool) -> AsyncGenerator[Batch, None]:
        return read_batches(self._transport, selection, start, follow)

    def lines(self, selection: Selection, after: int) -> AsyncGenerator[bytes, None]:
        return read_lines(self._transport, selection, after)

    def output(self, job: int, **options: Any) -> AsyncGenerator[bytes, None]:
        return read_output(self._transport, job, options)
