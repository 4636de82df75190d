"""Reports what needs an operator, and reports it over when it ends, even if that is after a restart."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
from msgspec import Struct

from latchlog.adapters.files.reporting import report_all
from latchlog.adapters.files.rules import readable
from latchlog.adapters.system import json_files
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.ports import SourceHost

FOLDER_OUTAGE = "folder_outage"
FILE_UNUSABLE = "file_unusable"
MOVE_UNFINISHED = "move_unfinished"


class AlertKey(Struct, frozen=True, array_like=True):
    directory: str
    kind: str
    path: str


def reason(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error) or repr(error)


class Alerts:
    def __init__(self, host: SourceHost, path: Path, agent: str | None) -> None:
        self._host = host
        self._path = path
        self._agent = agent
        self._lock = anyio.Lock()
        # Those left open by an earlier run may never have reached the log, so they are reported again.
        self._reported: set[AlertKey] = set()
        try:
            self._open = json_files.load(path, set[AlertKey])
        except (OSError, ValueError):
            self._open = set()

    async def update(self, directory: str, kind: str, texts: dict[str, str], undecided: Collection[str] = ()) -> None:
        """Makes `texts`, by path, a folder's only alerts of this kind, but leaves `undecided` paths as they are."""
        current = {AlertKey(directory, kind, path): text for path, text in texts.items()}
        ours = {alert for alert in self._open if alert.directory == directory and alert.kind == kind}
        begun = {alert: text for alert, text in current.items() if alert not in self._reported}
        await self._change(begun, {alert for alert in ours - current.keys() if alert.path not in undecided})

    async def end_all_but(self, directories: Collection[str]) -> None:
        await self._change({}, {alert for alert in self._open if alert.directory not in directories})

    async def _change(self, begun: dict[AlertKey, str], ended: set[AlertKey]) -> None:
        if not begun and not ended:
            return
        async with self._lock:
            self._open |= begun.keys()
            await self._save()
            reports = [self._report(alert, None) for alert in ended]
            await report_all(self._host, reports + [self._report(alert, text) for alert, text in begun.items()])
            self._reported = (self._reported | begun.keys()) - ended
            if ended:
                self._open -= ended
                await self._save()

    async def _save(self) -> None:
        # What is wrong may be that the journal can't be written.
        with suppress(OSError):
            await anyio.to_thread.run_sync(json_files.save, self._path, list(self._open))

    def _report(self, alert: AlertKey, text: str | None) -> TroubleReported:
        subject = f"file:{self._agent}:{alert.path}" if self._agent else f"file:{alert.path}"
        if text and self._agent:
            text = f"on {self._agent}, {text}"
        return TroubleReported(*UNSTAMPED, kind=alert.kind, subject=readable(subject), text=text and readable(text))
