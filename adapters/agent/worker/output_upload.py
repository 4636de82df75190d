"""Copies the output of an agent's tasks to the engine as it grows, from wherever the engine's copy ends."""

import asyncio
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio import to_thread

from latchlog.adapters.agent.protocol import PIECES_PER_REQUEST, Piece
from latchlog.adapters.agent.worker.connection import EngineConnection
from latchlog.adapters.tasks.spool.layout import output_path

# Small enough, in Base64, for the megabyte that proxies let through by default.
BYTES_PER_REQUEST = 2**19
LOOK_EVERY_S = 0.2


class OutputUploader:
    def __init__(self, engine: EngineConnection, spool: Path) -> None:
        self._engine = engine
        self._spool = spool
        # By task id, for those whose output the engine still wants.
        self._offsets: dict[str, int] = {}
        self._has_tasks = asyncio.Event()
        self._lock = anyio.Lock()

    def follow(self, task_id: str) -> None:
        self._offsets.setdefault(task_id, 0)
        self._has_tasks.set()

    async def finish(self, task_ids: Collection[str]) -> None:
        """Returns once the engine has all that these tasks, which have ended, wrote."""
        while await self._send_some(task_ids):
            pass

    def forget(self, task_id: str) -> None:
        self._offsets.pop(task_id, None)

    async def send_forever(self) -> None:
        while await self._has_tasks.wait():
            await anyio.sleep(LOOK_EVERY_S)
            while await self._send_some(self._offsets):
                pass
            if not self._offsets:
                self._has_tasks.clear()

    async def _send_some(self, task_ids: Iterable[str]) -> bool:
        """Sends one request's worth, and returns whether there may be more."""
        async with self._lock:
            offsets = {id: self._offsets[id] for id in task_ids if id in self._offsets}
            pieces, is_full = await to_thread.run_sync(self._read, offsets)
            sizes = await self._engine.send_output(pieces) if pieces else {}
            for id, size in sizes.items():
                # To the back of the line, so that one loud task doesn't keep the others waiting.
                if self._offsets.pop(id, None) is not None and size is not None:
                    self._offsets[id] = size
        return is_full or any(sizes.get(each.task) != each.offset + len(each.data) for each in pieces)

    def _read(self, offsets: dict[str, int]) -> tuple[list[Piece], bool]:
        pieces: list[Piece] = []
        room = BYTES_PER_REQUEST
        for id, offset in offsets.items():
            path = output_path(self._spool, id)
            with suppress(OSError):
                if os.path.getsize(path) > offset:
                    with path.open("rb") as file:
                        pieces.append(Piece(id, offset, os.pread(file.fileno(), room, offset)))
                    room -= len(pieces[-1].data)
            if not room or len(pieces) == PIECES_PER_REQUEST:
                return pieces, True
        return pieces, False
