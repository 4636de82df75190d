"""Raises events for the files that arrive in folders, as the definitions' file rules say."""

import asyncio
import os
from pathlib import Path
from typing import Self

import anyio

from latchlog.adapters.files.host import FileHost
from latchlog.engine.model.definitions import FileRule


class FileWatcher:
    """Watches in the background while it is entered, for the rules whose `agent` is this one.

    `journal` is a folder for its own records, made when first needed. It must last as long as the log does.
    Without `watching` it only finishes the moves recorded there.
    """

    def __init__(self, host: FileHost, journal: Path, agent: str | None = None, *, watching: bool = True) -> None:
        self._watching = watching
        self._host = host
        self._journal = journal
        self._agent = agent

    async def __aenter__(self) -> Self:
        self._scope = anyio.CancelScope()
        # A task of its own, so that an error in the caller's block reaches the caller as it is, not in a group.
        self._task = asyncio.create_task(self._follow_definitions(), name="file watcher")
        return self

    async def __aexit__(self, *_: object) -> None:
        self._scope.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._task])
        if not self._task.cancelled():
            self._task.result()

    async def _follow_definitions(self) -> None:
        with self._scope:
            async with anyio.create_task_group() as group:
                current = None
                turn = anyio.Lock()
                scope = anyio.CancelScope()
                async for definitions in self._host.watch_definitions():
                    rules = [
                        (event, rule)
                        for event, definition in definitions.events.items()
                        for rule in definition.files
                        if rule.agent == self._agent and self._watching
                    ]
                    if rules != current:
                        scope.cancel()
                        current, scope = rules, anyio.CancelScope()
                        group.start_soon(self._watch, rules, scope, turn)

    async def _watch(self, rules: list[tuple[str, FileRule]], scope: anyio.CancelScope, turn: anyio.Lock) -> None:
        with scope:
            # The earlier rules' moves must have come to rest before their records are read.
            async with turn:
                if rules or os.path.exists(self._journal):
                    from latchlog.adapters.files.folders import watch_folders

                    await watch_folders(self._host, self._journal, self._agent, rules)
