import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import latchlog
from tests.engines import logged
from tests.waiting import until

EVENTS = "events: {Order: {}, Other: {}, Keyed: {keyed: true}}\n"


def orders(numbers):
    return [latchlog.RaiseEvent("Order", data=number) for number in numbers]


async def stream_when(engine, condition, name=None):
    async def found():
        return next((view for view in await engine.streams() if name in (None, view.name) and condition(view)), None)

    return await until(found)


async def caught_up(engine, name=None):
    """Waits for the alerts to close too, since that adds entries."""

    async def has_no_alert():
        return not [each for each in (await engine.status()).alerts if each.kind.startswith("stream_")]

    await until(has_no_alert)
    return await stream_when(engine, lambda view: view.status == "ok" and view.lag == 0, name)


async def entered(engine):
    """The entry of each event, oldest first."""
    return [each for each in await logged(engine, "event.raised", "event.queued") if not getattr(each, "id", None)]


async def entered_by(engine, count):
    async def found():
        return len(entries := await entered(engine)) >= count and entries

    return await until(found)


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def event(self):
        return json.loads(self.body)


class Receiver:
    """A webhook's other end. `answer` gives a request's status, or writes the answer itself and gives nothing."""

    def __init__(self):
        self.port, self.requests, self.accepted = 0, [], []
        self.answer = lambda request, handler: 200
        self.stopping = threading.Event()

    @property
    def positions(self):
        return [request.event["data"]["position"] for request in list(self.accepted)]

    def start(self, tls=None):
        receiver, self._connections = self, []
        self.stopping.clear()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle(self):
                receiver._connections.append(self.connection)
                with suppress(OSError):
                    super().handle()

            def do_POST(self):
                length = int(self.headers["content-length"])
                request = Request(self.path, dict(self.headers), self.rfile.read(length))
                if len(request.body) < length:
                    return
                receiver.requests.append(request)
                if status := receiver.answer(request, self):
                    if status == 200:
                        receiver.accepted.append(request)
                    self.wfile.write(b"HTTP/1.1 %d X\r\nlocation: /moved\r\ncontent-length: 0\r\n\r\n" % status)

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        """Cuts its connections too, as its death would."""
        self.stopping.set()
        self._server.shutdown()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._server.server_close()
