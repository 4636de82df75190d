"""Reading the entries of some types in a period."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing

from latchlog.engine.log.feed import Selection
from latchlog.engine.log.filtering import zoned_or_refused
from latchlog.engine.log.following import follow_log
from latchlog.engine.log.index import Period
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.commits import PAGE_BYTES, decode
from latchlog.engine.model.entries import Entry
from latchlog.engine.model.errors import Refused


def period_of(selection: Selection) -> Period:
    since = zoned_or_refused("since", selection.since)
    until = zoned_or_refused("until", selection.until)
    if since and until and since > until:
        raise Refused("invalid", "the period ends before it begins; `since` is the earlier time")
    return Period(since, until)


async def selected(
    source: ReadSource, selection: Selection, after: int = 0, *, terms: Collection[str] = ()
) -> AsyncGenerator[Entry, None]:
    """As `selected_pages`, an entry at a time."""
    async with aclosing(selected_pages(source, selection, after, terms=terms)) as pages:
        async for entries in pages:
            for entry in entries:
                yield entry


async def selected_pages(
    source: ReadSource,
    selection: Selection,
    after: int = 0,
    before: int = 2**63,
    *,
    terms: Collection[str] = (),
    decrypt: bool = False,
) -> AsyncGenerator[list[Entry], None]:
    """The entries between two positions. `terms` and `decrypt` are those of `follow_log`."""
    period_of(selection)
    pages = follow_log(source, selection, after, last=before - 1, terms=terms, decrypt=decrypt, page_bytes=PAGE_BYTES)
    async with aclosing(pages):
        async for page in pages:
            yield decode(page.data)
