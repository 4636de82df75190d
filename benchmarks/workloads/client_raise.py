from benchmarks.clients import raise_through_client
from benchmarks.peers import peer
from benchmarks.raising import MANY_CALLERS
from benchmarks.workload import OURS, Side, Target, Workload

WORKLOAD = Workload(
    "Raises a second from 256 callers of one client, each with a request id",
    {
        OURS: Side(lambda trial: raise_through_client(trial, MANY_CALLERS)),
        "redis": peer("redis", "write", callers=MANY_CALLERS),
    },
    [Target("rate", "redis", at_least=4)],
    takes_rate=True,
)
