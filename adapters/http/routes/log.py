"""The log, as JSON Lines and as server-sent events."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from msgspec import Meta

from latchlog.adapters.http.calls import Call, Chunks, Params, Position, Route
from latchlog.adapters.protocol.arguments import Time
from latchlog.adapters.protocol.reads import SINGULAR
from latchlog.engine.log.feed import Filters, Selection
from latchlog.engine.log.following import Page

# A filter that matches nothing still moves the cursor, but no more often than this.
LEAST_SILENCE_S = 1.0


class Selecting(Params, frozen=True, rename=SINGULAR):
    after: Position = 0
    types: tuple[str, ...] = ()
    job: Position | None = None
    event: str | None = None
    actor: str | None = None
    since: Time | None = None
    until: Time | None = None


class LogParams(Selecting, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=2**62)] | None = None


class StreamParams(Selecting, frozen=True):
    cursor: str | None = None
    follow: bool = True


async def read_log(call: Call, params: LogParams) -> Chunks:
    """Entries as they are stored, one on each line, up to the log's present end."""
    return _lines(await _pages(call, params, params.after, follow=False), params.limit)


async def stream_log(call: Call, params: StreamParams) -> Chunks:
    """Entries as server-sent events, each with its cursor as the id.

    The header `Last-Event-ID` comes before `cursor`, and that before `after`. The named events `caught-up` and
    `keep-alive` carry a cursor too. Without `follow`, the stream ends at `caught-up`."""
    start = call.header(b"last-event-id") or params.cursor or params.after
    return _events(call, await _pages(call, params, start, follow=params.follow))


async def _pages(call: Call, params: Selecting, start: int | str, *, follow: bool) -> AsyncGenerator[Page, None]:
    selection = Selection(**{name: getattr(params, name) for name in Filters.__annotations__})
    return await call.node.reads.follow(selection, start, call.scope, follow=follow)


async def _lines(pages: AsyncGenerator[Page, None], limit: int | None) -> Chunks:
    async with aclosing(pages):
        async for page in pages:
            data = page.data
            if limit is not None:
                if (count := data.count(b"\n")) >= limit:
                    yield b"".join(data.splitlines(keepends=True)[:limit])
                    return
                limit -= count
            yield data


async def _events(call: Call, pages: AsyncGenerator[Page, None]) -> Chunks:
    consumers = call.service.metrics.consumers
    behind = True
    sent_s = -LEAST_SILENCE_S
    try:
        async for page in pages:
            chunk = _framed(page)
            if behind and page.caught_up:
                chunk += _marker(b"caught-up", page)
                behind = False
            elif not chunk and time.monotonic() - sent_s >= LEAST_SILENCE_S:
                chunk = _marker(b"keep-alive", page)
            if chunk:
                sent_s = time.monotonic()
            consumers[call] = (call.caller.name, page.position)
            yield chunk
    finally:
        consumers.pop(call, None)
        await pages.aclose()


def _framed(page: Page) -> bytes:
    frames = []
    for part in page.parts:
        frame = b"id: " + part.stem.encode() + b"%d\ndata: %b\n\n"
        frames += [frame % pair for pair in zip(part.positions, part.data.split(b"\n"), strict=False)]
    return b"".join(frames)


def _marker(name: bytes, page: Page) -> bytes:
    return b'event: %b\nid: %b\ndata: {"position":%d}\n\n' % (name, page.cursor.encode(), page.position)


ROUTES = [
    Route("GET", "/v1/log", read_log, "read", narrows=True, media="application/x-ndjson"),
    Route("GET", "/v1/log/stream", stream_log, "read", narrows=True, media="text/event-stream"),
]
