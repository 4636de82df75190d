"""The listening socket, and uvicorn on it."""

import asyncio
import errno
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import msgspec
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from latchlog.adapters.protocol import problems
from latchlog.engine.model.errors import LatchlogError, Refused

SHUTDOWN_GRACE_S = 3
MOST_HEAD_BYTES = 2**17
# Without it the kernel takes megabytes for each stalled reader, all of which the engine must first produce.
UNSENT_BYTES = 2**17
# A Python that was built for old versions of Linux, as conda's is, lacks the name.
_TCP_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25)


def bind(listen: str, *, protected: bool) -> socket.socket:
    """Listens on HOST:PORT. Beyond loopback it must be `protected` by TLS, here or at a proxy."""
    host, _, port = listen.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16):
        raise LatchlogError(f"cannot listen on {listen!r}: give HOST:PORT, such as 127.0.0.1:7420")
    try:
        found = socket.getaddrinfo(host.strip("[]") or "127.0.0.1", int(port), type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not protected and not ipaddress.ip_address(address[0]).is_loopback:
            raise LatchlogError(
                f"listening on {listen} would send tokens over the network in the clear; "
                "give --tls-cert and --tls-key, or --behind-proxy if a proxy provides TLS"
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise LatchlogError(
                f"{listen} is in use; stop what listens there, or choose another with --listen"
            ) from None
        raise LatchlogError(f"cannot listen on {listen}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, UNSENT_BYTES)
    return listener


def url_of(listener: socket.socket, listen: str, *, tls: bool) -> str:
    """The URL for clients. It keeps the host as it was given, since that is the name a certificate has."""
    address, port = listener.getsockname()[:2]
    host = listen.rpartition(":")[0].strip("[]") or address
    if ipaddress.ip_address(address).is_unspecified:
        host = "::1" if listener.family == socket.AF_INET6 else "127.0.0.1"
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def tls_context(certificate: str | Path | None, key: str | Path | None) -> ssl.SSLContext | None:
    if certificate is None:
        if key is not None:
            raise LatchlogError("--tls-key needs --tls-cert")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        files = " and ".join(str(path) for path in (certificate, key) if path)
        raise LatchlogError(
            f"TLS cannot use {files} ({error.strerror}); give a PEM certificate and its unencrypted key"
        ) from None
    return context


class _Protocol(HttpToolsProtocol):
    """Limits the size of headers, which uvicorn keeps in full, and before anyone is authenticated."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MOST_HEAD_BYTES:
            self._refuse(Refused("too_large", f"the headers are over the limit of {MOST_HEAD_BYTES:,} bytes"), 431)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._refuse(Refused("invalid", "the request is not valid HTTP"), 400)

    def _refuse(self, refusal: Refused, status: int) -> None:
        if not self.transport.is_closing():
            body = msgspec.json.encode(problems.document_of(refusal, status))
            headers = f"content-type: {problems.MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[status] + headers.encode() + body)
            self.transport.close()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=SHUTDOWN_GRACE_S,
    )
    config.load()
    config.ssl = tls
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]), name="latchlog http")
    try:
        while not server.started and not task.done():
            await asyncio.sleep(0)
        if task.done():
            task.result()
        yield
    finally:
        server.should_exit = True
        await task
