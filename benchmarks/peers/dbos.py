"""DBOS on SQLite: a queue polled every 10 ms, with no tracing and no link to its makers' service."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from dbos import DBOS

from benchmarks.load import drive, drive_idle
from benchmarks.peers.entering import Entrances
from benchmarks.trial import Trial, check_count

POLL_S = 0.01
# Each workflow in flight is a thread, and they all share one database lock.
MOST_CALLERS = 32


async def trigger(trial: Trial, callers: int) -> None:
    async with _launched(trial) as call:
        await _check(await drive(trial, call, trial.callers(min(callers, MOST_CALLERS)), finish=_drained))


async def latency(trial: Trial) -> None:
    async with _launched(trial) as call:
        await _check(await drive_idle(trial, call))


@asynccontextmanager
async def _launched(trial: Trial) -> AsyncIterator[Callable[[int], Awaitable[float]]]:
    entrances = Entrances()
    url = f"sqlite:///{trial.folder / 'dbos.db'}"
    DBOS(config={"name": "benchmark", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})

    @DBOS.workflow()
    def work(caller: int, data: str) -> None:
        entrances.note(caller)

    await asyncio.to_thread(DBOS.launch)
    try:
        queue = await DBOS.register_queue_async("work", polling_interval_sec=POLL_S)
        yield partial(entrances.after, lambda caller: queue.enqueue(work, caller, trial.payload))
    finally:
        await asyncio.to_thread(DBOS.destroy)


async def _drained() -> None:
    while await DBOS.list_workflows_async(status=["ENQUEUED", "PENDING"], limit=1):
        await asyncio.sleep(POLL_S / 10)


async def _check(sent: int) -> None:
    await _drained()
    check_count("workflows", found=len(await DBOS.list_workflows_async(status="SUCCESS")), expected=sent)
