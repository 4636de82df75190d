"""The entries about one event, found without decoding the others."""

from collections.abc import AsyncGenerator

from latchlog.engine.log.reading import entries_at
from latchlog.engine.log.search import search
from latchlog.engine.model import entries as e
from latchlog.engine.model.owners import job_owner, workflow_owner
from latchlog.engine.ports import History, LogReader


async def lifecycle_of(
    log: LogReader, history: History, event: e.EventEntered, until: int
) -> AsyncGenerator[e.Entry, None]:
    """What happened to an event after it entered its queue, up to `until` or until nothing more can."""
    id = event.position
    owed = set()
    is_live = True
    is_pending = isinstance(event, e.EventQueued)
    for start, end in await history.spans(event.event):
        # A withdrawal of all that are Pending names no id.
        async for entries in search(log, max(start, id), min(end or until, until), id=id, type="event.withdrawn"):
            for entry in entries:
                if getattr(entry, "event", None) != event.event:
                    continue
                if isinstance(entry, e.EventsWithdrawn) and entry.id is None:
                    if not is_pending or entry.key != event.key:
                        continue
                elif getattr(entry, "id", None) != id:
                    continue
                yield entry
                is_pending &= isinstance(entry, e.FileCounted | e.FileHeld | e.FileReleased)
                is_live &= not isinstance(entry, e.EventCleared | e.EventsWithdrawn)
                if isinstance(entry, e.EventOwed):
                    owed.add(entry.owner)
                elif isinstance(entry, e.DebtEnded):
                    owed.discard(entry.owner)
                elif isinstance(entry, e.EventTaken) and owed:
                    owed.discard(await _owner_of(log, entry.waiter))
            if not is_live and not owed:
                return


async def _owner_of(log: LogReader, waiter: int) -> str:
    (made,) = await entries_at(log, [waiter])
    return owner_of(made)


def owner_of(made: e.Entry) -> str:
    """The owner of the job or run that an entry creates."""
    return workflow_owner(made.workflow) if isinstance(made, e.RunBuilt) else job_owner(getattr(made, "definition", ""))
