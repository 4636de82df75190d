"""The server that a trial talks to, its own or the one at `--url`, and the load sent to it."""

import os
import shlex
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import msgspec
from msgspec import Struct

import latchlog
from benchmarks.engines import EVENTS, tally
from benchmarks.load import drive
from benchmarks.processes import LOOPBACK, cpu_time_s, started
from benchmarks.stores import scratch_store
from benchmarks.trial import Failed, Skipped, Trial, check_count
from latchlog import Limits, RaiseEvent
from latchlog.adapters.client import Client
from latchlog.adapters.home.discovery import server_info, tls_context_for
from latchlog.adapters.home.layout import Home

# At its limit on live events, the user's server would refuse real raises too.
MOST_LEFT_PENDING = Limits().live_events // 2


class Server(Struct, frozen=True):
    """`events` are the ones to raise. `pid` is unknown for the user's own server."""

    url: str
    token: str
    events: list[str]
    pid: int | None = None


@asynccontextmanager
async def serving(
    trial: Trial, home: Path, store: str | None = None, *, defining: bool = True
) -> AsyncIterator[Server]:
    """Runs `latchlog serve`, with `EVENTS` defined unless the home has definitions of its own."""
    place, profile = Home(home), trial.profiles / "server" if trial.profiles else ""
    command = [sys.executable, "-m", "benchmarks.server", str(trial.settings.commit_delay_s), str(profile)]
    command += ["serve", "--listen", f"{LOOPBACK}:0"]
    if defining:
        (file := trial.folder / "latchlog.json").write_bytes(
            msgspec.json.encode({"events": {name: {} for name in EVENTS}})
        )
        command.append(str(file))
    settings = {"LATCHLOG_HOME": str(home), "LATCHLOG_STORE": store or ""}
    place.server.unlink(missing_ok=True)
    async with started(command, trial.folder / "server.txt", place.server.exists, settings) as process:
        if profile:
            process.send_signal(signal.SIGUSR1)
        yield Server(server_info(place)["url"], place.admin_token.read_text().strip(), EVENTS, process.pid)


def users_server(trial: Trial) -> Server | None:
    url = trial.settings.url
    return Server(url.rstrip("/"), os.environ["LATCHLOG_TOKEN"].strip(), [trial.settings.event]) if url else None


@asynccontextmanager
async def server_to_raise_on(trial: Trial) -> AsyncIterator[Server]:
    if server := users_server(trial):
        await _check_event(server)
        yield server
    else:
        async with scratch_store(trial) as store, serving(trial, trial.home, store) as server:
            yield server


def connected(server: Server) -> AbstractAsyncContextManager[Client]:
    """It tries nothing twice, since a retry would hide a failure inside a figure."""
    return latchlog.connect(server.url, server.token, retry_for=0)


async def counting_raises(trial: Trial, server: Server, send: Callable[[], Awaitable[int]]) -> None:
    """`send` gives the number it raised, which must then be in the server's log."""
    async with connected(server) as client:
        start, found = (await client.status(most_jobs=1)).position, 0
        sent = await send()
        if server.pid:
            trial.record_memory(server.pid)
        async with aclosing(client.batches(after=start, follow=False)) as batches:
            async for batch in batches:
                found += tally(batch.entries, trial.payload)["raises"]
    check_count("raises", found=found, expected=sent)


async def post_raises(trial: Trial, server: Server, callers: int, batch: int = 1) -> int:
    """Uses aiohttp, which leaves more of the machine to the server than Latchlog's own client does."""
    if not find_spec("aiohttp"):
        raise Skipped("aiohttp is not installed: pip install -e '.[bench]'")
    import aiohttp

    names, payload, url = cycle(server.events), trial.payload, f"{server.url}/v1/commands"

    async def call(caller: int) -> None:
        commands = [RaiseEvent(name, data=payload) for name in islice(names, batch)]
        async with session.post(url, data=msgspec.json.encode(commands if batch > 1 else commands[0])) as response:
            answer = await response.read()
            if response.status != 200 or b'"detail"' in answer:
                raise Failed(f"the server answered {response.status}: {answer[-300:]!r}")

    headers = {"authorization": f"Bearer {server.token}", "content-type": "application/json"}
    trust = tls_context_for(server.url, Home(trial.home)) if server.url.startswith("https:") else True
    async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0, ssl=trust)) as session:
        before_s = _cpu_s(server)
        try:
            sent = await drive(trial, call, callers, each=batch)
        except aiohttp.ClientError as error:
            raise Failed(f"a request to {server.url} failed: {error}") from None
    if server.pid:
        trial.record(server_cpu_per_raise_s=(_cpu_s(server) - before_s) / sent)
    return sent


async def raise_over_http(trial: Trial, callers: int, batch: int = 1) -> None:
    async with server_to_raise_on(trial) as server:
        await counting_raises(trial, server, lambda: post_raises(trial, server, trial.callers(callers), batch))


def _cpu_s(server: Server) -> float:
    return cpu_time_s(server.pid) if server.pid else 0.0


async def _check_event(server: Server) -> None:
    """A real event, raised thousands of times, would start real work."""
    async with connected(server) as client:
        definitions, (name,) = await client.definitions(), server.events
        statuses = (await client.status(most_jobs=1)).events
    if (event := definitions.events.get(name)) is None:
        raise Failed(f"the server has no event named {name!r}; define one for this alone, or name it with --event")
    if event.keyed or event.require_raise_comment:
        raise Failed(f"the event {name!r} needs a key or a comment; name a plain one with --event")
    waiters = (definitions.jobs, definitions.workflows)
    users = [user for kind in waiters for user in kind if any(wait.event == name for wait in kind[user].wait)]
    if users or event.on_clear:
        user = repr(users[0]) if users else "its on_clear"
        raise Failed(f"raising {name!r} would set off {user}; name an event that nothing uses with --event")
    if (pending := statuses[name].pending) >= MOST_LEFT_PENDING:
        raise Failed(
            f"{name!r} has {pending:,} events Pending; first run `latchlog withdraw --all {shlex.quote(name)}`"
        )
