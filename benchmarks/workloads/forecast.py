from datetime import UTC, datetime, timedelta

from benchmarks.engines import NO_OP, job_doing
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.engine.model.definitions import Definitions, Schedule
from latchlog.engine.simulation.forecast import forecast
from latchlog.projections.state import State

START, DAYS = datetime(2027, 3, 1, tzinfo=UTC), 31


async def measure(trial: Trial) -> None:
    size = trial.scaled(1_000)
    crons = {f"Job{number}": f"{number % 60} {1 + number // 60 % 22} * * *" for number in range(size)}
    definitions = Definitions(
        jobs=dict.fromkeys(crons, job_doing(NO_OP)),
        schedules={name: Schedule(cron, submit=name) for name, cron in crons.items()},
    )
    with trial.timed("time_s"):
        coming = forecast(State(), START, START + timedelta(days=DAYS), definitions)
    trial.record_memory()
    check_count("starts", found=len(coming.starts), expected=size * DAYS)


WORKLOAD = Workload(
    "Time to forecast a month of 1,000 daily jobs", {OURS: Side(measure)}, [Target("time_s", at_most=10)]
)
