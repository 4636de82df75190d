"""Keeps one stream going: its saved progress, its retries and its alerts.

A library's own words for a failure may quote a URL, which may hold a secret, so only ours are shown."""

import asyncio
import logging
import os
import socket
import ssl
import threading
from collections.abc import Awaitable
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import anyio
from anyio import to_thread

from latchlog.adapters.deliveries.progress import SPACE, Progress, read_progress, save_progress
from latchlog.adapters.deliveries.streams import SUBJECT_PREFIX
from latchlog.adapters.notifications.notifier import revealed_url
from latchlog.adapters.python.engine import Engine
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.definitions import Stream
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.model.errors import LatchlogError, Unavailable
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.text.tokens import Expansion, expand
from latchlog.engine.rules.time.days import business_date
from latchlog.projections.state import State

FAILING, STOPPED = "stream_failing", "stream_stopped"
RETRY_DELAYS_S = (0.1, 0.5, 1, 2, 4, 8, 15, 30, 60)
FAILURES_BEFORE_ALERT = 4
SAVE_EVERY_S = 0.5
LAST_SAVE_S = 5.0
# The report that a trouble is over, and the closing of its alert.
_ENTRIES_OF_A_CLOSING = 2

logger = logging.getLogger("latchlog")
_importing = threading.Lock()


class Failure(LatchlogError):
    """It will be tried again, after `retry_after_s` if the other side asked for that."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class LostHistory(LatchlogError):
    """Only an operator can say where to go on."""


class _AddressChanged(Exception): ...


class Address(NamedTuple):
    url: str
    secret: str | None


class StreamWorker:
    address: Address

    def __init__(
        self, engine: Engine, name: str, stream: Stream, since: int, consumers: dict[object, tuple[str, int]]
    ) -> None:
        self.engine, self.name, self.stream, self.since = engine, name, stream, since
        self.progress, self.is_loaded = Progress(since), False
        self._runtime, self._consumers, self._subject = engine.runtime, consumers, SUBJECT_PREFIX + name
        state = self._runtime.state
        # The first incarnation names the log for good.
        self.log_name = next(iter(state.ended_incarnations.values()), state.incarnation)
        self._unsaved = asyncio.Event()
        self._failures = 0
        # Reported and not yet over. One that was acknowledged stays here, so that it is not raised again.
        self._alerts: set[str] = set()
        self._recovered_at: int | None = None
        self._closing_entries = range(0)

    async def run(self) -> None:
        try:
            async with running(self._save_forever):
                while not self.progress.stopped:
                    await self._attempt()
                await anyio.sleep_forever()
        finally:
            self._consumers.pop(self, None)
            if self.is_loaded and self._runtime.leads:
                with anyio.move_on_after(LAST_SAVE_S), suppress(Unavailable):
                    await save_progress(self.engine.shared, self.name, self.progress)

    def changed(self) -> None:
        """The progress is saved soon."""
        self._unsaved.set()
        if not self.stream.is_inbound:
            self._consumers[self] = (self._subject, self.progress.position)

    async def succeeded(self) -> None:
        """Closes the alert once what had piled up is delivered, so that a shaky receiver causes just one."""
        progress, end = self.progress, self._runtime.head.position
        if progress.error is not None:
            logger.info("The stream %r works again", self.name)
            progress.error = None
            self.changed()
        self._failures = 0
        self._alerts |= {FAILING, STOPPED}.intersection(self._runtime.state.alerted.get(self._subject, ()))
        if self._alerts:
            self._recovered_at = self._recovered_at or end
            if self.stream.is_inbound or progress.position >= self._recovered_at:
                await asyncio.gather(*(self.report(kind, None) for kind in self._alerts))
                self._alerts, self._recovered_at = set(), None
                self._closing_entries = range(end, end + _ENTRIES_OF_A_CLOSING)

    async def check_address(self) -> None:
        """Starts again if a property that the URL or the secret names has been set anew."""
        if await self._address() != self.address:
            raise _AddressChanged

    def report(self, kind: str, text: str | None) -> Awaitable[None]:
        return self._runtime.report(TroubleReported(*UNSTAMPED, kind, self._subject, text))

    async def _attempt(self) -> None:
        stream = self.stream
        try:
            if not self.is_loaded:
                await self._load()
            self.address = await self._address()
            way = "webhooks" if stream.nats is None else "jetstream_in" if stream.is_inbound else "jetstream_out"
            await (await to_thread.run_sync(_imported, way)).deliver(self)
        except _AddressChanged:
            pass
        except LostHistory as error:
            logger.error("The stream %r has stopped: %s", self.name, error)
            self.progress.error, self.progress.stopped = str(error), True
            self.changed()
            self.report(STOPPED, f"the stream {self.name} has stopped: {error}")
        except Exception as error:
            self._failed(_described(error))
            asked_s = error.retry_after_s if isinstance(error, Failure) else 0
            delay_s = RETRY_DELAYS_S[min(self._failures, len(RETRY_DELAYS_S)) - 1]
            await asyncio.sleep(min(max(delay_s, asked_s), RETRY_DELAYS_S[-1]))

    async def _load(self) -> None:
        saved = (await self.engine.shared.items(SPACE)).get(self.name)
        self.progress, self.is_loaded = read_progress(saved, self.since, self.stream.is_inbound), True
        self.changed()
        if self.progress.stopped:
            raise LostHistory(self.progress.error)

    def _failed(self, cause: str) -> None:
        self._failures += 1
        if cause != self.progress.error:
            logger.warning("The stream %r is failing, and will be retried: %s", self.name, cause)
            self.progress.error = cause
            if self.is_loaded:
                self.changed()
        if self._failures >= FAILURES_BEFORE_ALERT and FAILING not in self._alerts and not self._is_own_doing():
            self._alerts.add(FAILING)
            self.report(FAILING, f"the stream {self.name} is failing, and is being retried: {cause}")
        self._recovered_at = None

    def _is_own_doing(self) -> bool:
        """Whether all it has to deliver is the end of its last alert. An alert about that could go on for ever."""
        own, end = self._closing_entries, self._runtime.head.position
        return not self.stream.is_inbound and self.progress.position in own and end == own.stop

    async def _address(self) -> Address:
        stream, now, vault = self.stream, self.engine.now(), self.engine.vault

        def expanded(state: State) -> list[Expansion]:
            scope = Scope(state, now, business_date(state.definitions, now))
            return [expand(text or "", scope) for text in (stream.webhook or stream.nats, stream.secret)]

        url, secret = await self._runtime.read_when_ready(expanded)
        if missing := (*url.unresolved, *secret.unresolved):
            raise Failure(f"{', '.join(missing)} is not set; set it with `latchlog property set`")
        key = None if stream.secret is None else vault.reveal(secret.text).strip()
        return Address(revealed_url(url.text, vault).strip(), key)

    async def _save_forever(self) -> None:
        while await self._unsaved.wait():
            self._unsaved.clear()
            try:
                await save_progress(self.engine.shared, self.name, self.progress)
            except Unavailable:
                self._unsaved.set()
            await asyncio.sleep(SAVE_EVERY_S)


def _imported(way: str) -> ModuleType:
    """Off the commit loop, which would feel it, and one at a time: two threads can deadlock inside one package."""
    with _importing:
        return import_module(f"{__package__}.{way}")


def _described(error: BaseException) -> str:
    if isinstance(error, LatchlogError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name in ("nats", "aiohttp"):
        package = "'latchlog[nats]'" if error.name == "nats" else error.name
        return f"it needs a package that is not installed; run `pip install {package}`"
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return "there was no answer in time"
        if isinstance(cause, socket.gaierror):
            return "the host's name was not found"
        if isinstance(cause, ssl.SSLError):
            certificate = isinstance(cause, ssl.SSLCertVerificationError)
            return "the server's certificate is not trusted" if certificate else f"TLS failed ({cause.reason})"
        if isinstance(cause, OSError) and cause.errno:
            return f"the connection failed: {os.strerror(cause.errno)}"
        cause = cause.exceptions[0] if isinstance(cause, ExceptionGroup) else cause.__cause__ or cause.__context__
    return f"the connection failed ({type(error).__name__})"
