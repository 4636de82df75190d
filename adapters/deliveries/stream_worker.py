"""Keeps one stream going: its saved progress, its retries and its alerts.

A worker runs one attempt after another. An attempt fills in the address and calls the `deliver` of a transport
(`webhooks`, `jetstream_out` or `jetstream_in`), which moves `progress` on and ends only by raising:

- if the address has changed, the next attempt starts at once;
- on `Stop` the stream stops, until an operator rewinds it;
- after anything else the worker backs off, and raises an alert once several attempts in a row have failed.

Progress is saved in the background, so after a crash it may be behind, but never ahead. A webhook's receiver then
gets some entries twice. The JetStream transports find out what was done meanwhile, and repeat nothing.
"""

import logging
import threading
from collections.abc import Awaitable
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import anyio
from anyio import to_thread

from latchlog.adapters.deliveries.failures import Failure, Stop, describe
from latchlog.adapters.deliveries.host import SUBJECT_PREFIX, StreamHost
from latchlog.adapters.deliveries.progress import SPACE, Progress, read_progress, save_progress
from latchlog.adapters.notifications.targets import revealed_url
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.backoff import Backoff
from latchlog.engine.model.definitions import Stream
from latchlog.engine.model.entries import UNSTAMPED, TroubleReported
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.text.tokens import Expansion, expand
from latchlog.engine.rules.time.days import business_date
from latchlog.projections.state import State

FAILING = "stream_failing"
STOPPED = "stream_stopped"
RETRY_DELAYS_S = (0.1, 0.5, 1, 2, 4, 8, 15, 30, 60)
FAILURES_BEFORE_ALERT = 4
# To be asked to wait for longer than this is worth an alert at once.
LONG_WAIT_S = 60
SAVE_EVERY_S = 0.5
LAST_SAVE_S = 5.0
# The report that a trouble is over, and the closing of its alert.
_ENTRIES_OF_A_CLOSING = 2

logger = logging.getLogger("latchlog")
_importing = threading.Lock()


class _AddressChanged(Exception): ...


class Address(NamedTuple):
    url: str
    secret: str | None


class StreamWorker:
    address: Address

    def __init__(
        self, engine: StreamHost, name: str, stream: Stream, since: int, consumers: dict[object, tuple[str, int]]
    ) -> None:
        self.engine = engine
        self.name = name
        self.stream = stream
        self.since = since
        self.progress = Progress(since)
        self.is_loaded = False
        self._runtime = engine.runtime
        self._consumers = consumers
        self._subject = SUBJECT_PREFIX + name
        state = self._runtime.state
        # The first incarnation names the log for good.
        self.log_name = next(iter(state.ended_incarnations.values()), state.incarnation)
        self._unsaved = anyio.Event()
        self._backoff = Backoff(RETRY_DELAYS_S)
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
                with anyio.move_on_after(LAST_SAVE_S, shield=True), suppress(Unavailable):
                    await save_progress(self.engine.shared, self.name, self.progress)

    def changed(self) -> None:
        """Notes that `progress` has changed, so that it is saved soon."""
        self._unsaved.set()
        if not self.stream.is_inbound:
            self._consumers[self] = (self._subject, self.progress.position)

    async def succeeded(self) -> None:
        """Closes the alert once what had piled up is delivered, so that a shaky receiver causes just one."""
        progress = self.progress
        end = self._runtime.head.position
        if progress.error is not None:
            logger.info("The stream %r works again", self.name)
            progress.error = None
            self.changed()
        self._backoff.reset()
        self._alerts |= {FAILING, STOPPED}.intersection(self._runtime.state.alerted.get(self._subject, ()))
        if self._alerts:
            self._recovered_at = self._recovered_at or end
            if self.stream.is_inbound or progress.position >= self._recovered_at:
                for logged in [self.report(kind, None) for kind in self._alerts]:
                    await logged
                self._alerts = set()
                self._recovered_at = None
                self._closing_entries = range(end, end + _ENTRIES_OF_A_CLOSING)

    async def check_address(self) -> None:
        """Starts again if a property that the URL or the secret names has been set anew."""
        if await self._address() != self.address:
            raise _AddressChanged

    def report(self, kind: str, text: str | None) -> Awaitable[None]:
        return self._runtime.report(TroubleReported(*UNSTAMPED, kind, self._subject, text))

    async def _attempt(self) -> None:
        try:
            if not self.is_loaded:
                await self._load()
            self.address = await self._address()
            transport = await to_thread.run_sync(_import_transport, self.stream)
            await transport.deliver(self)
        except _AddressChanged:
            pass
        except Stop as error:
            logger.error("The stream %r has stopped: %s", self.name, error)
            self.progress.error = str(error)
            self.progress.stopped = True
            self.changed()
            self.report(STOPPED, f"the stream {self.name} has stopped: {error}")
        except Exception as error:
            delay_s = self._backoff.next_delay_s()
            asked_s = error.retry_after_s if isinstance(error, Failure) else 0
            self._failed(describe(error), is_long_wait=asked_s > LONG_WAIT_S)
            await anyio.sleep(max(delay_s, asked_s))

    async def _load(self) -> None:
        saved = (await self.engine.shared.items(SPACE)).get(self.name)
        self.progress = read_progress(saved, self.since, self.stream.is_inbound)
        self.is_loaded = True
        self.changed()
        if self.progress.stopped:
            raise Stop(self.progress.error)

    def _failed(self, cause: str, *, is_long_wait: bool) -> None:
        if cause != self.progress.error:
            logger.warning("The stream %r is failing, and will be retried: %s", self.name, cause)
            self.progress.error = cause
            if self.is_loaded:
                self.changed()
        keeps_failing = is_long_wait or self._backoff.failures >= FAILURES_BEFORE_ALERT
        if keeps_failing and FAILING not in self._alerts and not self._has_only_own_alert_to_send():
            self._alerts.add(FAILING)
            self.report(FAILING, f"the stream {self.name} is failing, and is being retried: {cause}")
        self._recovered_at = None

    def _has_only_own_alert_to_send(self) -> bool:
        """Whether all it has to deliver is the end of its last alert. An alert about that could go on for ever."""
        own = self._closing_entries
        end = self._runtime.head.position
        return not self.stream.is_inbound and self.progress.position in own and end == own.stop

    async def _address(self) -> Address:
        stream = self.stream
        vault = self.engine.vault
        now = self._runtime.clock.now()

        def expanded(state: State) -> list[Expansion]:
            scope = Scope(state, now, business_date(state.definitions, now))
            return [expand(text or "", scope) for text in (stream.webhook or stream.nats, stream.secret)]

        url, secret = await self._runtime.read_when_ready(expanded)
        if missing := (*url.unresolved, *secret.unresolved):
            raise Failure(f"{', '.join(missing)} is not set; set it with `latchlog property set`")
        key = None if stream.secret is None else vault.reveal(secret.text).strip()
        return Address(revealed_url(url.text, vault).strip(), key)

    async def _save_forever(self) -> None:
        while True:
            await self._unsaved.wait()
            self._unsaved = anyio.Event()
            try:
                await save_progress(self.engine.shared, self.name, self.progress)
            except Unavailable:
                self._unsaved.set()
            await anyio.sleep(SAVE_EVERY_S)


def _import_transport(stream: Stream) -> ModuleType:
    """Runs in a thread, since an import would stall the commit loop."""
    name = "webhooks" if stream.nats is None else "jetstream_in" if stream.is_inbound else "jetstream_out"
    with _importing:  # Two threads can deadlock inside one package.
        return import_module(f"{__package__}.{name}")
