"""Reports what needs an operator, and reports it over when it ends, even if that is after a restart."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
from msgspec import Struct

from latchlog.adapters.files import journal
from latchlog.adapters.files.reporting import report_all
from latchlog.adapters.files.rules import readable
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.ports import SourceHost

FOLDER_OUTAGE = "folder_outage"
FILE_UNUSABLE = "file_unusable"
MOVE_UNFINISHED = "move_unfinished"


class Trouble(Struct, frozen=True, array_like=True):
    directory: str
    kind: str
    path: str


def reason(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error) or repr(error)


class Troubles:
    def __init__(self, host: SourceHost, path: Path, agent: str | None) -> None:
        self._host = host
        self._path = path
        self._agent = agent
        self._lock = anyio.Lock()
        # Those left open by an earlier run may never have reached the log, so they are reported again.
        self._reported: set[Trouble] = set()
        try:
            self._open = journal.load(path, set[Trouble])
        except (OSError, ValueError):
            self._open = set()

    async def update(self, directory: str, kind: str, texts: dict[str, str], undecided: Collection[str] = ()) -> None:
        """Makes `texts`, by path, a folder's only troubles of this kind, but leaves `undecided` paths as they are."""
        current = {Trouble(directory, kind, path): text for path, text in texts.items()}
        ours = {trouble for trouble in self._open if trouble.directory == directory and trouble.kind == kind}
        begun = {trouble: text for trouble, text in current.items() if trouble not in self._reported}
        await self._change(begun, {trouble for trouble in ours - current.keys() if trouble.path not in undecided})

    async def end_all_but(self, directories: Collection[str]) -> None:
        await self._change({}, {trouble for trouble in self._open if trouble.directory not in directories})

    async def _change(self, begun: dict[Trouble, str], ended: set[Trouble]) -> None:
        if not begun and not ended:
            return
        async with self._lock:
            self._open |= begun.keys()
            await self._save()
            reports = [self._report(trouble, None) for trouble in ended]
            await report_all(self._host, reports + [self._report(trouble, text) for trouble, text in begun.items()])
            self._reported = (self._reported | begun.keys()) - ended
            if ended:
                self._open -= ended
                await self._save()

    async def _save(self) -> None:
        # The trouble to report may be that the journal can't be written.
        with suppress(OSError):
            await anyio.to_thread.run_sync(journal.save, self._path, list(self._open))

    def _report(self, trouble: Trouble, text: str | None) -> TroubleReported:
        subject = f"file:{self._agent}:{trouble.path}" if self._agent else f"file:{trouble.path}"
        if text and self._agent:
            text = f"on {self._agent}, {text}"
        return TroubleReported(*UNSTAMPED, kind=trouble.kind, subject=readable(subject), text=text and readable(text))
