"""Reading the entries of some types in a period."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing

from latchlog.engine.log.feed import Selection
from latchlog.engine.log.following import follow_log
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.commits import decode
from latchlog.engine.model.entries import Entry
from latchlog.engine.model.errors import Refused


async def selected(
    source: ReadSource,
    selection: Selection,
    after: int = 0,
    before: int = 2**63,
    *,
    terms: Collection[str] = (),
    decrypt: bool = False,
) -> AsyncGenerator[Entry, None]:
    """The entries between two positions. `terms` and `decrypt` are those of `follow_log`."""
    since, until = selection.since, selection.until
    if since and until and since.tzinfo and until.tzinfo and since > until:
        raise Refused("invalid", "the period ends before it begins; `since` is the earlier time")
    async with aclosing(follow_log(source, selection, after, last=before - 1, terms=terms, decrypt=decrypt)) as pages:
        async for page in pages:
            for entry in decode(page.data):
                yield entry
