"""A Redis stream with `appendfsync always`, on a server of its own, through redis-py and hiredis."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import cycle, islice

from redis.asyncio import Redis

from benchmarks.engines import EVENTS
from benchmarks.load import drive
from benchmarks.processes import LOOPBACK, started
from benchmarks.trial import Skipped, Trial, check_count
from tests.ports import free_port

STREAM = "events"
# Tells the workers of a peer where its Redis is.
URL_VARIABLE = "BENCHMARK_REDIS_URL"


@asynccontextmanager
async def durable_redis(trial: Trial) -> AsyncIterator[tuple[int, int]]:
    """Gives the server's port and its PID."""
    if (program := shutil.which("redis-server")) is None:
        raise Skipped("redis-server is not installed")
    if trial.settings.commit_delay_s:
        raise Skipped("a delay can't be added to its commits")
    port, output = free_port(), trial.folder / "redis.txt"
    command = [program, "--bind", LOOPBACK, "--port", str(port), "--dir", str(trial.folder), "--save", ""]
    command += ["--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"]
    async with started(command, output, lambda: b"Ready to accept" in output.read_bytes()) as server:
        yield port, server.pid


async def write(trial: Trial, callers: int = 1, batch: int = 1) -> None:
    callers = trial.callers(callers)
    names, payload = cycle(EVENTS), trial.payload

    async def add_one(caller: int) -> None:
        await clients[caller].xadd(STREAM, {"event": next(names), "data": payload})

    async def add_batch(caller: int) -> None:
        pipeline = clients[caller].pipeline(transaction=False)
        for name in islice(names, batch):
            pipeline.xadd(STREAM, {"event": name, "data": payload})
        await pipeline.execute()

    async with durable_redis(trial) as (port, pid):
        # A connection for each caller saves a trip through the pool on every command.
        clients = [Redis(host=LOOPBACK, port=port, single_connection_client=True) for _ in range(callers)]
        written = await drive(trial, add_one if batch == 1 else add_batch, callers, each=batch)
        trial.record_memory(pid)
        check_count("entries", found=await clients[0].xlen(STREAM), expected=written)
        for client in clients:
            await client.aclose()
    trial.record_size(trial.folder.rglob("*.aof"), written)
