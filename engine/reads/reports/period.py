"""Reading the entries of some types in a period."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from latchlog.engine.log.feed import Selection
from latchlog.engine.log.following import follow_log
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.commits import decode
from latchlog.engine.model.entries import Entry
from latchlog.engine.model.errors import Refused


async def selected(
    source: ReadSource, selection: Selection, after: int = 0, before: int = 2**63
) -> AsyncGenerator[Entry, None]:
    since, until = selection.since, selection.until
    if since and until and since.tzinfo and until.tzinfo and since > until:
        raise Refused("invalid", "the period ends before it begins; `since` is the earlier time")
    async with aclosing(follow_log(source, selection, after)) as pages:
        async for page in pages:
            for entry in decode(page.data):
                if entry.position < before:
                    yield entry
            if page.position >= before - 1:
                return
