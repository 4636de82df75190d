from benchmarks.engines import embedded
from benchmarks.trial import Trial, check_count
from benchmarks.workload import tenfold


def jobs(size: int, priority: int) -> dict[str, object]:
    """The job in the middle has the priority."""
    named = {f"Job{number}": {"run": ["./load.sh", str(number)], "priority": 0} for number in range(size)}
    named[f"Job{size // 2}"]["priority"] = priority
    return {"jobs": named}


async def measure(trial: Trial, size: int) -> None:
    async with embedded(trial) as engine:
        await engine.apply(jobs(size, priority=0))
        before = await engine.checkpoint()
        changes = await engine.apply(jobs(size, priority=1))
        check_count("changed definitions", found=len(changes.changed), expected=1)
        commits = [commit async for page in engine.commits(after=before.position) for commit in page]
        trial.record(logged_bytes=sum(len(commit.data) for commit in commits))


WORKLOAD = tenfold(
    "Bytes added to the log by changing one job definition among 1,000 and 10,000",
    1_000,
    measure,
    within={"logged_bytes": 1.5},
)
