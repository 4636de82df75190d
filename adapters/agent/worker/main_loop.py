"""What `latchlog agent` runs: one session after another, until it is stopped."""

import logging
import math
import socket
import time
from collections.abc import Sequence
from pathlib import Path

import anyio
import uvloop

from latchlog.adapters.agent.protocol import AGENT_VERSION, Hello
from latchlog.adapters.agent.worker.connection import EngineConnection
from latchlog.adapters.agent.worker.identity import Identity
from latchlog.adapters.agent.worker.session import AgentSession
from latchlog.adapters.client.connecting import connect
from latchlog.adapters.client.transport import RetryBudget
from latchlog.adapters.home.layout import Home
from latchlog.adapters.system.signals import stop_on_signal
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable

logger = logging.getLogger("latchlog")

# After a session that lasted this long, the next is tried without delay.
STEADY_S = 1.0


def run_agent(name: str, urls: Sequence[str], token: str, home: Home, ca_file: str | None) -> None:
    """Works for an engine until SIGTERM or SIGINT. Raises `LatchlogError` if the engine refuses it for good."""
    if home.log.exists() or home.store.exists():
        raise LatchlogError(f"{home.path} is an engine's home; give the agent its own with --home")
    if home.is_locked():
        raise LatchlogError(f"another agent is using the home {home.path}; stop it, or choose another with --home")
    with home.locked():
        uvloop.run(_until_stopped(name, urls, token, home, ca_file))


async def _until_stopped(name: str, urls: Sequence[str], token: str, home: Home, ca_file: str | None) -> None:
    stop = stop_on_signal()
    scope = anyio.CancelScope()

    async def cancel_on_signal() -> None:
        await stop.wait()
        logger.info("Stopping; running tasks go on")
        scope.cancel()

    async with connect(urls, token, home=home.path, ca_file=ca_file) as client, running(cancel_on_signal):
        with scope:
            await _work(EngineConnection(client.transport, name), name, home.path / "agent")


async def _work(engine: EngineConnection, name: str, folder: Path) -> None:
    identity = Identity(folder, name)
    retries = RetryBudget(math.inf)
    last_warning = None
    while True:
        began_s = math.inf
        try:
            hello = Hello(
                process=identity.process, earlier=identity.earlier, machine=socket.gethostname(), version=AGENT_VERSION
            )
            welcome = await engine.connect(hello, identity.follow)
            logger.info("The agent %s is connected to %s", name, engine.url)
            began_s = time.monotonic()
            last_warning = None
            await AgentSession(engine, name, folder, welcome).work()
        except LatchlogError as error:
            if isinstance(error, Refused) and error.reason in ("denied", "invalid") and began_s == math.inf:
                raise
            if str(error) != last_warning:
                last_warning = str(error)
                logger.warning("Not connected, and trying again: %s", error)
            if time.monotonic() - began_s > STEADY_S:
                retries.renew()
            await retries.wait(Unavailable(str(error)))
