from benchmarks.engines import embedded
from benchmarks.raising import MANY_CALLERS, add_pending, raise_singly
from benchmarks.trial import Trial
from benchmarks.workload import tenfold


async def measure(trial: Trial, size: int) -> None:
    async with embedded(trial) as engine:
        await add_pending(engine, size, trial.payload)
        await raise_singly(trial, engine, trial.callers(MANY_CALLERS), already=size)


WORKLOAD = tenfold("raise-concurrent with 100,000 and 1,000,000 events Pending", 100_000, measure, within={"rate": 1.2})
