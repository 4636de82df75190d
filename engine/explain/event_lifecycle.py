"""The entries about one event, found without decoding the others."""

import re
from collections.abc import AsyncGenerator

from latchlog.engine.log.reading import entries_at
from latchlog.engine.log.rebuild import pages
from latchlog.engine.model import entries as e
from latchlog.engine.model.commits import decode
from latchlog.engine.ports import History, LogReader
from latchlog.projections.waiters import job_owner, workflow_owner

_WITHDRAWAL = b'"event.withdrawn"'


async def life_of(log: LogReader, history: History, event: e.EventEntered, until: int) -> AsyncGenerator[e.Entry, None]:
    """What followed its entering its queue, up to `until` or until nothing more can."""
    id, owed, is_live, is_pending = event.position, set(), True, isinstance(event, e.EventQueued)
    for start, end in await history.spans(event.event):
        after, end = max(start, id), min(end or until, until)
        if after >= end:
            continue
        async for page in pages(log, after):
            for entry in _mentioning(b"".join(commit.data for commit in page), id):
                if not after < entry.position <= end or getattr(entry, "event", None) != event.event:
                    continue
                if isinstance(entry, e.EventsWithdrawn) and entry.id is None:
                    if not is_pending or entry.key != event.key:
                        continue
                elif getattr(entry, "id", None) != id:
                    continue
                yield entry
                is_pending = False
                is_live &= not isinstance(entry, e.EventCleared | e.EventsWithdrawn)
                if isinstance(entry, e.EventOwed):
                    owed.add(entry.owner)
                elif isinstance(entry, e.DebtEnded):
                    owed.discard(entry.owner)
                elif isinstance(entry, e.EventTaken) and owed:
                    owed.discard(await _owner_of(log, entry.waiter))
            if not is_live and not owed:
                return
            if page[-1].last >= end:
                break


def _mentioning(data: bytes, id: int) -> list[e.Entry]:
    starts = set()
    for needle in (b'"id":%d[,}]' % id, _WITHDRAWAL):
        starts |= {data.rfind(b"\n", 0, found.start()) + 1 for found in re.finditer(needle, data)}
    return decode(b"".join(data[start : data.index(b"\n", start) + 1] for start in sorted(starts)))


async def _owner_of(log: LogReader, waiter: int) -> str:
    (made,) = await entries_at(log, [waiter])
    return owner_of(made)


def owner_of(made: e.Entry) -> str:
    """Of the job or run that an entry makes."""
    return workflow_owner(made.workflow) if isinstance(made, e.RunBuilt) else job_owner(getattr(made, "definition", ""))
