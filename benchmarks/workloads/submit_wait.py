from benchmarks.engines import NO_OP, embedded, job_doing
from benchmarks.jobs import check_jobs, run_callables
from benchmarks.load import drive
from benchmarks.raising import MANY_CALLERS
from benchmarks.trial import Trial
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.engine.model.definitions import DEFAULT_QUEUE, Definitions, QueueDefinition


async def measure(trial: Trial) -> None:
    async def call(caller: int) -> None:
        await engine.wait(await engine.submit("Work"))

    callers = trial.callers(MANY_CALLERS)
    definitions = Definitions(queues={DEFAULT_QUEUE: QueueDefinition(limit=callers)}, jobs={"Work": job_doing(NO_OP)})
    async with embedded(trial, definitions) as engine:
        await check_jobs(trial, engine, await drive(trial, call, callers))


WORKLOAD = Workload(
    "Jobs a second that 256 callers submit and wait for, each an inline callable that does nothing",
    {OURS: Side(measure), "trigger": Side(lambda trial: run_callables(trial, trial.callers(MANY_CALLERS)))},
    [Target("rate", "trigger", at_least=0.8)],
    takes_rate=True,
)
