"""dramatiq on Redis with `appendfsync always`: two worker processes, and results stored in Redis."""

import os
import sys
from typing import Any

import dramatiq
from dramatiq.brokers.redis import RedisBroker
from dramatiq.results import Results
from dramatiq.results.backends import RedisBackend

from benchmarks.peers.polling import WORKERS, check_results, drive_polling
from benchmarks.peers.redis import URL_VARIABLE, durable_redis
from benchmarks.processes import LOOPBACK, started
from benchmarks.trial import Trial

NAMESPACE = "results"


def size_of(data: str) -> int:
    return len(data)


def set_up(url: str | None = None) -> tuple[Any, Any]:
    """Gives the actor and its store of results. The workers call this too."""
    url = url or os.environ[URL_VARIABLE]
    backend = RedisBackend(url=url, namespace=NAMESPACE, use_namespace_prefix_keys=True)
    dramatiq.set_broker(RedisBroker(url=url, middleware=[Results(backend=backend, result_ttl=86_400_000)]))
    return dramatiq.actor(size_of, store_results=True), backend


async def call(trial: Trial, callers: int) -> None:
    async def send(data: str) -> str:
        return str(backend.build_message_key(actor.send(data)))

    async def finished(keys: list[str]) -> list[bool]:
        return list(map(bool, exist(keys)))

    command = [sys.executable, "-m", "dramatiq", f"{__name__}:set_up", "--processes", str(WORKERS)]
    async with durable_redis(trial) as (port, _):
        url = f"redis://{LOOPBACK}:{port}"
        actor, backend = set_up(url)
        exist = backend.client.register_script(
            "local found = {} for i, key in ipairs(KEYS) do found[i] = redis.call('exists', key) end return found"
        )
        async with started(command, trial.folder / "dramatiq.txt", lambda: True, {URL_VARIABLE: url}):
            sent = await drive_polling(trial, send, finished, trial.callers(callers))
        stored = [backend.client.lindex(key, 0) for key in backend.client.keys(f"{NAMESPACE}:*")]
        check_results(trial, [backend.encoder.decode(result) for result in stored], sent)
