from benchmarks import tasks
from benchmarks.jobs import check_jobs, triggering
from benchmarks.load import drive_idle
from benchmarks.peers import peer
from benchmarks.trial import Trial
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.engine.model.definitions import Task


async def measure(trial: Trial) -> None:
    async def call(caller: int) -> float:
        await run_job(caller)
        return tasks.entered_s.pop()

    async with triggering(trial, Task(python="benchmarks.tasks:note_entry", inline=True), 1) as (engine, run_job):
        await check_jobs(trial, engine, await drive_idle(trial, call))


WORKLOAD = Workload(
    "Time from a raise until its job's callable is entered, on an idle engine",
    {OURS: Side(measure), "dbos": peer("dbos", "latency"), "huey": peer("huey", "latency")},
    [Target("p50_s", "dbos", at_most=0.1), Target("p99_s", "dbos", at_most=0.1), Target("p50_s", "huey")],
)
