"""The audits that need only the log's commits, so they are the same for a home, an engine and a client."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable
from functools import partial
from pathlib import Path

from msgspec import Struct

from latchlog.adapters.audit.copies import write_backup, write_export
from latchlog.adapters.audit.files import PathLike
from latchlog.adapters.protocol.definitions import read_definitions
from latchlog.adapters.stores.archives import Block
from latchlog.engine.audit.chain import verify
from latchlog.engine.audit.results import MOST_SHOWN, Backup, Progress, Replay, Verification
from latchlog.engine.model.commits import Commit, Head
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import CopyKind
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.moments import Moment
from latchlog.engine.model.projects import DEFAULT_PROJECT


class BackupPlan(Struct, frozen=True):
    """What a backup needs besides commits: the `blocks` that locate archived ones, and the files to `keep`."""

    blocks: list[Block]
    keep: list[str]


class Audits(ABC):
    """Checks and copies of a log, as it was when each began. `progress` is called with the position reached."""

    @abstractmethod
    async def checkpoint(self) -> Head:
        """The log's last position and hash. Kept elsewhere, it proves all history up to there."""

    @abstractmethod
    def commits(self, after: int = 0, until: int | None = None) -> AsyncIterator[list[Commit]]:
        """Pages of commits as they are stored, unchecked, up to the one that holds `until` or the last."""

    @abstractmethod
    async def backup_plan(self) -> BackupPlan:
        """The files to keep with a backup, and where the archived commits are."""

    @abstractmethod
    async def record_copy(self, kind: CopyKind) -> None:
        """Has the engine, if one runs, log that the caller takes a copy. `export` and `backup` do so themselves."""

    async def verify(self, checkpoints: Iterable[Head] = (), *, progress: Progress | None = None) -> Verification:
        """Checks the log's hash chain, and that it holds the history of each checkpoint."""
        return await verify(self.commits(), checkpoints, progress)

    async def replay(
        self,
        definitions: Definitions | PathLike | None = None,
        *,
        project: str = DEFAULT_PROJECT,
        overlay: PathLike | None = None,
        since: Moment = 0,
        most_shown: int = MOST_SHOWN,
        progress: Progress | None = None,
    ) -> Replay:
        """Decides every input again and compares. With a project's `definitions` it is a what-if, from `since` on."""
        from anyio import to_thread

        from latchlog.adapters.audit.replaying import check_what_if, replay

        if definitions is None:
            refuse_what_if_options(project, since, overlay)
            return await replay(self.commits(), most_shown=most_shown, progress=progress)
        given = await to_thread.run_sync(read_definitions, definitions, Limits(), project, overlay)
        with given.locating():
            await check_what_if(self.commits(), project, given.definitions)
            return await replay(
                self.commits(),
                given.definitions,
                project=project,
                since=since,
                most_shown=most_shown,
                progress=progress,
            )

    async def export(self, path: PathLike, *, until: int | None = None, progress: Progress | None = None) -> Head:
        """Writes the log as JSON Lines, compressed if the name ends in .gz.

        It ends with the commit that holds the position `until`, if given."""
        check_until(until, await self.checkpoint())
        await self.record_copy("export")
        return await write_export(partial(self.commits, until=until), Path(path), progress)

    async def backup(self, path: PathLike, *, progress: Progress | None = None) -> Backup:
        """Writes a copy that is itself a valid log.db."""
        plan = await self.backup_plan()
        await self.record_copy("backup")
        head = await write_backup(self.commits, plan.blocks, Path(path), progress)
        return Backup(head.position, head.hash, plan.keep)


def check_until(until: int | None, head: Head) -> None:
    """Refuses an end that the log has not reached, since a shorter export would pass for the one asked for."""
    if until is not None and not 1 <= until <= head.position:
        raise Refused("invalid", f"until must be a position in the log, from 1 to {head.position}")


def refuse_what_if_options(project: str, since: Moment, overlay: PathLike | None = None) -> None:
    """Refuses them in a plain replay, whose "no difference" would pass for the answer to the what-if."""
    for name, is_given in ("since", since), ("project", project != DEFAULT_PROJECT), ("overlay", overlay):
        if is_given:
            raise Refused("invalid", f"`{name}` is for a what-if; give definitions too")
