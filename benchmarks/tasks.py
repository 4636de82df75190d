"""The callables that the measured jobs run."""

import asyncio
import time

from latchlog import TaskContext

# For each job definition, what its caller waits on.
entrances: dict[str, asyncio.Future[float]] = {}


async def do_nothing() -> None:
    pass


async def note_entry(context: TaskContext) -> None:
    entrances.pop(context.job_name).set_result(time.perf_counter())


async def list_items(context: TaskContext) -> dict[str, list[int]]:
    return {"items": list(range(int(context.parameters["COUNT"])))}
