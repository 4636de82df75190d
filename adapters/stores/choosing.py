"""Which store holds a home's log. A home that is given the wrong one would run again what has already run."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager

from latchlog.adapters.home.layout import Home
from latchlog.adapters.stores.home_values import HomeValues
from latchlog.adapters.stores.sqlite import log as sqlite
from latchlog.adapters.system.durable_files import write_atomically
from latchlog.engine.log.reading import includes
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.ports import LogReader, SharedValues

STORE_VARIABLE = "LATCHLOG_STORE"
# Spaces of the shared values. Under each node's id: its reports, until the leader has logged them, and the hash of its
# home's admin token. Neither means anything to another store.
REPORTS, ADMINS = "reports", "admins"
# This holds a value from the start of a copy to its end.
COPYING = "copying"
FROM_EXPORT = "export"


def store_url(home: Home, given: str | None) -> str | None:
    """The PostgreSQL URL to use, or nothing for the home's own SQLite log."""
    url = given or os.environ.get(STORE_VARIABLE) or None
    if url is None and home.store.exists():
        raise LatchlogError(
            f"the log of the home {home.path} is in {home.store.read_text().strip()}; "
            f"give its URL with --store or {STORE_VARIABLE}"
        )
    return url


@asynccontextmanager
async def open_log(home: Home, store: str | None = None) -> AsyncIterator[LogReader]:
    """Opens the home's log for reading, whether or not an engine is running."""
    if (url := store_url(home, store)) is None:
        async with sqlite.open_reader(home.log) as file:
            yield file
    else:
        from latchlog.adapters.stores.postgres import log as postgres

        async with postgres.open_reader(url) as database:
            yield database


@contextmanager
def open_values(home: Home, store: str | None = None) -> Iterator[SharedValues]:
    """Opens the values that go with the home's log, whether or not an engine is running."""
    if (url := store_url(home, store)) is None:
        yield HomeValues(home.shared)
    else:
        from latchlog.adapters.stores.postgres.connections import Address
        from latchlog.adapters.stores.postgres.values import PostgresValues

        with closing(PostgresValues(Address(url))) as values:
            yield values


async def adopt_store(home: Home, log: LogReader, name: str) -> None:
    """Notes in the home that its log is in PostgreSQL, provided that leaves none of its history behind."""
    if home.log.exists() and not home.store.exists():
        async with sqlite.open_reader(home.log) as own:
            if not await includes(log, await own.head()):
                raise LatchlogError(
                    f"{home.log} has history that {name} lacks; move it there with `latchlog copy`, or use a new home"
                )
    note = f"{name}\n".encode()
    try:
        if not home.store.exists() or home.store.read_bytes() != note:
            write_atomically(home.store, note, replace=True)
    except OSError as error:
        raise LatchlogError(f"{home.store} cannot be written: {error.strerror}") from None


async def allow_running(shared: SharedValues) -> None:
    """Marks the log as whole, so that an engine may start on it, whatever copy it began as."""
    for reason in await shared.items(COPYING):
        await shared.delete(COPYING, reason)


async def refuse_partial_copy(shared: SharedValues) -> None:
    if FROM_EXPORT in (reasons := await shared.items(COPYING)):
        raise LatchlogError("the log was copied from an export, to be read; to run it, `latchlog restore` a backup")
    if reasons:
        raise LatchlogError("the log is a copy that was not finished; run the same `latchlog copy` again")
