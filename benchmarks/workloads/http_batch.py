from benchmarks.engines import BATCH
from benchmarks.peers import peer
from benchmarks.servers import raise_over_http
from benchmarks.workload import OURS, Side, Target, Workload

WORKLOAD = Workload(
    "Raises a second over 4 HTTP connections, 1,000 a request",
    {
        OURS: Side(lambda trial: raise_over_http(trial, 4, BATCH)),
        "eventsourcing": peer("eventsourcing", "write", batch=BATCH),
    },
    [Target("rate", "eventsourcing", at_least=3)],
    takes_rate=True,
    takes_url=True,
)
