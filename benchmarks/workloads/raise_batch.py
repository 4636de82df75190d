from benchmarks.engines import BATCH
from benchmarks.peers import peer
from benchmarks.raising import raise_in_batches
from benchmarks.workload import OURS, Side, Target, Workload

WORKLOAD = Workload(
    "Raises a second at 1,000 a call, embedded",
    {
        OURS: Side(raise_in_batches),
        "eventsourcing": peer("eventsourcing", "write", batch=BATCH),
        "sqlite": peer("sqlite", "write", batch=BATCH),
        "redis": peer("redis", "write", batch=BATCH),
    },
    [Target("rate", "eventsourcing", at_least=10), Target("rate", "sqlite"), Target("rate", "redis")],
    takes_rate=True,
)
