"""PostgreSQL logs for a trial: a scratch schema on the user's server, or a throwaway server."""

import os
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from importlib.util import find_spec

from msgspec.structs import replace

from benchmarks.trial import Skipped, Trial


@asynccontextmanager
async def scratch_store(trial: Trial) -> AsyncIterator[str | None]:
    """The URL of a new log, which is dropped afterwards. Without `--store` there is none, and SQLite is used."""
    if (server := trial.settings.store) is None:
        yield None
        return
    from latchlog.adapters.stores.postgres.connections import Address, Link

    # The last value of an option counts, so a schema in the user's URL, which may be a real log, is never touched.
    schema = f"benchmark_{secrets.token_hex(8)}"
    url = f"{server}{'&' if '?' in server else '?'}schema={schema}"
    try:
        yield url
    finally:
        with closing(Link(Address(url))) as link:
            await link.fetch(f"DROP SCHEMA IF EXISTS {schema} CASCADE")


@contextmanager
def on_postgres(trial: Trial) -> Iterator[None]:
    """Gives the trial a server if the user gave none."""
    if trial.settings.store:
        yield
        return
    if trial.settings.commit_delay_s:
        raise Skipped("a delay can't be added to PostgreSQL's commits")
    if not find_spec("pytest"):
        raise Skipped("give --store, or pip install -e '.[postgres,test]' for a throwaway server")
    from tests.postgres import missing, running_postgres

    if reason := missing():  # type: ignore[no-untyped-call]
        raise Skipped(f"{reason}, or give --store")
    if os.stat("/tmp").st_dev != trial.folder.stat().st_dev:
        raise Skipped("a throwaway server lives in /tmp, which is not the disk being measured; give --store")
    with running_postgres() as server:
        trial.settings = replace(trial.settings, store=server.dsn)
        yield
