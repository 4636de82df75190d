"""Reading an export as a log. A compressed file can't be read from the middle, so it is unpacked under `$TMPDIR`."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from latchlog.adapters.audit.files import PathLike, read_export
from latchlog.adapters.protocol.reads import Reads
from latchlog.adapters.python.reading import LocalReader
from latchlog.adapters.stores.sqlite.history import open_history
from latchlog.adapters.stores.sqlite.log import open_store
from latchlog.adapters.tasks.output import Outputs
from latchlog.engine.audit.chain import Chain
from latchlog.engine.log.rebuild import rebuild
from latchlog.engine.log.source import StoredSource
from latchlog.engine.ports import LogReader
from latchlog.engine.reads.service import ReadService


@asynccontextmanager
async def open_export_log(path: PathLike) -> AsyncIterator[LogReader]:
    """The export's commits, at any position. One whose chain does not hold is refused."""
    with tempfile.TemporaryDirectory(prefix="latchlog-") as folder:
        async with open_store(Path(folder, "log.db")) as log:
            chain = Chain(None)
            async for page in read_export(path):
                for commit in page:
                    chain.add(commit)
                await log.append_all(page)
            yield log


@asynccontextmanager
async def open_export(path: PathLike) -> AsyncIterator[Reads]:
    """Answers reads from an export, with no engine, home or keys. It holds no task output.

    async with latchlog.open_export("log.jsonl.gz") as log:
        print(await log.history("Pay"))
    """
    with tempfile.TemporaryDirectory(prefix="latchlog-") as folder:
        async with open_export_log(path) as log, open_history(Path(folder, "history.db"), writable=True) as history:
            source = StoredSource(log, history, (await rebuild(log, history)).state)
            yield Reads(LocalReader(ReadService(source), Outputs(source, Path(folder, "spool"))))
