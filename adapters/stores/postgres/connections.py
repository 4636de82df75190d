"""Reaching PostgreSQL: its URL, connections that come back by themselves, and errors that hold no password."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

import anyio

from latchlog.engine.model.errors import LatchlogError, Unavailable

try:
    import asyncpg
except ImportError:
    raise LatchlogError("a PostgreSQL store needs the extra: pip install 'latchlog[postgres]'") from None

DEFAULT_SCHEMA = "latchlog"
CONNECT_TIMEOUT_S = 5
STATEMENT_TIMEOUT_S = 60

FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

_URL = re.compile(r"postgres(?:ql)?://(?P<user>[^@/?#]*@)?(?P<place>[^@?#]*)(?:\?(?P<options>[^@#]*))?", re.IGNORECASE)
_SCHEMA = re.compile("[a-z_][a-z0-9_]{0,62}")

# The server drops a client that is gone or frozen, and with it the locks it holds.
_SETTINGS = {
    "application_name": "latchlog",
    "default_transaction_isolation": "read committed",
    "idle_in_transaction_session_timeout": "10s",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "30s",
}
_SYNCHRONOUS = """
SELECT current_setting('fsync'), CASE WHEN current_setting('synchronous_commit') != 'remote_apply'
    THEN set_config('synchronous_commit', 'on', false) END
"""


class Address:
    """A store's URL. As text it has neither user nor password, and is safe to show."""

    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url.strip())
        if parts is None:
            raise LatchlogError(
                "the store's URL must read postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any @, /, ? or # in the user or password written as %40, %2F, %3F or %23"
            )
        options = dict(parse_qsl(parts["options"] or ""))
        self.schema = options.pop("schema", DEFAULT_SCHEMA)
        if not _SCHEMA.fullmatch(self.schema):
            raise LatchlogError("the store's schema must be at most 63 lower-case letters, digits and underscores")
        options.setdefault("target_session_attrs", "primary")
        self._dsn = f"postgresql://{parts['user'] or ''}{parts['place']}?{urlencode(options)}"
        self._shown = f"postgresql://{parts['place']}" + f"?schema={self.schema}" * (self.schema != DEFAULT_SCHEMA)

    def __str__(self) -> str:
        return self._shown

    async def connect(self) -> asyncpg.Connection:
        """A new connection, which sees the log's schema and commits synchronously whatever the server's defaults."""
        settings = _SETTINGS | {"search_path": f'"{self.schema}"'}
        try:
            connection = await asyncpg.connect(
                self._dsn, timeout=CONNECT_TIMEOUT_S, command_timeout=STATEMENT_TIMEOUT_S, server_settings=settings
            )
        except (ValueError, OverflowError, IndexError):
            raise LatchlogError("the store's URL has a host, a port or an option that cannot be read") from None
        try:
            if await connection.fetchval(_SYNCHRONOUS) != "on":
                raise LatchlogError(f"the server of {self} runs with fsync off, and could lose the log; turn it on")
        except BaseException:
            connection.terminate()
            raise
        return connection

    def unavailable(self, error: BaseException, verb: str = "used") -> Unavailable:
        cause = "it did not answer in time" if isinstance(error, TimeoutError) else str(error).partition("\n")[0]
        if isinstance(error, asyncpg.InterfaceError):
            cause = "the connection was closed"
        return Unavailable(f"the log {self} cannot be {verb}: {cause}")


class Link:
    """One connection, used by one caller at a time, and made again after a failure."""

    def __init__(
        self, address: Address, prepare: Callable[[asyncpg.Connection], Awaitable[None]] | None = None
    ) -> None:
        self._address, self._prepare = address, prepare
        self._connection: asyncpg.Connection | None = None
        self._lock = anyio.Lock(fast_acquire=True)

    @asynccontextmanager
    async def use(self, timeout_s: float | None = None) -> AsyncIterator[asyncpg.Connection]:
        async with self._lock:
            try:
                with anyio.fail_after(timeout_s):
                    if self._connection is None or self._connection.is_closed():
                        self._connection = await self._address.connect()
                        if self._prepare is not None:
                            await self._prepare(self._connection)
                    yield self._connection
            except FAILURES as error:
                self.close()
                raise self._address.unavailable(error) from None

    async def fetch(self, statement: str, *arguments: object) -> list[Any]:
        async with self.use() as connection:
            rows: list[Any] = await connection.fetch(statement, *arguments)
        return rows

    def close(self) -> None:
        if self._connection is not None:
            self._connection.terminate()
            self._connection = None
