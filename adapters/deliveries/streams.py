"""Runs the streams that the definitions name. What delivers them is imported only once there is one."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

import anyio

from latchlog.adapters.deliveries.host import SUBJECT_PREFIX, StreamHost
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


class Streams:
    def __init__(self, engine: StreamHost) -> None:
        self._engine = engine
        # For each consumer of the log, its name and the position it has been sent.
        self.consumers: dict[object, tuple[str, int]] = {}
        self._workers: dict[str, tuple[StreamWorker, AsyncExitStack]] = {}
        self._lock = anyio.Lock()
        self._is_running = False

    async def run(self) -> None:
        """Keeps a worker running for each stream that is defined. Called for as long as this node leads."""
        runtime = self._engine.runtime
        self._is_running = True
        try:
            async for definitions in runtime.watch_definitions():
                if definitions.streams or self._workers or _alerts_of_removed(runtime.state):
                    async with self._lock:
                        await self._follow_definitions()
        finally:
            self._is_running = False
            with anyio.CancelScope(shield=True):
                async with anyio.create_task_group() as stopping:
                    for name in self._workers:
                        stopping.start_soon(self._stop, name)

    async def views(self) -> list[StreamView]:
        """How each stream stands. A standby shows what the leader last saved."""
        defined = await self._engine.read(_defined)
        saved = await self._engine.shared.items(SPACE) if defined else {}
        live = {name: worker.progress for name, (worker, _) in self._workers.items() if worker.is_loaded}
        return [
            self._view(name, stream, live.get(name) or read_progress(saved.get(name), since, stream.is_inbound))
            for name, (stream, since) in defined.items()
        ]

    async def rewind(self, name: str, after: int, actor: str) -> StreamView:
        # A caller that gives up must not leave the stream stopped. anyio's shield would not hold off `Task.cancel`.
        return await asyncio.shield(self._rewind(name, after, actor))

    async def _rewind(self, name: str, after: int, actor: str) -> StreamView:
        runtime = self._engine.runtime
        async with self._lock:
            defined = await self._engine.read(_defined)
            if name not in defined:
                raise unknown("stream", name, defined)
            stream, since = defined[name]
            end = runtime.head.position
            if type(after) is not int or not 0 <= after < 2**63:
                raise Refused("invalid", "`after` is a whole number, 0 or more")
            if after > end and not stream.is_inbound:
                raise Refused("conflict", f"the log ends at position {end}, before {after}")
            note = Message(f"The stream {name} was set to go on after {after}", code="stream.rewound")
            receipt = await runtime.submit(note, actor)
            progress = Progress(since, position=after, rewound_at=receipt.position, unraised_until=0)
            await self._stop(name)
            try:
                await save_progress(self._engine.shared, name, progress)
            finally:
                await self._start(name, stream, since)
            return self._view(name, stream, progress)

    async def _follow_definitions(self) -> None:
        runtime = self._engine.runtime
        defined = await runtime.read_when_ready(_defined)
        for name, (worker, _) in list(self._workers.items()):
            if defined.get(name) != (worker.stream, worker.since):
                await self._stop(name)
            if name not in defined:
                with suppress(Unavailable):
                    await self._engine.shared.delete(SPACE, name)
        for kind, subject in _alerts_of_removed(runtime.state):
            runtime.report(TroubleReported(*UNSTAMPED, kind, subject))
        for name, (stream, since) in defined.items():
            await self._start(name, stream, since)

    async def _start(self, name: str, stream: Stream, since: int) -> None:
        from latchlog.adapters.deliveries.stream_worker import StreamWorker

        if self._is_running and name not in self._workers:
            worker = StreamWorker(self._engine, name, stream, since, self.consumers)
            stack = AsyncExitStack()
            self._workers[name] = worker, stack
            await stack.enter_async_context(running(worker.run))

    async def _stop(self, name: str) -> None:
        if name in self._workers:
            _, stack = self._workers.pop(name)
            await stack.aclose()

    def _view(self, name: str, stream: Stream, progress: Progress) -> StreamView:
        behind = max(self._engine.runtime.head.position - progress.position, 0)
        return StreamView(
            name=name,
            kind="nats" if stream.webhook is None else "webhook",
            direction=stream.direction,
            status="stopped" if progress.stopped else "failing" if progress.error else "ok",
            position=progress.position,
            lag=progress.waiting if stream.is_inbound else behind,
            error=progress.error,
        )


def _defined(state: State) -> dict[str, tuple[Stream, int]]:
    return {name: (stream, state.streams[name]) for name, stream in state.definitions.streams.items()}


def _alerts_of_removed(state: State) -> list[tuple[str, str]]:
    return [
        (kind, subject)
        for subject, kinds in state.alerted.items()
        if subject.startswith(SUBJECT_PREFIX) and subject.removeprefix(SUBJECT_PREFIX) not in state.streams
        for kind in kinds
    ]
