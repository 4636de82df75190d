from benchmarks.jobs import NOTE_ENTRY, check_jobs, triggering
from benchmarks.load import drive_idle
from benchmarks.peers import peer
from benchmarks.trial import Trial
from benchmarks.workload import OURS, Side, Target, Workload


async def measure(trial: Trial) -> None:
    async with triggering(trial, NOTE_ENTRY, 1) as (engine, call):
        await check_jobs(trial, engine, await drive_idle(trial, call))


WORKLOAD = Workload(
    "Time from a raise until its job's callable is entered, on an idle engine",
    {OURS: Side(measure), "dbos": peer("dbos", "latency"), "huey": peer("huey", "latency")},
    [Target("p50_s", "dbos", at_most=0.1), Target("p99_s", "dbos", at_most=0.1), Target("p50_s", "huey")],
)
