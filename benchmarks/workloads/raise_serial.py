from benchmarks.engines import embedded
from benchmarks.peers import peer
from benchmarks.raising import raise_singly
from benchmarks.trial import Trial
from benchmarks.workload import OURS, Side, Target, Workload


async def measure(trial: Trial) -> None:
    async with embedded(trial) as engine:
        await raise_singly(trial, engine, callers=1)


WORKLOAD = Workload(
    "Raises a second from one caller, embedded",
    {OURS: Side(measure), "eventsourcing": peer("eventsourcing", "write"), "sqlite": peer("sqlite", "write")},
    [Target("rate", "eventsourcing", at_least=1), Target("rate", "sqlite")],
    takes_rate=True,
)
