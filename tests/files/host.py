"""A host that keeps pairs and troubles as the rules do, and ways to wait on it."""

import asyncio
import os
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path

import msgspec

from latchlog.adapters.files.watcher import watch_files
from latchlog.engine.model.definitions import Definitions, EventDefinition, FileRule
from latchlog.engine.model.entries import FileArrived, FilesForgotten, Report
from tests.waiting import until

SETTLE = timedelta(milliseconds=50)


def rule(directory, move_to=None, **options):
    return FileRule(directory=str(directory), move_to=move_to and str(move_to), **{"settle": SETTLE, **options})


def drop(path, content="x", modified_s=None):
    """Makes a file appear whole."""
    draft = path.with_name(".draft")
    draft.write_text(content)
    if modified_s is not None:
        os.utime(draft, (modified_s, modified_s))
    draft.rename(path)


@asynccontextmanager
async def watcher(host, journal, agent=None):
    """Watches in the background. On leaving, it raises whatever the watcher failed with."""
    task = asyncio.create_task(watch_files(host, journal=journal, agent=agent))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


class Host:
    """With `log`, reports are kept in that file, so that a host in another process can carry on from them."""

    def __init__(self, log=None, **rules_by_event):
        self.reports, self.raised, self.pairs, self.troubles = [], [], {}, {}
        self._log = log
        self._changed = asyncio.Event()
        self._fences = 0
        self.define(**rules_by_event)
        if log and log.exists():
            for line in log.read_bytes().splitlines():
                self._fold(msgspec.json.decode(line, type=Report))

    def define(self, **rules_by_event):
        events = {
            event: EventDefinition(files=tuple(rules) if isinstance(rules, list) else (rules,))
            for event, rules in rules_by_event.items()
        }
        self._definitions = Definitions(events=events)
        self._changed.set()

    async def watch_definitions(self):
        while True:
            self._changed.clear()
            yield self._definitions
            await self._changed.wait()

    async def signatures(self, event):
        return {source: signature for (owner, source), signature in self.pairs.items() if owner == event}

    def report(self, report):
        # Encoding fails on any string that is not valid UTF-8.
        line = msgspec.json.encode(report)
        if self._log:
            with self._log.open("ab") as file:
                file.write(line + b"\n")
        self._fold(report)
        receipt = asyncio.get_running_loop().create_future()
        receipt.set_result(None)
        return receipt

    def _fold(self, report):
        self.reports.append(report)
        if isinstance(report, FileArrived):
            if self.pairs.get((report.event, report.source)) != report.signature:
                self.pairs[report.event, report.source] = report.signature
                self.raised.append(report)
        elif isinstance(report, FilesForgotten):
            for source in report.sources:
                self.pairs.pop((report.event, source), None)
        elif report.text is None:
            self.troubles.pop((report.kind, report.subject), None)
        else:
            self.troubles.setdefault((report.kind, report.subject), report.text)

    @property
    def paths(self):
        return [Path(report.data["path"]) for report in self.raised if "fence" not in report.data["path"][-16:]]

    @property
    def names(self):
        return [path.name for path in self.paths]

    async def sees(self, count):
        await until(lambda: len(self.paths) >= count)

    async def catches_up(self, directory, marker=None):
        """Sends a newer file through, so that whatever could raise an event by now has done so."""
        self._fences += 1
        name = f"fence{self._fences}.csv"
        drop(directory / name)
        if marker:
            drop(directory / marker.format(name=name, stem=name[:-4]))
        await until(lambda: any(report.data["path"].endswith(name) for report in self.raised))
