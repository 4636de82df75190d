import psutil

from benchmarks.engines import BATCH, embedded
from benchmarks.raising import add_pending
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload


async def measure(trial: Trial) -> None:
    size, process = trial.scaled(1_000_000), psutil.Process()
    async with embedded(trial) as engine:
        await add_pending(engine, BATCH, None)
        before_bytes = process.memory_info().rss
        with trial.timed():
            await add_pending(engine, size, None)
        trial.record_memory()
        trial.record(memory_per_event_bytes=(trial.figures["memory_bytes"] - before_bytes) / size)
        pending = sum(event.pending for event in (await engine.status()).events.values())
        check_count("Pending events", found=pending, expected=size)


WORKLOAD = Workload(
    "Resident memory for each of 1,000,000 Pending events that have no comment or data",
    {OURS: Side(measure)},
    [Target("memory_per_event_bytes", at_most=300)],
)
