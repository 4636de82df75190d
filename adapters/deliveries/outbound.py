"""Follows the log for a stream, and hands its entries to a sender as CloudEvents."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from datetime import datetime
from shlex import quote
from typing import NamedTuple

import msgspec
from msgspec import Struct

from latchlog.adapters.deliveries.cloudevents import ENTRY_TYPE_PREFIX, SOURCE_PREFIX, VERSION
from latchlog.adapters.deliveries.failures import LostHistory
from latchlog.adapters.deliveries.stream_worker import StreamWorker
from latchlog.engine.log.feed import Selection
from latchlog.engine.log.filtering import Outline
from latchlog.engine.log.following import Page, follow_log, position_of
from latchlog.engine.model.commits import decode_with
from latchlog.engine.model.errors import Refused

_outlines = msgspec.json.Decoder(Outline)
encode = msgspec.json.Encoder().encode


class EntryEvent(Struct, frozen=True, omit_defaults=True, gc=False):
    """An entry as a CloudEvent. `dataref` stands in for `data` that the way out can't carry."""

    specversion: str
    id: str
    source: str
    type: str
    time: datetime
    datacontenttype: str
    subject: str | None = None
    data: msgspec.Raw | None = None
    dataref: str | None = None


class Place(NamedTuple):
    position: int
    cursor: str


class Outgoing(Struct, frozen=True, gc=False):
    position: int
    cursor: str
    event: EntryEvent


# Delivers entries in order, and now and then yields one up to which all have been accepted.
Send = Callable[[list[Outgoing]], AsyncIterator[Outgoing]]


async def follow(worker: StreamWorker, send: Send) -> None:
    progress = worker.progress
    selection = Selection(types=worker.stream.types)
    await check_cursor(worker, progress.cursor)
    if progress.position > worker.engine.runtime.head.position:
        raise _lost(worker, progress.position)
    pages = follow_log(worker.engine, selection, progress.cursor or progress.position, follow=True)
    async with aclosing(pages):
        async for page in pages:
            await worker.check_address()
            async for last in send(_outgoing(page, SOURCE_PREFIX + worker.log_name)):
                progress.position = progress.sent = last.position
                progress.cursor = last.cursor
                worker.changed()
                await worker.succeeded()
            if (page.position, page.cursor) != (progress.position, progress.cursor):
                progress.position = page.position
                progress.cursor = page.cursor
                worker.changed()
            if page.caught_up:  # With nothing left to send, nothing is failing.
                await worker.succeeded()


async def check_cursor(worker: StreamWorker, cursor: str | None) -> None:
    if cursor is not None:
        try:
            await position_of(worker.engine.log, cursor)
        except Refused:
            raise _lost(worker, cursor.rpartition(".")[2]) from None


def place_of(id: str) -> Place:
    """The position and the cursor of the entry that has this id."""
    position, _, hash = id.partition("-")
    return Place(int(position), f".{hash}.{position}")


def _lost(worker: StreamWorker, position: int | str) -> LostHistory:
    restores = worker.engine.runtime.state.ended_incarnations
    return LostHistory(
        f"it has delivered up to position {position} of a history that this log does not have, as when an older backup "
        "is restored; once the receiver has dropped the lost entries, go on with "
        f"`latchlog stream rewind {quote(worker.name)} --after {max(restores) - 1 if restores else 'POSITION'}`"
    )


def _outgoing(page: Page, source: str) -> list[Outgoing]:
    outgoing = []
    for part in page.parts:
        # With its commit's hash, an id is never given again to another entry, even after a restore.
        hash = part.stem.split(".")[1]
        for entry, line in zip(decode_with(_outlines, part.data), part.data.split(b"\n"), strict=False):
            event = EntryEvent(
                specversion=VERSION,
                id=f"{entry.position}-{hash}",
                source=source,
                type=ENTRY_TYPE_PREFIX + entry.type,
                time=entry.time,
                datacontenttype="application/json",
                subject=str(entry.subject or "") or None,
                data=msgspec.Raw(line),
            )
            outgoing.append(Outgoing(entry.position, f"{part.stem}{entry.position}", event))
    return outgoing
