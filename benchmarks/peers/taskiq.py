"""taskiq on a Redis list with `appendfsync always`: two worker processes on uvloop, and results stored in Redis."""

import os
import sys
from typing import Any

from redis.asyncio import Redis
from taskiq_redis import ListQueueBroker, RedisAsyncResultBackend

from benchmarks.peers.polling import WORKERS, check_results, drive_polling
from benchmarks.peers.redis import URL_VARIABLE, durable_redis
from benchmarks.processes import LOOPBACK, started
from benchmarks.trial import Trial

TASK = "size_of"


async def size_of(data: str) -> int:
    return len(data)


def new_broker(url: str | None = None) -> Any:
    """The workers call this too."""
    url = url or os.environ[URL_VARIABLE]
    broker = ListQueueBroker(url, max_connection_pool_size=1000, socket_timeout=None)
    broker.register_task(size_of, TASK)
    return broker.with_result_backend(RedisAsyncResultBackend(url, max_connection_pool_size=1000))


async def call(trial: Trial, callers: int) -> None:
    async def send(data: str) -> str:
        return str((await task.kiq(data)).task_id)

    async def finished(keys: list[str]) -> list[bool]:
        return [value is not None for value in await results.mget(keys)]

    command = [sys.executable, "-m", "taskiq", "worker", f"{__name__}:new_broker", "--workers", str(WORKERS)]
    async with durable_redis(trial) as (port, _):
        url = f"redis://{LOOPBACK}:{port}"
        broker = new_broker(url)
        task = broker.find_task(TASK)
        output = trial.folder / "taskiq.txt"
        async with (
            started([*command, "--log-level", "WARNING"], output, lambda: True, {URL_VARIABLE: url}),
            Redis(host=LOOPBACK, port=port) as results,
        ):
            await broker.startup()
            sent = await drive_polling(trial, send, finished, trial.callers(callers))
            stored = [await broker.result_backend.get_result(key.decode()) for key in await results.keys()]
            check_results(trial, [result.return_value for result in stored], sent)
            await broker.shutdown()
