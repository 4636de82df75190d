"""A connection to the JetStream stream that holds a subject.

It never reconnects by itself: after any break, both directions must first find out what was stored."""

import random
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import unquote

import anyio
import msgspec
from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from latchlog.adapters.deliveries.failures import Failure
from latchlog.engine.rules.checks.deliveries import listed_urls

TIMEOUT_S = 10
API = "$JS.API"
_NOT_FOUND = 404
_URL = re.compile(r"(?P<scheme>\w+)://(?:(?P<credentials>[^/?#]*)@)?(?P<hosts>[\w\[][\w.:,\[\] -]*)(?P<path>[/?].*)?")


class _Server(NamedTuple):
    url: str
    login: Mapping[str, Any]


class Stored(NamedTuple):
    """A message of the stream. The names of its headers are in lower case."""

    sequence: int
    stored_ns: int
    headers: Mapping[str, str]
    body: bytes


class _ApiMessage(msgspec.Struct):
    seq: int
    time: str
    hdrs: bytes = b""
    data: bytes = b""


class JetStream:
    """A NATS client, with the `name` and `config` of the stream that holds its subject."""

    name: str
    config: dict[str, Any]
    # Whether the stream is replicated, or could be made so at any moment.
    is_clustered: bool

    def __init__(self, subject: str) -> None:
        self.client = Client()
        self.subject = subject
        self.inbox = ""
        self._arrived: list[Msg] = []
        self._news = anyio.Event()
        self._denied = False

    async def open(self, server: _Server) -> None:
        await self.client.connect(
            server.url,
            name="latchlog",
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=TIMEOUT_S,
            error_cb=self._on_error,
            closed_cb=self._on_close,
            **server.login,
        )
        self.inbox = self.client.new_inbox()
        await self.client.subscribe(f"{self.inbox}.*", cb=self._on_message)
        await self._find_stream()

    async def ask(self, action: str, **request: Any) -> dict[str, Any]:
        """Calls the JetStream API. The answer is empty if what was asked for is not there."""
        reply = await self.client.request(
            f"{API}.{action}", msgspec.json.encode(request) if request else b"", TIMEOUT_S
        )
        answer: dict[str, Any] = msgspec.json.decode(reply.data)
        if "error" in answer and answer["error"].get("code") != _NOT_FOUND:
            raise refusal(answer["error"])
        return {} if "error" in answer else answer

    async def message(self, **which: Any) -> Stored | None:
        if not (answer := await self.ask(f"STREAM.MSG.GET.{self.name}", **which)):
            return None
        found = msgspec.convert(answer["message"], _ApiMessage)
        lines = (line.partition(":") for line in found.hdrs.decode(errors="replace").split("\r\n")[1:] if line)
        headers = {name.strip().lower(): value.strip() for name, _, value in lines}
        # A datetime would drop the nanoseconds.
        fraction = re.search(r"\.(\d+)", found.time)
        seconds = int(datetime.fromisoformat(re.sub(r"\.\d+", "", found.time)).timestamp())
        return Stored(
            found.seq, seconds * 10**9 + int(fraction[1].ljust(9, "0") if fraction else 0), headers, found.data
        )

    async def arrivals(self) -> list[Msg]:
        """All that has reached the inbox, once anything has."""
        with anyio.fail_after(TIMEOUT_S):
            while not self._arrived:
                self.check_open()
                self._news = anyio.Event()
                await self._news.wait()
        arrived = self._arrived
        self._arrived = []
        return arrived

    def check_open(self) -> None:
        if self.client.is_closed:
            raise errors.ConnectionClosedError

    def explained(self, error: Exception) -> Exception:
        if self._denied or _is_denial(error):
            return Failure("NATS refused the credentials, or they do not permit this subject and the JetStream API")
        if isinstance(error, errors.NoRespondersError):
            return Failure("JetStream does not answer; it must be turned on, as by `nats-server --jetstream`")
        if isinstance(error, errors.SecureConnWantedError):
            return Failure("the URL says tls://, but the NATS server does not offer TLS")
        if isinstance(error, errors.NoServersError):
            return Failure("the NATS server cannot be reached")
        if isinstance(error, errors.ConnectionClosedError | errors.StaleConnectionError):
            return Failure("the connection to NATS was closed")
        return error

    async def _find_stream(self) -> None:
        names = (await self.ask("STREAM.NAMES", subject=self.subject)).get("streams") or []
        if len(names) > 1:
            raise Failure(f"{self.subject} spans the JetStream streams {', '.join(names)}; define a stream for each")
        if names:
            answer = await self.ask(f"STREAM.INFO.{names[0]}")
            self.name = names[0]
        else:
            self.name = plain_name(self.subject)
            config = {"name": self.name, "subjects": [self.subject], "storage": "file"}
            answer = await self.ask(f"STREAM.CREATE.{self.name}", **config)
        if not answer:
            raise Failure(f"the JetStream stream {self.name} is gone")
        self.config = answer["config"]
        self.is_clustered = self.config["num_replicas"] > 1 or "name" in answer.get("cluster", {})

    async def _on_message(self, message: Msg) -> None:
        self._arrived.append(message)
        self._news.set()

    async def _on_error(self, error: Exception) -> None:
        self._denied |= _is_denial(error)

    async def _on_close(self) -> None:
        self._news.set()


@asynccontextmanager
async def connected(urls: str, subject: str | None) -> AsyncIterator[JetStream]:
    """Connects to the stream that holds the subject, through any server that answers. Creates one if none does."""
    assert subject is not None
    servers = _servers_in(urls)
    # A server that is up but cut off from its cluster must not be the first at every attempt.
    random.shuffle(servers)
    for server in servers:
        jetstream = JetStream(subject)
        is_open = False
        try:
            await jetstream.open(server)
            is_open = True
            yield jetstream
            return
        except (errors.Error, OSError) as error:
            if is_open or server is servers[-1]:
                raise jetstream.explained(error) from None
        finally:
            with suppress(Exception), anyio.move_on_after(1, shield=True):
                await jetstream.client.close()


def _servers_in(urls: str) -> list[_Server]:
    """Reads a list of URLs, each of which may name several hosts that share its credentials."""
    servers = []
    for url in listed_urls(urls):
        if (parts := _URL.fullmatch(url)) is None:
            raise Failure("with its tokens filled in, the NATS URL is not valid; keep a list of URLs in one secret")
        user, _, password = map(unquote, (parts["credentials"] or "").partition(":"))
        login = {"user": user, "password": password} if password else {"token": user or None}
        for host in parts["hosts"].replace(",", " ").split():
            servers.append(_Server(f"{parts['scheme'].lower()}://{host}{parts['path'] or ''}", login))
    return servers


def refusal(error: Mapping[str, Any]) -> Failure:
    return Failure(f"JetStream refused: {str(error.get('description'))[:200]}")


def plain_name(text: str) -> str:
    """A name that JetStream allows, and that no other text gets."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: "_" if found[0] == "." else f"-{ord(found[0]):x}-", text)


def _is_denial(error: Exception) -> bool:
    return "violation" in str(error).lower()
