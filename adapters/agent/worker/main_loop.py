"""What `latchlog agent` runs: one session after another, until it is stopped."""

import asyncio
import logging
import math
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import uvloop

from latchlog.adapters.agent.protocol import Hello
from latchlog.adapters.agent.worker.connection import Link
from latchlog.adapters.agent.worker.identity import Memory
from latchlog.adapters.agent.worker.session import Shift
from latchlog.adapters.client.connecting import connect
from latchlog.adapters.client.transport import RetryBudget
from latchlog.adapters.home.layout import Home
from latchlog.adapters.system.signals import stop_on_signal
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable

logger = logging.getLogger("latchlog")

# After a session that lasted this long, the next is tried without delay.
STEADY_S = 1.0


def run_agent(name: str, urls: Sequence[str], token: str, home: Home, ca_file: str | None) -> None:
    """Blocks until SIGTERM or SIGINT. Raises `LatchlogError` if the engine will never have it as it is."""
    if home.log.exists() or home.store.exists():
        raise LatchlogError(f"{home.path} is an engine's home; give the agent its own with --home")
    if home.is_locked():
        raise LatchlogError(f"another agent is using the home {home.path}; stop it, or choose another with --home")
    with home.locked():
        uvloop.run(_until_stopped(name, urls, token, home, ca_file))


async def _until_stopped(name: str, urls: Sequence[str], token: str, home: Home, ca_file: str | None) -> None:
    stop = stop_on_signal()
    async with connect(urls, token, home=home.path, ca_file=ca_file) as client:
        work = asyncio.create_task(_work(Link(client.transport, name), name, home.path / "agent"))
        work.add_done_callback(lambda _: stop.set())
        await stop.wait()
        if work.cancel():
            logger.info("Stopping; running tasks go on")
        with suppress(asyncio.CancelledError):
            await work


async def _work(link: Link, name: str, folder: Path) -> None:
    memory, patience, complaint = Memory(folder, name), RetryBudget(math.inf), None
    task = asyncio.current_task()
    while task is not None and not task.cancelling():
        began_s = math.inf
        try:
            welcome = await link.connect(Hello(memory.process, memory.earlier, socket.gethostname()), memory.follow)
            logger.info("The agent %s is connected to %s", name, link.url)
            began_s, complaint = time.monotonic(), None
            await Shift(link, name, folder, welcome).work()
        except LatchlogError as error:
            if isinstance(error, Refused) and error.reason in ("denied", "invalid") and began_s == math.inf:
                raise
            if str(error) != complaint:
                logger.warning("Not connected, and trying again: %s", complaint := str(error))
            if time.monotonic() - began_s > STEADY_S:
                patience.renew()
            await patience.wait(Unavailable(str(error)))
