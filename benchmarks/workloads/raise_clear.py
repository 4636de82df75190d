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
        for kind in ("raises", "clears"):
            check_count(kind, found=counts[kind], expected=sent // 2)


WORKLOAD = Workload(
    "Entries a second when each batch of 1,000 raises is then cleared",
    {OURS: Side(measure), "eventsourcing": peer("eventsourcing", "write", batch=BATCH, clearing=True)},
    [Target("rate", "eventsourcing", at_least=5)],
)
