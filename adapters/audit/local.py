"""Audits of a log that this process can read."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from latchlog.adapters.audit.auditing import Audits, BackupPlan
from latchlog.adapters.home.layout import Home
from latchlog.adapters.secrets import vault
from latchlog.adapters.stores import archives
from latchlog.adapters.stores.choosing import open_log
from latchlog.adapters.stores.sqlite.log import SqliteReader
from latchlog.engine.audit.chain import pages_between
from latchlog.engine.model.commits import Commit, Head
from latchlog.engine.model.entries import CopyKind
from latchlog.engine.ports import LogReader


class LocalAudits(Audits):
    def __init__(self, log: LogReader, home: Home) -> None:
        self.log = log
        self.home = home

    async def checkpoint(self) -> Head:
        return await self.log.head()

    async def commits(self, after: int = 0, until: int | None = None) -> AsyncIterator[list[Commit]]:
        async for page in pages_between(self.log, after, until or (await self.checkpoint()).position):
            yield page

    async def record_copy(self, kind: CopyKind) -> None:
        """Only an engine writes the log."""

    async def backup_plan(self) -> BackupPlan:
        blocks = await self.log.blocks() if isinstance(self.log, SqliteReader) else []
        keep = list(dict.fromkeys(f"{archives.FOLDER}/{block.file}" for block in blocks))
        keep += [
            name
            for name in (vault.KEY_FILE, f"{vault.FOLDER}/", f"{self.home.shared.name}/", f"{self.home.erased.name}/")
            if (self.home.path / name).exists()
        ]
        return BackupPlan(blocks, keep)


@asynccontextmanager
async def open_audits(home: Home, store: str | None = None) -> AsyncIterator[LocalAudits]:
    """Opens a log for audits, with or without an engine running. It folds no state, so a damaged log opens too."""
    async with open_log(home, store) as log:
        yield LocalAudits(log, home)
