"""`latchlog.connect`."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import timedelta
from functools import partial
from urllib.request import getproxies

import httpx2

from latchlog.adapters.client.batching import CommandSender
from latchlog.adapters.client.direct import DirectConnection
from latchlog.adapters.client.failover import Connections, Nodes, is_loopback
from latchlog.adapters.client.methods import Client
from latchlog.adapters.client.transport import Transport
from latchlog.adapters.client.waiting import JobWaits
from latchlog.adapters.home.discovery import locate, tls_context_for
from latchlog.adapters.home.layout import Home
from latchlog.adapters.system.proxies import UNUSABLE_PROXY
from latchlog.engine.model.errors import LatchlogError

# Longer than the silences of a stream and of a long poll.
_TIMEOUT = httpx2.Timeout(60, connect=5, pool=None)


@asynccontextmanager
async def connect(
    url: str | Sequence[str] | None = None,
    token: str | None = None,
    *,
    home: str | os.PathLike[str] | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    retry_for: timedelta | float = timedelta(seconds=30),
) -> AsyncIterator[Client]:
    """Reaches the engine at `url`, else the one serving `home`, else at LATCHLOG_URL, else serving the default home.

    `url` may be several, as a list or with commas: the nodes of a cluster, among which the leader is found.
    While it is out of reach, each call is tried again for `retry_for`, a time or a number of seconds."""
    place = Home(home)
    url, token = locate(url if url is None or isinstance(url, str) else ",".join(url), token, place, home is not None)
    urls = [each.rstrip("/") for each in url.replace(",", " ").split()] or [url]
    async with aclosing(Nodes(urls, partial(_connections, token, place, ca_file))) as nodes:
        transport = Transport(nodes, retry_for.total_seconds() if isinstance(retry_for, timedelta) else retry_for)
        async with aclosing(CommandSender(transport)) as commands, aclosing(JobWaits(transport)) as waits:
            yield Client(transport, commands, waits)


def _connections(token: str, place: Home, ca_file: str | os.PathLike[str] | None, url: str) -> Connections:
    try:
        address = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise LatchlogError(f"the engine's URL is wrong: {error}") from None
    if address.scheme not in ("http", "https") or not address.host or address.userinfo:
        raise LatchlogError("the engine's URL must look like http://127.0.0.1:7420 or https://host:7420")
    # Loading the system's certificates is slow, and plain HTTP has no use for them.
    tls = tls_context_for(url, place, ca_file) if address.scheme == "https" else None
    # A proxy sees nothing of TLS traffic. Of any other, it would see the token.
    may_use_proxy = tls is not None and not is_loopback(address.host)
    try:
        client = httpx2.AsyncClient(
            base_url=address,
            headers={"authorization": f"Bearer {token}"},
            verify=tls or False,
            trust_env=may_use_proxy,
            timeout=_TIMEOUT,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64),
        )
    except (ValueError, httpx2.InvalidURL):
        raise LatchlogError(UNUSABLE_PROXY) from None
    is_proxied = may_use_proxy and bool(getproxies().keys() & {"https", "all"})
    return Connections(client, None if is_proxied else DirectConnection(client, tls))
