"""Reads that are answered in this process."""

from collections.abc import AsyncGenerator, Awaitable, Mapping
from contextlib import aclosing
from typing import Any

from latchlog.adapters.protocol.reads import Read
from latchlog.adapters.tasks.spool.reading import Outputs
from latchlog.engine.log.feed import Batch, Selection
from latchlog.engine.reads.service import ReadService


class LocalReader:
    """Implements `Reader`."""

    def __init__(self, service: ReadService, outputs: Outputs) -> None:
        self.service = service
        self._outputs = outputs

    def answer(self, read: Read, arguments: Mapping[str, Any]) -> Awaitable[Any]:
        return self.service.answer(read.name, **arguments)

    async def batches(self, selection: Selection, start: int | str, follow: bool) -> AsyncGenerator[Batch, None]:
        async with aclosing(await self.service.follow(selection, start, follow=follow)) as pages:
            async for page in pages:
                yield page.decoded()

    async def lines(self, selection: Selection, after: int) -> AsyncGenerator[bytes, None]:
        async with aclosing(await self.service.follow(selection, after, follow=False)) as pages:
            async for page in pages:
                if data := page.data:
                    yield data

    async def output(self, job: int, **options: Any) -> AsyncGenerator[bytes, None]:
        async with aclosing(self._outputs.read(job, **options)) as chunks:
            async for chunk in chunks:
                if chunk:
                    yield chunk
