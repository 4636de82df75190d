"""Reaching PostgreSQL: connections that come back by themselves, and errors that hold no password."""

import secrets
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
import asyncpg

from latchlog.adapters.stores.postgres.urls import StoreUrl
from latchlog.engine.model.errors import LatchlogError, Unavailable

STATEMENT_TIMEOUT_S = 60
OLDEST_SERVER = 14

FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
# A server that is down, starting, stopping or full, or is still a replica. Unlike a wrong password, these pass.
_NOT_READY = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.TooManyConnectionsError,
    asyncpg.TargetServerAttributeNotMatched,
)

_SETTINGS = {
    "default_transaction_isolation": "read committed",
    # The writer's connection is idle whenever the log is, and to lose it is to lose the lead.
    "idle_session_timeout": "0",
    # The server drops a client that is gone or frozen, and with it the locks it holds.
    "idle_in_transaction_session_timeout": "10s",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "30s",
}
_SET = "SELECT set_config(name, value, false) FROM unnest($1::text[], $2::text[]) AS settings (name, value)"
_SWAP_MARK = "SELECT current_setting('latchlog.session', true), set_config('latchlog.session', $1, false)"
_SYNCHRONOUS = """
SELECT current_setting('fsync'), CASE WHEN current_setting('synchronous_commit') != 'remote_apply'
    THEN set_config('synchronous_commit', 'on', false) END
"""


class NotReady(Unavailable):
    """The server cannot be used now, but may be soon with nothing changed here."""


class Address:
    """Where a log is. As text it has neither user nor password, and is safe to show."""

    def __init__(self, url: str) -> None:
        self._url = StoreUrl(url)
        self.schema = self._url.schema
        self._dsns = list(self._url.dsns)

    def __str__(self) -> str:
        return str(self._url)

    async def connect(self) -> asyncpg.Connection:
        """A new connection to the first host that is the primary. Each has its own time to answer."""
        failures = []
        for dsn in list(self._dsns):
            try:
                with anyio.fail_after(self._url.connect_timeout_s):
                    return await self._connect_to(dsn)
            except BaseException as error:
                # It is tried last from now on, even if it was the caller who ran out of time.
                self._dsns.remove(dsn)
                self._dsns.append(dsn)
                if not isinstance(error, FAILURES):
                    raise
                failures.append(error)
        raise next((error for error in failures if not _may_pass(error)), failures[0])

    async def _connect_to(self, dsn: str) -> asyncpg.Connection:
        try:
            connection = await asyncpg.connect(dsn, timeout=None, command_timeout=STATEMENT_TIMEOUT_S)
        except ssl.SSLCertVerificationError:  # It is a ValueError too.
            raise
        except (ValueError, OverflowError, IndexError) as error:
            raise LatchlogError(_unreadable(error)) from None
        try:
            await self._set_up(connection)
        except BaseException:
            connection.terminate()
            raise
        return connection

    async def _set_up(self, connection: asyncpg.Connection) -> None:
        """Has it see the log's schema and commit synchronously, whatever the server's defaults.

        Settings are not sent while connecting, since a pooler would refuse them or drop them."""
        if connection.get_server_version().major < OLDEST_SERVER:
            raise LatchlogError(f"the server of {self} is too old; use PostgreSQL {OLDEST_SERVER} or later")
        if not await _has_own_session(connection):
            raise LatchlogError(
                f"the pooler at {self} shares a session between clients, and the log's locks need their own; "
                "set pool_mode = session, or connect directly"
            )
        settings = self._url.settings | _SETTINGS | {"search_path": f'"{self.schema}"'}
        try:
            await connection.execute(_SET, list(settings), list(settings.values()))
        except (asyncpg.UndefinedObjectError, asyncpg.InvalidParameterValueError) as error:
            raise LatchlogError(f"the store's URL has an option that the server refuses: {error.message}") from None
        if await connection.fetchval(_SYNCHRONOUS) != "on":
            raise LatchlogError(f"the server of {self} runs with fsync off, and could lose the log; turn it on")

    def unavailable(self, error: BaseException, verb: str = "used") -> Unavailable:
        cause = "it did not answer in time" if isinstance(error, TimeoutError) else str(error).partition("\n")[0]
        if isinstance(error, asyncpg.InterfaceError):
            cause = "the connection was closed"
        elif isinstance(error, asyncpg.TargetServerAttributeNotMatched):
            cause = "it is a replica, or not what target_session_attrs asks for"
        elif isinstance(error, ssl.SSLCertVerificationError):
            cause = f"its certificate is not trusted ({error.verify_message}); check the host's name and sslrootcert"
        kind = NotReady if _may_pass(error) else Unavailable
        return kind(f"the log {self} cannot be {verb}: {cause}")


async def _has_own_session(connection: asyncpg.Connection) -> bool:
    """Marks the session. A pooler that shares sessions then shows us another's mark, or loses ours."""
    mark = secrets.token_hex(8)
    try:
        return not await connection.fetchval(_SWAP_MARK, mark) and await connection.fetchval(_SWAP_MARK, mark) == mark
    except (asyncpg.DuplicatePreparedStatementError, asyncpg.InvalidSQLStatementNameError):
        return False


def _may_pass(error: BaseException) -> bool:
    # PgBouncer has one code for every refusal, so only its words tell a wrong password.
    is_distrust = isinstance(error, ssl.SSLError) or "authentication failed" in str(error)
    return isinstance(error, _NOT_READY) and not is_distrust


def _unreadable(error: Exception) -> str:
    if "root certificate file" in str(error):
        return "the store's sslmode needs a CA to check the server by; add sslrootcert=FILE or sslrootcert=system"
    # Any other error may quote a piece of the password.
    cause = f": {error}" if isinstance(error, asyncpg.ClientConfigurationError) else ""
    return f"the store's URL has a host, a port or an option that cannot be read{cause}"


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
            except anyio.get_cancelled_exc_class():
                # Otherwise asyncpg sends a cancel request, and one that a stop cuts short can crash PgBouncer 1.18.
                self.close()
                raise

    async def fetch(self, statement: str, *arguments: object) -> list[Any]:
        async with self.use() as connection:
            rows: list[Any] = await connection.fetch(statement, *arguments)
        return rows

    def close(self) -> None:
        if self._connection is not None:
            self._connection.terminate()
            self._connection = None
