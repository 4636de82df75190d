import sys

from benchmarks.engines import EVENTS
from benchmarks.processes import LOOPBACK, started
from benchmarks.servers import Server, post_raises, raise_over_http
from benchmarks.trial import Skipped, Trial
from benchmarks.workload import OURS, Side, Target, Workload
from tests.ports import free_port

CONNECTIONS = 64
EMPTY = "empty handler"


async def empty(trial: Trial) -> None:
    if trial.settings.url:
        raise Skipped("it can't be put beside a server that is already running")
    listen, output = f"{LOOPBACK}:{free_port()}", trial.folder / "server.txt"
    command = [sys.executable, "-m", "benchmarks.empty_server", listen]
    async with started(command, output, lambda: output.read_bytes().endswith(b"serving\n")) as process:
        await post_raises(trial, Server(f"http://{listen}", "none", EVENTS, process.pid), trial.callers(CONNECTIONS))
        trial.record_memory(process.pid)


WORKLOAD = Workload(
    "Raises a second over 64 HTTP connections, one a request",
    {OURS: Side(lambda trial: raise_over_http(trial, CONNECTIONS)), EMPTY: Side(empty)},
    # The second shows the servers' true costs where the load generator is what limits both rates.
    [Target("rate", EMPTY, at_least=0.6), Target("server_cpu_per_raise_s", EMPTY)],
    takes_rate=True,
    takes_url=True,
)
