"""A kept-alive connection for commands, which does the least that HTTP allows.

The general HTTP client takes several times longer over a request than the engine takes over a raise. So commands are
written straight to a socket, and their answers parsed by httptools, as the server's requests are. Everything else, and
anything that goes through a proxy, uses the general client. Errors are that client's, so both are handled alike.
"""

import asyncio
import select
import ssl
import time
from typing import NamedTuple, cast

import httptools
import httpx2

# The server or a proxy may be closing a connection that has been idle for longer.
LONGEST_IDLE_S = 5.0


class Answer(NamedTuple):
    """What is used of an `httpx2.Response`."""

    status_code: int
    content: bytes


class DirectConnection:
    """Makes one request at a time, with the address, token and timeouts of `client`."""

    def __init__(self, client: httpx2.AsyncClient, tls: ssl.SSLContext | None) -> None:
        self._address = client.base_url
        self._timeout = client.timeout
        self._tls = tls
        self._prefix = self._address.raw_path.rstrip(b"/")
        self._headers = b"host: %b\r\nauthorization: %b\r\ncontent-type: application/json" % (
            self._address.netloc,
            client.headers["authorization"].encode(),
        )
        self._idle: _HttpProtocol | None = None

    async def post(self, path: str, body: bytes) -> Answer:
        connection, self._idle = self._idle, None
        if connection is None or not connection.is_reusable():
            if connection is not None:
                connection.close()
            connection = await self._connect()
        head = b"POST %b%b HTTP/1.1\r\n%b\r\ncontent-length: %d\r\n\r\n"
        request = head % (self._prefix, path.encode(), self._headers, len(body)) + body
        try:
            async with asyncio.timeout(self._timeout.read):
                answer = await connection.exchange(request)
        except BaseException as error:
            connection.close()
            if isinstance(error, TimeoutError):
                raise httpx2.ReadTimeout("no answer came") from error
            raise
        self.close()
        self._idle = connection
        return answer

    def close(self) -> None:
        if self._idle is not None:
            self._idle.close()
            self._idle = None

    async def _connect(self) -> "_HttpProtocol":
        host = self._address.raw_host.decode()
        port = self._address.port or (443 if self._tls else 80)
        try:
            async with asyncio.timeout(self._timeout.connect):
                return (await asyncio.get_running_loop().create_connection(_HttpProtocol, host, port, ssl=self._tls))[1]
        except (OSError, OverflowError) as error:
            raise httpx2.ConnectError(str(error)) from error


class _HttpProtocol(asyncio.Protocol):
    """The requests and answers of one connection. The `on_` methods are called by the parser."""

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._answer: asyncio.Future[Answer] | None = None
        self._chunks: list[bytes] = []
        self._reusable_until_s = 0.0
        self._ends_with_connection = False
        self._unread = select.poll()

    def is_reusable(self) -> bool:
        # A server that has hung up leaves something to read, which a busy event loop may not have seen yet.
        return (
            time.monotonic() < self._reusable_until_s and not self._transport.is_closing() and not self._unread.poll(0)
        )

    def exchange(self, request: bytes) -> asyncio.Future[Answer]:
        self._answer = asyncio.get_running_loop().create_future()
        self._reusable_until_s = 0.0
        self._transport.write(request)
        return self._answer

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._unread.register(transport.get_extra_info("socket").fileno(), select.POLLIN)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._ends_with_connection = False
            self.close()

    def connection_lost(self, error: Exception | None) -> None:
        if self._ends_with_connection and error is None:
            self.on_message_complete()
        if self._answer is not None and not self._answer.done():
            self._answer.set_exception(httpx2.ReadError("the connection was lost"))

    def on_message_begin(self) -> None:
        self._chunks = []
        self._has_length = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() in (b"content-length", b"transfer-encoding"):
            self._has_length = True

    def on_headers_complete(self) -> None:
        self._ends_with_connection = not self._has_length

    def on_body(self, body: bytes) -> None:
        self._chunks.append(body)

    def on_message_complete(self) -> None:
        self._ends_with_connection = False
        status = self._parser.get_status_code()
        if status >= 200 and self._answer is not None and not self._answer.done():
            # A refusal can come before the whole request was read, and the rest would be taken for the next one.
            if status != 413 and not self._transport.get_write_buffer_size() and self._parser.should_keep_alive():
                self._reusable_until_s = time.monotonic() + LONGEST_IDLE_S
            self._answer.set_result(Answer(status, b"".join(self._chunks)))
