"""Raises events that each submit a job, and waits until the job's end is in the log."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.engines import embedded, events_named, job_doing, on_each, stored
from benchmarks.load import Call, drive
from benchmarks.trial import Failed, Trial, check_count
from latchlog import Engine, Status
from latchlog.engine.model.definitions import DEFAULT_QUEUE, Definitions, QueueDefinition, Task
from latchlog.engine.model.entries import JobStatusChanged
from latchlog.engine.model.statuses import FINISHED


@asynccontextmanager
async def triggering(trial: Trial, task: Task, callers: int) -> AsyncIterator[tuple[Engine, Call]]:
    """Each caller has an event and a job of its own, and the queue has a slot for each."""
    names = [f"Work{caller}" for caller in range(callers)]
    definitions = Definitions(
        queues={DEFAULT_QUEUE: QueueDefinition(limit=callers)},
        events=events_named(names),
        jobs={name: job_doing(task, on_each(name)) for name in names},
    )
    loop, ends = asyncio.get_running_loop(), dict[str, asyncio.Future[None]]()

    async def call(caller: int) -> None:
        ends[names[caller]] = end = loop.create_future()
        await engine.raise_event(names[caller], data=trial.payload)
        await end

    async def follow() -> None:
        async for entry in engine.entries(follow=True):
            if type(entry) is JobStatusChanged and entry.status in FINISHED:
                if entry.status is not Status.FINISHED_OK:
                    raise Failed(f"a job ended {entry.status.value}: {entry.description or entry.reason}")
                ends.pop(entry.definition).set_result(None)

    async with embedded(trial, definitions) as engine, asyncio.TaskGroup() as group:
        follower = group.create_task(follow())
        yield engine, call
        follower.cancel()


async def check_jobs(trial: Trial, engine: Engine, expected: int) -> None:
    check_count("finished jobs", found=(await stored(engine.log, trial.payload))["jobs"], expected=expected)


async def run_jobs(trial: Trial, task: Task, callers: int) -> None:
    async with triggering(trial, task, callers) as (engine, call):
        await check_jobs(trial, engine, await drive(trial, call, callers))
