"""The source of events for files that arrive in folders, in the engine or on an agent."""

import os
from pathlib import Path

import anyio

from latchlog.engine.model.definitions import FileRule
from latchlog.engine.ports import SourceHost


async def watch_files(host: SourceHost, *, journal: Path, agent: str | None = None, leading: bool = True) -> None:
    """An `EventSource` that follows the file rules whose `agent` is this one, and starts afresh when they change.

    `journal` is a folder for its own records, made when first needed. It must last as long as the log does.
    Unless it is `leading`, it only finishes the moves recorded there.
    """
    one_at_a_time = anyio.Lock()

    async def watch(rules: list[tuple[str, FileRule, bool]], scope: anyio.CancelScope) -> None:
        with scope:
            # The earlier rules' moves must have come to rest before their records are read.
            async with one_at_a_time:
                if rules or os.path.exists(journal):
                    from latchlog.adapters.files.folders import watch_folders

                    await watch_folders(host, journal, agent, rules)

    current = None
    scope = anyio.CancelScope()
    async with anyio.create_task_group() as group:
        async for definitions in host.watch_definitions():
            rules = [
                (event, rule, definition.keyed == "date")
                for event, definition in definitions.events.items()
                for rule in definition.files
                if leading and rule.agent == agent
            ]
            if rules != current:
                current = rules
                scope.cancel()
                scope = anyio.CancelScope()
                group.start_soon(watch, rules, scope)
