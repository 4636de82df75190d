from benchmarks.engines import BATCH, embedded, stored
from benchmarks.load import drive
from benchmarks.peers import peer
from benchmarks.raising import clears, raises
from benchmarks.trial import Trial, check_count
from benchmarks.workload import OURS, Side, Target, Workload


async def measure(trial: Trial) -> None:
    async def call(caller: int) -> None:
        await engine.execute_many(raises(trial.payload))
        await engine.execute_many(clears())

    async with embedded(trial) as engine:
        sent = await drive(trial, call, each=2 * BATCH)
        counts = await stored(engine._node.log, trial.payload)
        check_count("raises and clears", found=counts["raises"] + counts["clears"], expected=sent)


WORKLOAD = Workload(
    "Entries a second when each batch of 1,000 raises is then cleared",
    {OURS: Side(measure), "eventsourcing": peer("eventsourcing", "write", batch=BATCH)},
    [Target("rate", "eventsourcing", at_least=5)],
)
