"""Sends notifications through Apprise, and retries those that fail."""

import asyncio
import copy
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import anyio
from anyio import CapacityLimiter, Semaphore, to_thread

from latchlog.adapters.notifications.failures import Failure, intercept_logging
from latchlog.adapters.notifications.fitting import fitted
from latchlog.adapters.notifications.output import with_output
from latchlog.adapters.notifications.targets import NEEDS_APPRISE, revealed_url
from latchlog.engine.model.backoff import Backoff
from latchlog.engine.model.entries import UNSTAMPED, NotificationEnded, NotificationRequested
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.ports import Host, Vault

if TYPE_CHECKING:
    from apprise import NotifyBase

# About a day in all.
RETRY_DELAYS_S = (1, 5, 15, 60, 120, 300, 600, 1200, *[1800] * 47)
MAX_SENDS = 16
# Lower, so that a target that hangs holds up no other.
MAX_SENDS_PER_TARGET = 4
ID_HEADER = "X-Latchlog-Id"

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+")

_log = logging.getLogger(__name__)


def _services(notification: NotificationRequested, stable_id: str, vault: Vault) -> list["NotifyBase"]:
    """The Apprise services to call: one for each mail recipient, so that a retry repeats nothing."""
    try:
        from apprise import Apprise, AppriseAsset
        from apprise.plugins.email import NotifyEmail
    except ImportError:
        raise LatchlogError(NEEDS_APPRISE) from None
    intercept_logging()
    asset = AppriseAsset(app_id="Latchlog", app_desc="Latchlog")
    service = Apprise.instantiate(revealed_url(notification.url, vault), asset)
    if service is None:
        raise LatchlogError("Apprise can't use the target's URL; check its scheme and its parts")
    addresses = (*notification.to, *notification.cc, *notification.bcc)
    if not isinstance(service, NotifyEmail):
        if notification.to:
            raise LatchlogError("e-mail addresses need a target with a mailto:// or mailtos:// URL")
        return [service]
    for address in addresses:
        if not _ADDRESS.fullmatch(address):
            raise LatchlogError(f"{address[:256]!r} is not an e-mail address; write it like name@example.com")
    service.headers[ID_HEADER] = stable_id
    recipients = [(False, address) for address in notification.to] or service.targets
    if not recipients:
        raise LatchlogError("the target's URL names no valid recipient; add ?to=name@example.com")
    addressed = {address for _, address in recipients}
    services: list[NotifyBase] = []
    for recipient in dict.fromkeys(recipients):
        single = copy.copy(service)
        single.targets = [recipient]
        single.cc = set() if services else {*service.cc, *notification.cc} - addressed
        single.bcc = set() if services else {*service.bcc, *notification.bcc} - addressed
        services.append(single)
    return services


def _attempt(service: "NotifyBase", notification: NotificationRequested, stable_id: str) -> Failure | None:
    from apprise import NotifyFormat

    failures = intercept_logging()
    subject = " ".join(notification.subject.split())
    title, body = fitted(service, subject, notification.text, footer=f"Notification {stable_id}")
    if service.notify(body=body, title=title, body_format=NotifyFormat.TEXT):
        return None
    return failures[0] if failures else Failure("the service didn't accept it")


class AppriseNotifier:
    """The `Notifier` port. What is under way at exit is not reported, so the next engine asks for it again."""

    def __init__(self, host: Host, vault: Vault, spool: Path, retry_delays_s: Sequence[float] = RETRY_DELAYS_S) -> None:
        self._host = host
        self._vault = vault
        self._spool = spool
        self._retry_delays_s = retry_delays_s
        self._threads = CapacityLimiter(MAX_SENDS)
        self._slots: defaultdict[str, Semaphore] = defaultdict(lambda: Semaphore(MAX_SENDS_PER_TARGET))
        self._under_way: dict[str, asyncio.Task[None]] = {}
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        self.give_up()
        await asyncio.gather(*self._under_way.values(), return_exceptions=True)

    def give_up(self) -> None:
        """Leaves what is under way to whichever engine starts or takes over next."""
        for task in self._under_way.values():
            task.cancel()

    def send(self, notification: NotificationRequested, stable_id: str) -> None:
        if stable_id not in self._under_way and not self._closed:
            # A bare task: the engine is closed from another task than opened it, which a task group does not allow.
            task = self._under_way[stable_id] = asyncio.create_task(self._send(notification, stable_id))
            task.add_done_callback(lambda _: self._under_way.pop(stable_id))

    async def _send(self, notification: NotificationRequested, stable_id: str) -> None:
        try:
            error = await self._deliver(notification, stable_id)
        except LatchlogError as fault:
            error = str(fault)
        except Exception as fault:  # A plugin's own message could quote the URL.
            error = f"Apprise failed with {type(fault).__name__}"
        await asyncio.shield(self._host.report(NotificationEnded(*UNSTAMPED, notification.position, error)))

    async def _deliver(self, notification: NotificationRequested, stable_id: str) -> str | None:
        unsent = await to_thread.run_sync(
            _services, notification, stable_id, self._vault, abandon_on_cancel=True, limiter=self._threads
        )
        if notification.output:
            notification = await to_thread.run_sync(with_output, notification, self._spool, limiter=self._threads)
        errors: dict[str, None] = {}
        backoff = Backoff(self._retry_delays_s)
        while unsent:
            is_last_try = backoff.failures == len(self._retry_delays_s)
            services, unsent = unsent, []
            for service in services:
                async with self._slots[notification.target]:
                    failure = await to_thread.run_sync(
                        _attempt, service, notification, stable_id, abandon_on_cancel=True, limiter=self._threads
                    )
                if failure and failure.permanent:
                    errors[failure.cause] = None
                elif failure and is_last_try:
                    errors[f"{failure.cause}; gave up after {backoff.failures + 1} attempts"] = None
                elif failure:
                    _log.warning(
                        "Notification %s to %r will be retried: %s", stable_id, notification.target, failure.cause
                    )
                    unsent.append(service)
            if unsent:
                await anyio.sleep(backoff.next_delay_s())
        return "; ".join(errors) or None
