"""Shared values for an engine on its own: a file for each space, in its home."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping
from pathlib import Path

from anyio import Lock, to_thread

from latchlog.adapters.system import json_files
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.runtime.listeners import Listeners


class HomeValues:
    """The `SharedValues` port. Whoever changes a value through it holds the home's lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._watchers: defaultdict[str, Listeners] = defaultdict(Listeners)
        self._locks: defaultdict[str, Lock] = defaultdict(Lock)

    async def spaces(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.json"))

    async def items(self, space: str) -> dict[str, bytes]:
        try:
            return await to_thread.run_sync(json_files.load, self._path(space), dict[str, bytes])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise Unavailable(f"{self._path(space)} cannot be read: {error}") from None

    async def put(self, space: str, key: str, value: bytes) -> None:
        await self._change(space, lambda items: items | {key: value})

    async def update(self, space: str, items: Mapping[str, bytes | None]) -> None:
        await self._change(space, lambda old: {k: v for k, v in {**old, **items}.items() if v is not None})

    async def initialize(self, space: str, key: str, value: bytes) -> None:
        try:
            await to_thread.run_sync(lambda: json_files.save(self._path(space), {key: value}, replace=False))
        except OSError as error:
            raise Unavailable(f"{self._path(space)} cannot be written: {error.strerror}") from None

    async def delete(self, space: str, key: str, only: bytes | None = None) -> None:
        await self._change(space, lambda items: {k: v for k, v in items.items() if k != key or only not in (None, v)})

    async def watch(self, space: str) -> AsyncGenerator[dict[str, bytes], None]:
        while True:
            change = self._watchers[space].add()
            yield await self.items(space)
            await change

    def _path(self, space: str) -> Path:
        return self._folder / f"{space}.json"

    async def _change(self, space: str, change: Callable[[dict[str, bytes]], dict[str, bytes]]) -> None:
        async def write() -> None:
            async with self._locks[space]:
                items = change(await self.items(space))
                try:
                    await to_thread.run_sync(json_files.save, self._path(space), items)
                except OSError as error:
                    raise Unavailable(f"{self._path(space)} cannot be written: {error.strerror}") from None
                self._watchers[space].release()

        # Cancelling the caller would not stop the thread, and the next change would be written beside it.
        # anyio's shield would not hold off `Task.cancel`, which a program that embeds the engine may use.
        await asyncio.shield(write())
