import asyncio
from functools import partial

from benchmarks.engines import EVENTS, NO_OP, embedded, events_named, execute_all, job_doing
from benchmarks.raising import MANY_CALLERS, raise_singly
from benchmarks.trial import Trial, check_count
from benchmarks.workload import Side, Target, Workload
from latchlog import SubmitJob
from latchlog.engine.model.definitions import Definitions

WAITERS = 10_000


async def measure(trial: Trial, *, waiting: bool) -> None:
    """Both sides have the same held jobs, so only the callers differ."""
    async with embedded(trial, Definitions(events=events_named(EVENTS), jobs={"Held": job_doing(NO_OP)})) as engine:
        await execute_all(engine, [SubmitJob("Held", hold=True)] * trial.scaled(WAITERS))
        ids = [job.id for job in await engine.jobs()] if waiting else []
        waits = [asyncio.create_task(engine.wait(id)) for id in ids]
        await raise_singly(trial, engine, trial.callers(MANY_CALLERS))
        check_count("waiters", found=sum(wait.cancel() for wait in waits), expected=waiting * trial.scaled(WAITERS))


WORKLOAD = Workload(
    "raise-concurrent while 10,000 callers are in `wait`, and with none",
    {"waiters": Side(partial(measure, waiting=True)), "no waiter": Side(partial(measure, waiting=False))},
    [Target("rate", "no waiter", "waiters", at_least=1 / 1.2)],
)
