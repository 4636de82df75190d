"""What the file watcher needs of the engine, whether it runs inside it or in a remote agent."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable
from typing import Protocol

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import Report


class FileHost(Protocol):
    def report(self, report: Report) -> Awaitable[None]:
        """Queues a report at once, in call order. The result is ready when it is durable."""

    def watch_definitions(self) -> AsyncIterator[Definitions]:
        """Yields the durable definitions now, and again whenever they change."""

    async def known_files(self, event: str) -> dict[str, str]:
        """The signatures that the log holds for an event, by source."""


async def report_all(host: FileHost, reports: Iterable[Report]) -> None:
    """Queues the reports together, so that they can share a commit, and returns once all are durable."""
    receipts = [asyncio.ensure_future(host.report(report)) for report in reports]
    # Others may wait on the same receipts, so stopping the watcher must not cancel them.
    for outcome in await asyncio.shield(asyncio.gather(*receipts, return_exceptions=True)):
        if isinstance(outcome, BaseException):
            raise outcome
