"""Runs a source of events beside the engine, and tells it when this node leads."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager
from functools import partial

from latchlog.engine.cluster.leadership import running, while_leading
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import Report
from latchlog.engine.ports import EventSource
from latchlog.engine.runtime.host import Runtime


def running_source(runtime: Runtime, source: EventSource) -> AbstractAsyncContextManager[None]:
    """While it is entered, `source` runs, and is started again each time this node gains or loses the lead."""
    run = partial(source, _LocalHost(runtime))
    as_leader = partial(running, partial(run, leading=True))
    as_standby = partial(running, partial(run, leading=False))
    return while_leading(runtime, as_leader, otherwise=as_standby)


class _LocalHost:
    """The `SourceHost` of a source in the engine's own process."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def report(self, report: Report) -> Awaitable[None]:
        return self._runtime.report(report)

    def watch_definitions(self) -> AsyncIterator[Definitions]:
        return self._runtime.watch_definitions()

    async def signatures(self, event: str) -> dict[str, str]:
        return await self._runtime.read_when_ready(lambda state: dict(state.files.get(event, {})))
