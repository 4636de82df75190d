from msgspec.structs import replace

from benchmarks.engines import NO_OP, embedded, execute_all, job_doing, until_no_jobs
from benchmarks.jobs import check_jobs
from benchmarks.trial import Trial, check_count
from benchmarks.workload import tenfold
from latchlog import SetResourceCapacity, SubmitJob
from latchlog.engine.model.definitions import Definitions, Resource


async def measure(trial: Trial, size: int) -> None:
    definitions = Definitions(resources={"Db": Resource(2)}, jobs={"Work": replace(job_doing(NO_OP), uses={"Db": 1})})
    async with embedded(trial, definitions) as engine:
        await engine.execute(SetResourceCapacity("Db", 0))
        with trial.timed("queue_and_run_s"):
            await execute_all(engine, [SubmitJob("Work")] * size)
            check_count("waiting jobs", found=(await engine.resources())["Db"].waiting_count, expected=size)
            await engine.execute(SetResourceCapacity("Db", 2))
            await until_no_jobs(engine)
        await check_jobs(trial, engine, size)


WORKLOAD = tenfold(
    "Time to line up 1,000 and 10,000 jobs for one resource, and to run them two at a time",
    1_000,
    measure,
    within={"queue_and_run_s": 12},
)
