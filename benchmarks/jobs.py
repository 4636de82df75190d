"""Raises events that each submit a job. Each caller has an event, a job and a queue slot of its own."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from benchmarks import tasks
from benchmarks.engines import embedded, events_named, job_doing, on_each, stored, until_no_jobs
from benchmarks.load import drive
from benchmarks.trial import Failed, Trial, check_count
from latchlog import Engine, Status
from latchlog.engine.model.definitions import DEFAULT_QUEUE, Definitions, JobDefinition, QueueDefinition, Task
from latchlog.engine.model.entries import JobStatusChanged
from latchlog.engine.model.statuses import FINISHED

NOTE_ENTRY = Task(python="benchmarks.tasks:note_entry", inline=True)

# Gives the definition of a job that does the task for each event of that name.
JobMaker = Callable[[Task, str], JobDefinition]


def plain_job(task: Task, event: str) -> JobDefinition:
    return job_doing(task, on_each(event))


@asynccontextmanager
async def triggering(
    trial: Trial,
    task: Task,
    callers: int,
    signals: dict[str, asyncio.Future[float]] = tasks.entrances,
    *,
    make_job: JobMaker = plain_job,
) -> AsyncIterator[tuple[Engine, Callable[[int], Awaitable[float]]]]:
    """A call raises an event and waits for its job's signal, which by default is that its callable was entered."""
    names = [f"Work{caller}" for caller in range(callers)]
    definitions = Definitions(
        queues={DEFAULT_QUEUE: QueueDefinition(limit=callers)},
        events=events_named(names),
        jobs={name: make_job(task, name) for name in names},
    )
    loop = asyncio.get_running_loop()

    async def call(caller: int) -> float:
        signals[names[caller]] = signal = loop.create_future()
        await engine.raise_event(names[caller], data=trial.payload)
        return await signal

    async with embedded(trial, definitions) as engine:
        yield engine, call


async def check_jobs(trial: Trial, engine: Engine, expected: int) -> None:
    await until_no_jobs(engine)
    check_count("finished jobs", found=(await stored(engine._node.log, trial.payload))["jobs"], expected=expected)


async def run_callables(trial: Trial, callers: int, make_job: JobMaker = plain_job) -> None:
    """As with the peers, a caller goes on once its callable is entered. The clock runs until every end is durable."""
    async with triggering(trial, NOTE_ENTRY, callers, make_job=make_job) as (engine, call):
        await check_jobs(trial, engine, await drive(trial, call, callers, finish=lambda: until_no_jobs(engine)))


async def run_processes(trial: Trial, task: Task, callers: int) -> None:
    """A caller goes on once it has read its job's end in the log."""
    ends: dict[str, asyncio.Future[float]] = {}

    async def follow() -> None:
        async for entry in engine.entries(follow=True):
            if type(entry) is JobStatusChanged and entry.status in FINISHED:
                if entry.status is not Status.FINISHED_OK:
                    raise Failed(f"a job ended {entry.status.value}: {entry.description or entry.reason}")
                ends.pop(entry.definition).set_result(0)

    async with triggering(trial, task, callers, ends) as (engine, call), asyncio.TaskGroup() as group:
        follower = group.create_task(follow())
        await check_jobs(trial, engine, await drive(trial, call, callers))
        follower.cancel()
