from benchmarks.clients import raise_through_client
from benchmarks.servers import raise_over_http
from benchmarks.workload import OURS, Side, Target, Workload

WORKLOAD = Workload(
    "Raises a second from one caller of the client, against aiohttp and the same server",
    {
        OURS: Side(lambda trial: raise_through_client(trial, callers=1)),
        "aiohttp": Side(lambda trial: raise_over_http(trial, callers=1)),
    },
    [Target("rate", "aiohttp", at_least=0.9)],
    takes_rate=True,
)
