"""Hands the watcher's reports to the engine."""

import asyncio
from collections.abc import Iterable

from latchlog.engine.model.entries import Report
from latchlog.engine.ports import SourceHost


async def report_all(host: SourceHost, reports: Iterable[Report]) -> None:
    """Queues the reports together, so that they can share a commit, and returns once all are durable."""
    receipts = [host.report(report) for report in reports]
    # Others may wait on the same receipts, so stopping the watcher must not cancel them.
    for outcome in await asyncio.shield(asyncio.gather(*receipts, return_exceptions=True)):
        if isinstance(outcome, BaseException):
            raise outcome
