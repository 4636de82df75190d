"""Waits for a database that starts after the engine does, as at a boot."""

import asyncio
import logging
from contextlib import closing

import anyio

from latchlog.adapters.stores.postgres.connections import Address, Link, NotReady

RETRY_S = 1.0

logger = logging.getLogger("latchlog")


async def wait_for_database(url: str, stop: asyncio.Event) -> None:
    """Returns once it answers, or `stop` is set. What waiting would not mend, such as a wrong password, is raised."""
    cause = None
    with closing(Link(Address(url))) as link:
        while not stop.is_set():
            try:
                await link.fetch("SELECT")
                return
            except NotReady as error:
                if str(error) != cause:
                    logger.warning("Waiting for PostgreSQL: %s", cause := str(error))
            with anyio.move_on_after(RETRY_S):
                await stop.wait()
