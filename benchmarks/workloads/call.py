from benchmarks.engines import embedded
from benchmarks.functions import app, size_of
from benchmarks.jobs import check_jobs
from benchmarks.load import drive
from benchmarks.peers import peer
from benchmarks.raising import MANY_CALLERS
from benchmarks.trial import Failed, Trial
from benchmarks.workload import OURS, Side, Target, Workload
from latchlog.adapters.definitions import load_object

PEERS = ("huey", "taskiq", "dramatiq")


async def run_functions(trial: Trial) -> None:
    async def call(caller: int) -> None:
        if await engine.run(size_of, data=trial.payload) != len(trial.payload):
            raise Failed("a call gave the wrong result")

    async with embedded(trial, load_object(app).definitions) as engine:
        await check_jobs(trial, engine, await drive(trial, call, trial.callers(MANY_CALLERS)))


WORKLOAD = Workload(
    "Calls a second of a function in a worker process, 256 in flight, each until its result is stored",
    {OURS: Side(run_functions), **{name: peer(name, "call", callers=MANY_CALLERS) for name in PEERS}},
    [Target("rate", name, at_least=2.5) for name in PEERS],
    takes_rate=True,
)
