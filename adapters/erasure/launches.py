"""Decrypting a launch's private events, just before it goes to whoever runs it."""

import asyncio
from collections import deque
from collections.abc import Collection, Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from msgspec.structs import replace

from latchlog.adapters.tasks.spool import private_output
from latchlog.engine.log.event_keys import EventKeys, decrypt
from latchlog.engine.model.entries import TaskEnded, TaskStarted
from latchlog.engine.model.errors import LatchlogError, Unavailable
from latchlog.engine.model.launches import Launch
from latchlog.engine.model.private import ENCRYPTED, key_ids_of
from latchlog.engine.model.records import TakenEvent
from latchlog.engine.ports import Runner

TRIES = 10
RETRY_S = 0.5


async def decrypted(launch: Launch, keys: EventKeys, spool: Path) -> Launch:
    """The launch with its events in the clear. If they can't be read, it has the `error` that fails it."""
    ids = key_ids_of(launch.events)
    if not ids:
        return launch
    launch = replace(launch, key_ids=ids)
    if launch.error:
        return launch
    try:
        # The marks come first, so that an erasure either finds them or has already taken the keys away.
        for task in launch.tasks:
            await to_thread.run_sync(private_output.mark, spool, task.id, ids)
        loaded = await _loaded(keys, ids)
        return replace(launch, events=tuple(_opened(event, keys, loaded) for event in launch.events))
    except (LatchlogError, OSError, ValueError) as error:
        return replace(launch, error=f"a private event that it took cannot be read: {error}")


class DecryptingRunner:
    """The `Runner` port, in front of another.

    A runner relies on launches coming in order. So while one waits for its keys, later launches and stops wait too."""

    def __init__(self, runner: Runner, keys: EventKeys, spool: Path) -> None:
        self._runner = runner
        self._keys = keys
        self._spool = spool
        # Launches, and the ids of tasks to stop.
        self._waiting: deque[Launch | str] = deque()
        self._passing_on: asyncio.Task[None] | None = None

    def launch(self, launch: Launch) -> None:
        if not self._waiting and not (launch.events and key_ids_of(launch.events)):
            self._runner.launch(launch)
            return
        self._waiting.append(launch)
        if len(self._waiting) == 1:
            self._passing_on = asyncio.create_task(self._pass_on())

    def stop(self, task_id: str) -> None:
        if self._waiting:
            self._waiting.append(task_id)
        else:
            self._runner.stop(task_id)

    async def recover(self, launches: Sequence[Launch], open_ids: Collection[str]) -> list[TaskStarted | TaskEnded]:
        await self.drain()
        return await self._runner.recover(
            [await decrypted(each, self._keys, self._spool) for each in launches], open_ids
        )

    def recovered(self) -> None:
        self._runner.recovered()

    async def drain(self) -> None:
        while self._passing_on is not None and not self._passing_on.done():
            await asyncio.wait([self._passing_on])

    async def _pass_on(self) -> None:
        while self._waiting:
            if isinstance(first := self._waiting[0], str):
                self._runner.stop(first)
            else:
                self._runner.launch(await decrypted(first, self._keys, self._spool))
            self._waiting.popleft()


async def _loaded(keys: EventKeys, ids: Collection[str]) -> dict[str, bytes]:
    for _ in range(TRIES - 1):
        try:
            return await keys.load(ids)
        except Unavailable:
            await anyio.sleep(RETRY_S)
    return await keys.load(ids)


def _opened(event: TakenEvent, keys: EventKeys, loaded: dict[str, bytes]) -> TakenEvent:
    own = key_ids_of([event])
    parts = {}
    for kind, value in ("comment", event.comment), ("data", event.data):
        if isinstance(value, str) and (found := ENCRYPTED.fullmatch(value)) and found["id"] in own:
            if found["id"] not in loaded:
                fate = "was erased" if keys.is_erased(found["id"]) else "has lost its key; put it back from a backup"
                raise LatchlogError(f"{event.event} ({event.id}) {fate}")
            parts[kind] = decrypt(loaded[found["id"]], kind, found["ciphertext"])
    return replace(event, **parts)
