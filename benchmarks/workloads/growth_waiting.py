from benchmarks.engines import EVENTS, NO_OP, embedded, events_named, execute_all, job_doing
from benchmarks.raising import MANY_CALLERS, raise_singly
from benchmarks.trial import Trial, check_count
from benchmarks.workload import tenfold
from latchlog import SubmitJob
from latchlog.engine.model.definitions import Definitions, Wait

OTHERS = [f"Other{number}" for number in range(100)]


async def measure(trial: Trial, size: int) -> None:
    jobs = {name: job_doing(NO_OP, Wait(name)) for name in OTHERS}
    async with embedded(trial, Definitions(events=events_named(EVENTS + OTHERS), jobs=jobs)) as engine:
        await execute_all(engine, [SubmitJob(OTHERS[number % len(OTHERS)]) for number in range(size)])
        await raise_singly(trial, engine, trial.callers(MANY_CALLERS))
        check_count("waiting jobs", found=await engine._node.read(lambda state: len(state.jobs)), expected=size)


WORKLOAD = tenfold(
    "raise-concurrent with 10,000 and 100,000 jobs waiting on other events", 10_000, measure, within={"rate": 1.2}
)
