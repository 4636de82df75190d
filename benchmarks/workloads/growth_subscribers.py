import re
import socket
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

from benchmarks.engines import BATCH
from benchmarks.servers import Server, counting_raises, post_raises, server_to_raise_on
from benchmarks.trial import Failed, Trial, check_count
from benchmarks.workload import Side, Target, Workload


def stall(reader: socket.socket, server: Server) -> None:
    """Subscribes, and reads no further than the status line."""
    address = urlsplit(server.url)
    reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    reader.connect((address.hostname, address.port))
    headers = f"host: {address.netloc}\r\nauthorization: Bearer {server.token}"
    reader.sendall(f"GET /v1/log/stream HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    if (status := reader.recv(12, socket.MSG_WAITALL)) != b"HTTP/1.1 200":
        raise Failed(f"a subscriber was answered {status!r}")


def open_streams(server: Server) -> int:
    """The server is asked, since a hang-up would not reach a reader whose buffer is full."""
    with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
        connection.request("GET", "/metrics", headers={"authorization": f"Bearer {server.token}"})
        metrics = connection.getresponse().read().decode()
    (count,) = re.findall(r"^latchlog_open_streams (\d+)", metrics, re.MULTILINE)
    return int(count)


async def measure(trial: Trial, stalled: int) -> None:
    readers = stalled and trial.scaled(stalled)

    async def send() -> int:
        sent = await post_raises(trial, server, trial.callers(4), BATCH)
        check_count("connected subscribers", found=open_streams(server), expected=readers)
        return sent

    async with server_to_raise_on(trial) as server:
        with ExitStack() as stack:
            for _ in range(readers):
                stall(stack.enter_context(socket.socket()), server)
            await counting_raises(trial, server, send)


WORKLOAD = Workload(
    "http-batch with no subscriber, and with 100 that have stopped reading",
    {"stalled": Side(partial(measure, stalled=100)), "no subscriber": Side(partial(measure, stalled=0))},
    [Target("rate", "no subscriber", "stalled", at_least=1 / 1.2)],
)
