"""Reading an export as a log. A compressed file can't be read from the middle, so it is unpacked under `$TMPDIR`."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from latchlog.adapters.audit.files import PathLike, read_export
from latchlog.adapters.stores.sqlite.log import open_store
from latchlog.engine.log.chain import Chain
from latchlog.engine.ports import LogReader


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
