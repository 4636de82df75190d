from benchmarks.peers import peer
from benchmarks.raising import MANY_CALLERS, raise_concurrently
from benchmarks.workload import OURS, Side, Target, Workload

WORKLOAD = Workload(
    "Raises a second from 256 callers over 1,000 definitions, embedded",
    {
        OURS: Side(raise_concurrently),
        "eventsourcing": peer("eventsourcing", "write"),
        "redis": peer("redis", "write", callers=MANY_CALLERS),
    },
    [Target("rate", "eventsourcing", at_least=35), Target("rate", "redis")],
    takes_rate=True,
)
