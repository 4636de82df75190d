"""Which of a cluster's nodes a client talks to."""

import ipaddress
from collections.abc import Callable, Sequence
from typing import NamedTuple

import anyio
import httpx2

from latchlog.adapters.client.direct import DirectConnection
from latchlog.engine.model.errors import NotLeader, Unavailable

# A frozen node accepts connections and never answers, so a request that takes this long asks around.
SUSPECT_AFTER_S = 1.0
_PROBE_TIMEOUT_S = 2.0


class Connections(NamedTuple):
    """The ways to one node. There is no `direct` one if requests go through a proxy."""

    client: httpx2.AsyncClient
    direct: DirectConnection | None


class Nodes:
    """The URLs that the user listed, and those that their nodes named as the leader's. It keeps to one that works."""

    def __init__(self, urls: Sequence[str], connect: Callable[[str], Connections]) -> None:
        self.urls = list(urls)
        self.current = urls[0]
        self._connect = connect
        self._connections = {url: connect(url) for url in urls}

    def client(self, url: str) -> httpx2.AsyncClient:
        return self._connections_to(url).client

    def direct(self, url: str) -> DirectConnection | None:
        return self._connections_to(url).direct

    def _connections_to(self, url: str) -> Connections:
        if url not in self._connections:
            self._connections[url] = self._connect(url)
        return self._connections[url]

    def failed(self, url: str, error: Unavailable) -> None:
        leader = error.leader if isinstance(error, NotLeader) else None
        if leader is not None and leader not in self.urls and may_follow(url, leader):
            self.urls.append(leader)
        if self.current == url:
            self.current = leader if leader in self.urls else self.urls[(self.urls.index(url) + 1) % len(self.urls)]

    async def until_replaced(self, url: str) -> None:
        """Returns once another node says that it leads."""
        while True:
            await anyio.sleep(SUSPECT_AFTER_S)
            for other in [each for each in self.urls if each != url]:
                try:
                    answer = await self.client(other).get("/healthz?leader=true", timeout=_PROBE_TIMEOUT_S)
                except (httpx2.HTTPError, OSError, AttributeError):  # The last is a reset: see `transport.py`.
                    continue
                if answer.status_code == 200:
                    self.current = other
                    return

    async def aclose(self) -> None:
        """Closes every connection. A later request opens a new one."""
        while self._connections:
            client, direct = self._connections.popitem()[1]
            if direct is not None:
                direct.close()
            await client.aclose()


def may_follow(standby: str, leader: str) -> bool:
    """The token never crosses a network in the clear, and a node far away never sends it to a port of this machine."""
    try:
        source, target = httpx2.URL(standby), httpx2.URL(leader)
    except httpx2.InvalidURL:
        return False
    if not target.host or target.userinfo:
        return False
    if is_loopback(target.host):
        return is_loopback(source.host) and target.scheme in ("https", source.scheme)
    return target.scheme == "https"


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified
