import asyncio
import time
from datetime import UTC, datetime

from benchmarks.engines import NO_OP, embedded, events_named, execute_all, job_doing
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog import SubmitJob
from latchlog.engine.model.definitions import Definitions, Schedule, Wait

# At the usual duration this is long enough to include the engine's periodic look at the clock.
DURATIONS = 5.5


async def measure(trial: Trial) -> None:
    size, hour = trial.scaled(10_000), datetime.now(UTC).hour
    # Spread over the day, but for the hours in which the measurement might fall.
    crons = [f"{number % 60} {(hour + 3 + number // 60 % 20) % 24} * * *" for number in range(size)]
    definitions = Definitions(
        events=events_named(["Never"]),
        jobs={"Waiter": job_doing(NO_OP, Wait("Never"))},
        schedules={f"Daily{number}": Schedule(cron, submit="Waiter") for number, cron in enumerate(crons)},
    )
    async with embedded(trial, definitions) as engine:
        await execute_all(engine, [SubmitJob("Waiter")] * size)
        # The history index is written in the background, and that belongs to the setting up.
        await asyncio.sleep(trial.settings.duration_s / 2)
        before_s = time.process_time()
        with trial.timed():
            await asyncio.sleep(DURATIONS * trial.settings.duration_s)
        trial.record(use_of_a_core_percent=100 * (time.process_time() - before_s) / trial.figures["elapsed_s"])
        trial.record_memory()
        status = await engine.status()
        check_count("schedules", found=sum(each.next is not None for each in status.schedules.values()), expected=size)
        check_count("waiting jobs", found=len(status.jobs), expected=size)


WORKLOAD = Workload(
    "Share of a core used while idle, with 10,000 schedules and 10,000 waiting jobs",
    {OURS: Side(measure)},
    [Target("use_of_a_core_percent", at_most=1)],
)
