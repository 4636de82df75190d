from msgspec.structs import replace

from benchmarks.engines import NO_OP, embedded, job_doing, until_no_jobs
from benchmarks.jobs import check_jobs
from benchmarks.trial import Trial
from benchmarks.workload import tenfold
from latchlog import BuildWorkflow
from latchlog.engine.model.definitions import After, Definitions, ForEach, Task, WorkflowDefinition, WorkflowJob

LIMIT = 8


def fanning_out(size: int) -> Definitions:
    split = job_doing(Task(python="benchmarks.tasks:list_items", inline=True))
    jobs = {
        "Split": replace(split, parameters={"COUNT": str(size)}),
        "Each": replace(job_doing(NO_OP), parameters={"ITEM": None}),
        "Merge": job_doing(NO_OP),
    }
    for_each = ForEach(job="Split", result="items", parameter="ITEM", limit=LIMIT)
    members = {
        "Split": WorkflowJob(),
        "Each": WorkflowJob(after=(After("Split"),), for_each=for_each),
        "Merge": WorkflowJob(after=(After("Each"),)),
    }
    return Definitions(jobs=jobs, workflows={"Wide": WorkflowDefinition(members)})


async def measure(trial: Trial, size: int) -> None:
    async with embedded(trial, fanning_out(size)) as engine:
        with trial.timed("build_and_run_s"):
            await engine.execute(BuildWorkflow("Wide"))
            await until_no_jobs(engine)
        trial.record_memory()
        await check_jobs(trial, engine, size + 2)


WORKLOAD = tenfold(
    "Time to run a fan-out of 1,000 and 10,000 jobs, eight at a time, and join again",
    1_000,
    measure,
    within={"build_and_run_s": 12},
)
