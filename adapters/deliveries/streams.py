"""Runs the streams that the definitions name. What delivers them is imported only once there is one."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

import anyio

from latchlog.adapters.deliveries.progress import SPACE, Progress, read_progress, save_progress
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.commands import Message
from latchlog.engine.model.definitions import Stream
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.model.errors import Refused, Unavailable, unknown
from latchlog.engine.model.views import StreamView
from latchlog.projections.state import State

if TYPE_CHECKING:
    from latchlog.adapters.deliveries.stream_worker import StreamWorker
    from latchlog.adapters.python.engine import Engine

SUBJECT_PREFIX = "stream:"


class Streams:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        # For each consumer of the log, its name and the position it has been sent.
        self.consumers: dict[object, tuple[str, int]] = {}
        self._couriers: dict[str, tuple[StreamWorker, AsyncExitStack]] = {}
        self._turn = asyncio.Lock()
        self._is_running = False

    async def run(self) -> None:
        """For as long as this node leads."""
        runtime, self._is_running = self._engine.runtime, True
        try:
            async for definitions in runtime.watch_definitions():
                if definitions.streams or self._couriers or _troubles_of_removed(runtime.state):
                    async with self._turn:
                        await self._follow_definitions()
        finally:
            self._is_running = False
            with anyio.CancelScope(shield=True):
                await asyncio.gather(*map(self._stop, list(self._couriers)))

    async def views(self) -> list[StreamView]:
        """A standby shows what the leader last saved."""
        defined = await self._engine.read(_defined)
        saved = await self._engine.shared.items(SPACE) if defined else {}
        live = {name: courier.progress for name, (courier, _) in self._couriers.items() if courier.is_loaded}
        return [
            self._view(name, stream, live.get(name) or read_progress(saved.get(name), since, stream.is_inbound))
            for name, (stream, since) in defined.items()
        ]

    async def rewind(self, name: str, after: int, actor: str) -> StreamView:
        # A caller that gives up must not leave the stream stopped halfway.
        return await asyncio.shield(self._rewind(name, after, actor))

    async def _rewind(self, name: str, after: int, actor: str) -> StreamView:
        runtime = self._engine.runtime
        async with self._turn:
            defined = await self._engine.read(_defined)
            if name not in defined:
                raise unknown("stream", name, defined)
            (stream, since), end = defined[name], runtime.head.position
            if type(after) is not int or not 0 <= after < 2**63:
                raise Refused("invalid", "`after` is a whole number, 0 or more")
            if after > end and not stream.is_inbound:
                raise Refused("conflict", f"the log ends at position {end}, before {after}")
            note = Message(f"The stream {name} was set to go on after {after}", code="stream.rewound")
            receipt = await runtime.submit(note, actor)
            progress = Progress(since, after, receipt.position, unraised_until=0)
            await self._stop(name)
            try:
                await save_progress(self._engine.shared, name, progress)
            finally:
                await self._start(name, stream, since)
            return self._view(name, stream, progress)

    async def _follow_definitions(self) -> None:
        runtime = self._engine.runtime
        defined = await runtime.read_when_ready(_defined)
        for name, (courier, _) in list(self._couriers.items()):
            if defined.get(name) != (courier.stream, courier.since):
                await self._stop(name)
            if name not in defined:
                with suppress(Unavailable):
                    await self._engine.shared.delete(SPACE, name)
        for kind, subject in _troubles_of_removed(runtime.state):
            runtime.report(TroubleReported(*UNSTAMPED, kind, subject))
        for name, (stream, since) in defined.items():
            await self._start(name, stream, since)

    async def _start(self, name: str, stream: Stream, since: int) -> None:
        from latchlog.adapters.deliveries.stream_worker import StreamWorker

        if self._is_running and name not in self._couriers:
            courier, stack = StreamWorker(self._engine, name, stream, since, self.consumers), AsyncExitStack()
            self._couriers[name] = courier, stack
            await stack.enter_async_context(running(courier.run))

    async def _stop(self, name: str) -> None:
        if name in self._couriers:
            await self._couriers.pop(name)[1].aclose()

    def _view(self, name: str, stream: Stream, progress: Progress) -> StreamView:
        behind = max(self._engine.runtime.head.position - progress.position, 0)
        return StreamView(
            name,
            "nats" if stream.webhook is None else "webhook",
            stream.direction,
            "stopped" if progress.stopped else "failing" if progress.error else "ok",
            progress.position,
            progress.waiting if stream.is_inbound else behind,
            progress.error,
        )


def _defined(state: State) -> dict[str, tuple[Stream, int]]:
    return {name: (stream, state.streams[name]) for name, stream in state.definitions.streams.items()}


def _troubles_of_removed(state: State) -> list[tuple[str, str]]:
    return [
        (kind, subject)
        for subject, kinds in state.alerted.items()
        if subject.startswith(SUBJECT_PREFIX) and subject.removeprefix(SUBJECT_PREFIX) not in state.streams
        for kind in kinds
    ]
