"""Shares out one set of rules, and the moves that were left unfinished, among the folders they concern."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import anyio

from latchlog.adapters.files.alerts import MOVE_UNFINISHED, Alerts, reason
from latchlog.adapters.files.folder import Folder, Services
from latchlog.adapters.files.monitor import ChangeMonitor
from latchlog.adapters.files.moves import Batch, Mover
from latchlog.adapters.files.rules import Rule
from latchlog.adapters.system import json_files
from latchlog.engine.model.definitions import FileRule
from latchlog.engine.ports import SourceHost

THREADS = 16
# Stands for a folder in alerts that belong to none.
NO_FOLDER = ""
# An event, one of its rules, and whether it is keyed by date.
RuleSpec = tuple[str, FileRule, bool]


async def watch_folders(host: SourceHost, journal_folder: Path, agent: str | None, specs: Sequence[RuleSpec]) -> None:
    alerts = Alerts(host, journal_folder / "troubles", agent)
    services = Services(host, journal_folder, alerts, ChangeMonitor(), threads=anyio.CapacityLimiter(THREADS))
    folders, damaged = await anyio.to_thread.run_sync(_plan, services, specs, abandon_on_cancel=True)
    await alerts.end_all_but({*folders, NO_FOLDER})
    await alerts.update(NO_FOLDER, MOVE_UNFINISHED, damaged)
    async with anyio.create_task_group() as group:
        group.start_soon(services.monitor.run)
        for folder in folders.values():
            group.start_soon(folder.run)


def _plan(services: Services, specs: Sequence[RuleSpec]) -> tuple[dict[str, Folder], dict[str, str]]:
    """Returns the folders by real path, so that two spellings of one can't compete, and the unreadable records."""
    rules: dict[str, list[Rule]] = defaultdict(list)
    movers: dict[str, list[Mover]] = defaultdict(list)
    damaged = {}
    for event, spec, is_dated in specs:
        rules[os.path.realpath(spec.directory)].append(Rule(event, spec, is_dated=is_dated))
    for record in sorted(services.journal.glob("*.moves")):
        try:
            batch = json_files.load(record, Batch)
        except (OSError, ValueError) as error:
            damaged[str(record)] = f"can't read {record}, the record of files that were being moved: {reason(error)}"
        else:
            movers[os.path.realpath(batch.directory)].append(Mover(record, batch))
    return {path: Folder(services, path, rules[path], movers[path]) for path in {*rules, *movers}}, damaged
