"""Reads that are answered over HTTP."""

from collections.abc import AsyncGenerator, Mapping
from functools import partial
from typing import Any

from latchlog.adapters.client.streams import read_batches, read_lines, read_output
from latchlog.adapters.client.transport import Transport, segment
from latchlog.adapters.protocol.reads import SINGULAR, Read
from latchlog.engine.log.feed import Batch, Selection
from latchlog.engine.model.moments import zoned
from latchlog.engine.reads.paging import collect, pages

PAGE_ITEMS = 5_000
LONG_POLL_S = 30


class RemoteReader:
    """Implements `Reader`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def answer(self, read: Read, arguments: Mapping[str, Any]) -> Any:
        if read.paged:
            return await collect(pages(partial(self._request, read), size=PAGE_ITEMS, **arguments))
        return await self._request(read, **arguments)

    def batches(self, selection: Selection, start: int | str, follow: bool) -> AsyncGenerator[Batch, None]:
        return read_batches(self._transport, selection, start, follow)

    def lines(self, selection: Selection, after: int) -> AsyncGenerator[bytes, None]:
        return read_lines(self._transport, selection, after)

    def output(self, job: int, **options: Any) -> AsyncGenerator[bytes, None]:
        return read_output(self._transport, job, options)

    async def _request(self, read: Read, /, **arguments: Any) -> Any:
        in_path = {name: segment(str(value)) for name, value in arguments.items() if f"{{{name}}}" in read.path}
        query = {SINGULAR.get(name, name): value for name, value in arguments.items() if name not in in_path}
        query["at"] = zoned(query["at"])
        return await self._transport.send(
            "GET",
            read.path.format_map(in_path),
            read.signature.return_annotation,
            params=query,
            # The usual timeout allows for a wait as long as the one that `Client.wait` asks for.
            no_timeout=read.slow or query.get("wait", 0) > LONG_POLL_S,
        )
