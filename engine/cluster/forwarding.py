"""Reports from another machine, a standby or an agent, to whichever engine leads.

The sender keeps each report until the leader says that it is durable, so one can arrive twice. It counts once.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice

import anyio

from latchlog.engine.model.entries import (
    AccessChanged,
    CommandRefused,
    FileArrived,
    FilesForgotten,
    LogCopied,
    NotificationEnded,
    TaskEnded,
    TaskStarted,
    TroubleReported,
)
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.model.records import TaskRun
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.phases import live_tasks
from latchlog.projections.state import State

RemoteReport = (
    TaskStarted
    | TaskEnded
    | FileArrived
    | FilesForgotten
    | TroubleReported
    | NotificationEnded
    | CommandRefused
    | AccessChanged
    | LogCopied
)
# Returns once the leader has made the reports durable, and raises `LatchlogError` if that is in doubt.
Deliver = Callable[[list[RemoteReport]], Awaitable[None]]

REPORTS_PER_BATCH = 500
RETRY_S = 0.5


class Outbox:
    """The sender's side. `report` can stand in for that of `Host`."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[RemoteReport, asyncio.Future[None]]] = deque()
        self._filled = anyio.Event()

    def __len__(self) -> int:
        return len(self._waiting)

    def report(self, report: RemoteReport, receipt: asyncio.Future[None] | None = None) -> asyncio.Future[None]:
        receipt = receipt or asyncio.get_running_loop().create_future()
        self._waiting.append((report, receipt))
        self._filled.set()
        return receipt

    async def send_forever(self, deliver: Deliver) -> None:
        """Delivers the reports one batch at a time, which keeps them in order."""
        while True:
            await self._filled.wait()
            batch = [report for report, _ in islice(self._waiting, REPORTS_PER_BATCH)]
            try:
                await deliver(batch)
            except LatchlogError:
                await anyio.sleep(RETRY_S)
                continue
            for _ in batch:
                if not (receipt := self._waiting.popleft()[1]).done():
                    receipt.set_result(None)
            if not self._waiting:
                self._filled = anyio.Event()

    def take_back(self) -> list[tuple[RemoteReport, asyncio.Future[None]]]:
        """Empties it, once sending has been cancelled."""
        waiting = list(self._waiting)
        self._waiting.clear()
        self._filled = anyio.Event()
        return waiting


async def accept(runtime: Runtime, sender: str, reports: Sequence[RemoteReport]) -> None:
    """The leader's side. Returns once they are durable. Those about tasks that are not the sender's are left out."""

    def work(transaction: Transaction) -> None:
        for report in reports:
            if not isinstance(report, TaskStarted | TaskEnded) or owned_task(transaction.state, sender, report):
                transaction.record(report)

    await runtime.transact(work)


def owned_task(state: State, sender: str, report: TaskStarted | TaskEnded) -> TaskRun | None:
    """The open task that a report is about, if it is the sender's."""
    job = state.jobs.get(report.job)
    for phase, name, task in live_tasks(job) if job is not None and job.attempt == report.attempt else ():
        if (phase.name, name, task.node) == (report.phase, report.task, sender):
            return task
    return None
