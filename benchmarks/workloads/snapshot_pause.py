import time

from benchmarks.engines import NO_OP, embedded, events_named, execute_all, job_doing
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog import SubmitJob
from latchlog.engine.model.definitions import Definitions, Wait


async def measure(trial: Trial) -> None:
    size = trial.scaled(200_000)
    definitions = Definitions(
        events=events_named(["Awaited", "Probe"]), jobs={"Job": job_doing(NO_OP, Wait("Awaited"))}
    )
    async with embedded(trial, definitions) as engine:
        await execute_all(engine, [SubmitJob("Job")] * size)
        runtime = engine._node.runtime
        # A snapshot that the submits set off may still be under way.
        await engine._node.history._wait_for_write()
        before = runtime.head.position
        runtime.want_snapshot()
        longest_s = 0.0
        with trial.timed():
            while (await runtime.history.spans(""))[-1][0] <= before:
                began_s = time.perf_counter()
                await engine.raise_event("Probe")
                longest_s = max(longest_s, time.perf_counter() - began_s)
        trial.record(max_s=longest_s)
        snapshot = await runtime.history.snapshot()
        check_count("jobs in the snapshot", found=len(snapshot.jobs) if snapshot else 0, expected=size)


WORKLOAD = Workload(
    "The slowest answer to a lone caller while a snapshot of 200,000 live jobs is taken",
    {OURS: Side(measure)},
    [Target("max_s", at_most=0.25)],
)
