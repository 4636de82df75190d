"""The definitions that an engine is started with. A path is applied only if it was edited since it last was.

Applying it at every start would undo a later `latchlog apply`. Unequal definitions don't prove an edit, since another
release may read the same files differently. So the log keeps a fingerprint of the files. Where it has none, as after
`latchlog apply` or the first release, the file system says whether they changed.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.definitions.loading import source_of
from latchlog.adapters.protocol.definitions import Overlay, read_definitions
from latchlog.engine.log.source import StoredSource
from latchlog.engine.model.entries import UNSTAMPED, DefinitionsApplied, DefinitionsConfirmed, Report
from latchlog.engine.model.errors import InvalidDefinitions, LatchlogError
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.rules.checks.projects import check_project
from latchlog.engine.runtime.commit_loop import FirstReports
from latchlog.projections.definitions import digest_of, names_digest_of
from latchlog.projections.projects import has_others, source_key
from latchlog.projections.state import State

logger = logging.getLogger("latchlog")


async def reports_for_path(
    path: str | os.PathLike[str],
    limits: Limits,
    actor: str,
    open_stored: Callable[[], AbstractAsyncContextManager[StoredSource]],
    *,
    project: str = DEFAULT_PROJECT,
    overlay: Overlay = None,
) -> FirstReports:
    """Loads and checks a path, and gives what puts it in force.

    An upgrade may bring checks that files already in force fail. Until they are edited, that stops no start."""
    startup = await to_thread.run_sync(StartupPath, path, overlay, project, limits, actor)
    state = State()
    with suppress(InvalidDefinitions):
        await to_thread.run_sync(startup.check, state)
        return startup.reports
    # It may use what other projects define.
    with suppress(LatchlogError):
        async with open_stored() as stored:
            state = stored.state
    try:
        await to_thread.run_sync(startup.check, state)
    except InvalidDefinitions as failure:
        if startup.is_edited(state):
            raise
        logger.warning("The definitions stay in force, but must be mended at their next edit: %s", failure)
        return lambda state: ()
    return startup.reports


class StartupPath:
    """A project's file or folder of definitions, as it was loaded."""

    def __init__(
        self, path: str | os.PathLike[str], overlay: Overlay, project: str, limits: Limits, actor: str
    ) -> None:
        self._given = read_definitions(path, limits, project, overlay)
        self._definitions = self._given.definitions
        self._source = source_of(path)
        self._project = project
        self._limits = limits
        self._actor = actor
        self._fingerprint = fingerprint_of(self._given.files)
        self._changed_at = max(_changed_at(Path(file)) for file in self._given.files)

    def check(self, state: State) -> None:
        with self._given.locating():
            check_project(state, self._project, self._definitions, self._limits)

    def reports(self, state: State) -> Iterator[Report]:
        """What to tell the rules as the engine starts."""
        is_edited = self.is_edited(state)
        files: dict[str, Any] = {
            "fingerprint": self._fingerprint,
            "project": self._project,
            "overlay": self._given.overlay,
        }
        if is_edited:
            if has_others(state, self._project):
                self.check(state)
            yield replace(DefinitionsApplied(*UNSTAMPED, self._definitions, self._source, **files), actor=self._actor)
        yield DefinitionsConfirmed(*UNSTAMPED, self._source, unchanged=not is_edited, **files)

    def is_edited(self, state: State) -> bool:
        key = source_key(self._project, self._source)
        known = state.source_files.get(key)
        if known is None:
            return True
        if state.sources[key] == digest_of(self._definitions):
            return False
        if known.overlay != self._given.overlay:
            return True
        if known.fingerprint is not None:
            return known.fingerprint != self._fingerprint
        # A file that was deleted leaves no time behind, but its names are missed.
        if self._changed_at > known.time.timestamp() or known.names_digest != names_digest_of(self._definitions):
            return True
        logger.warning(
            "%s was not edited, so it is not applied again; use `latchlog apply` if it should be", self._source
        )
        return False


def fingerprint_of(files: dict[str, str]) -> str:
    """Stands for files by their paths and hashes. The log holds it, so how it is made must never change."""
    return sha256(ascii(sorted(files.items())).encode()).hexdigest()


def _changed_at(file: Path) -> float:
    """When the file was last written or put in its place. Unlike its modification time, that survives no copy."""
    folders = [folder.stat() for folder in file.parents]
    # A folder's two times move together when its content changes. Moving the folder itself changes only one.
    moved = [folder.st_ctime for folder in folders if folder.st_ctime > folder.st_mtime]
    linked = [folder.lstat().st_ctime for folder in file.parents if folder.is_symlink()]
    return max(file.stat().st_ctime, file.lstat().st_ctime, *moved, *linked)
