"""Opening a home or an export for reads alone, with none of what an engine needs to run."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from latchlog.adapters.audit.export_reader import open_export_log
from latchlog.adapters.audit.files import PathLike
from latchlog.adapters.erasure.eraser import erased_in
from latchlog.adapters.home.layout import Home
from latchlog.adapters.protocol.reads import Reads
from latchlog.adapters.python.export import Export
from latchlog.adapters.python.reading import LocalReader
from latchlog.adapters.stores.choosing import open_log, open_values
from latchlog.adapters.stores.sqlite.history import open_history
from latchlog.adapters.stores.sqlite.log_index import SqliteLogIndex
from latchlog.adapters.tasks.spool.reading import Outputs
from latchlog.engine.log.event_keys import EventKeys
from latchlog.engine.log.rebuild import rebuild
from latchlog.engine.log.source import StoredSource
from latchlog.engine.reads.service import ReadService

HomeLike = str | os.PathLike[str] | None


@asynccontextmanager
async def open_read_only(home: HomeLike = None, store: str | None = None) -> AsyncIterator[Reads]:
    """Answers reads from a home as it is now, with or without an engine running, and writes nothing."""
    place = Home(home)
    async with open_source(place, store) as source:
        yield Reads(LocalReader(ReadService(source), Outputs(source, place.spool)))


@asynccontextmanager
async def open_export(path: PathLike) -> AsyncIterator[Export]:
    """Answers reads from an export, with no engine, home or keys. It holds no task output.

    async with latchlog.open_export("log.jsonl.gz") as log:
        print(await log.history("Pay"))
    """
    with tempfile.TemporaryDirectory(prefix="latchlog-") as folder:
        async with open_export_log(path) as log, open_history(Path(folder, "history.db"), writable=True) as history:
            source = StoredSource(log, history, (await rebuild(log, history)).state)
            source.keys = EventKeys(lambda: source.state)
            yield Export(LocalReader(ReadService(source), Outputs(source, Path(folder, "spool"))), log)


@asynccontextmanager
async def open_source(home: Home, store: str | None = None) -> AsyncIterator[StoredSource]:
    """A home's log and the state that it folds to, read-only."""
    async with open_log(home, store) as log, open_history(home.history, writable=False) as history:
        source = StoredSource(log, history, (await rebuild(log, history)).state)
        source.index = SqliteLogIndex(home.index, log, writable=False)
        with open_values(home, store) as values:
            source.keys = EventKeys(lambda: source.state, values)
            source.keys.erased_here = erased_in(home)
            yield source
