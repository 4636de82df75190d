"""Sends notifications through Apprise.

Apprise and the libraries under it log URLs, which hold secrets. While it works for us their records are dropped, and
a failure is described only by status codes and system errors, never in their words.
"""

import asyncio
import copy
import logging
import os
import re
import smtplib
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import quote

from anyio import CapacityLimiter, to_thread

from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import UNSTAMPED, NotificationEnded, NotificationRequested
from latchlog.engine.model.errors import LatchlogError, Problem, suggestion
from latchlog.engine.model.records import Resolved
from latchlog.engine.ports import Host, Vault

if TYPE_CHECKING:
    from apprise import NotifyBase

# About a day in all.
RETRY_DELAYS_S = (1, 5, 15, 60, 120, 300, 600, 1200, *[1800] * 47)
MAX_SENDS = 16
# Lower, so that a target that hangs holds up no other.
MAX_SENDS_PER_TARGET = 4
ID_HEADER = "X-Latchlog-Id"
_NEEDS_APPRISE = "notifications need Apprise; run `pip install 'latchlog[notify]'`"

_SCHEME = re.compile(r"([\w+.-]+)://")
_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+")
_PERMANENT_HTTP_STATUSES = frozenset({400, 401, 403, 404, 405, 410, 413})

_log = logging.getLogger(__name__)


class _Failure(NamedTuple):
    cause: str
    permanent: bool = False


# Set in the threads that call Apprise.
_failures: ContextVar[list[_Failure]] = ContextVar("failures")


def _smtp_failure(code: int) -> _Failure:
    return _Failure(f"the mail server answered {code}", code >= 500)


def _failure_behind(record: logging.LogRecord) -> _Failure | None:
    """Apprise returns only True or False, but it logs from inside its exception handlers."""
    error = sys.exception()
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return _smtp_failure(min(code for code, _ in error.recipients.values()))
    if isinstance(error, smtplib.SMTPResponseException):
        return _smtp_failure(error.smtp_code)
    if isinstance(error, OSError):
        known = error.errno and type(error).__module__ == "builtins"
        return _Failure(os.strerror(error.errno or 0) if known else f"the connection failed ({type(error).__name__})")
    if record.levelno >= logging.WARNING:
        if refused := re.search(r"was refused: (\d{3})\b", record.getMessage()):
            return _smtp_failure(int(refused[1]))
        if status := re.search(r"error=(\d{3})\b", record.getMessage()):
            return _Failure(f"the server answered {status[1]}", int(status[1]) in _PERMANENT_HTTP_STATUSES)
    return None


def _is_foreign(record: logging.LogRecord) -> bool:
    failures = _failures.get(None)
    if failures is not None and record.name == "apprise" and (failure := _failure_behind(record)):
        failures.append(failure)
    return failures is None


@cache
def _listen_to_apprise() -> None:
    """It logs some causes only for debugging. A program that embeds the engine still gets just the level it chose."""
    logger = logging.getLogger("apprise")
    chosen = logger.level
    logger.addFilter(_is_foreign)
    logger.addFilter(lambda record: record.levelno >= (chosen or logging.root.level))
    logger.setLevel(min(chosen or logging.DEBUG, logging.DEBUG))


def _intercept_logging() -> list[_Failure]:
    """Until the end of this call into a thread. Plugins bring their own libraries, so every logger is covered."""
    _listen_to_apprise()
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            logger.addFilter(_is_foreign)
    failures: list[_Failure] = []
    _failures.set(failures)
    return failures


async def target_warnings(definitions: Definitions) -> list[str]:
    """Said at apply and at start, since the alert about a failed notification can't be sent either."""
    if not definitions.targets:
        return []
    if find_spec("apprise") is None:
        return [f"this engine can send nothing to its targets: {_NEEDS_APPRISE}"]
    return [problem.message for problem in await to_thread.run_sync(unknown_schemes, definitions)]


def unknown_schemes(definitions: Definitions) -> list[Problem]:
    """Blocks while Apprise loads its plugins, and finds nothing if it is not installed."""
    if not definitions.targets or find_spec("apprise") is None:
        return []
    from apprise import NotificationManager

    # Some services are also known by their own web addresses.
    known = {"http", "https", *NotificationManager().schemas()}  # type: ignore[no-untyped-call]
    problems = []
    for name, url in definitions.targets.items():
        if (scheme := _SCHEME.match(url)) and scheme[1].lower() not in known:
            message = f"the target {name} can be sent nothing: Apprise has no service {scheme[0]}"
            problems.append(Problem(message + suggestion(scheme[1], known), ("targets", name), warning=True))
    return problems


def revealed_url(template: Resolved, vault: Vault) -> str:
    """A secret that supplies the scheme is the URL, or the start of it, and is taken as it is."""
    url = ""
    for piece in (template,) if isinstance(template, str) else template:
        text = vault.reveal((piece,))
        url += quote(text, safe="") if "://" in url and not isinstance(piece, str) else text
    return url


def _services(notification: NotificationRequested, stable_id: str, vault: Vault) -> list["NotifyBase"]:
    """One for each mail recipient, so that a retry for one sends the others nothing twice."""
    try:
        from apprise import Apprise, AppriseAsset
        from apprise.plugins.email import NotifyEmail
    except ImportError:
        raise LatchlogError(_NEEDS_APPRISE) from None
    _intercept_logging()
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


def _attempt(service: "NotifyBase", notification: NotificationRequested, stable_id: str) -> _Failure | None:
    from apprise import NotifyFormat

    failures = _intercept_logging()
    body = f"{notification.text}\n\nNotification {stable_id}".lstrip("\n")
    if service.notify(body=body, title=" ".join(notification.subject.split()), body_format=NotifyFormat.TEXT):
        return None
    return failures[0] if failures else _Failure("the service didn't accept it")


class AppriseNotifier:
    """What is under way at exit is not reported, so the engine asks for it again when it next starts."""

    def __init__(self, host: Host, vault: Vault, retry_delays_s: Sequence[float] = RETRY_DELAYS_S) -> None:
        self._host = host
        self._vault = vault
        self._retry_delays_s = retry_delays_s
        self._threads = CapacityLimiter(MAX_SENDS)
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(MAX_SENDS_PER_TARGET))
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
        errors: dict[str, None] = {}
        for attempt, delay_s in enumerate((*self._retry_delays_s, None), 1):
            services, unsent = unsent, []
            for service in services:
                async with self._turns[notification.target]:
                    failure = await to_thread.run_sync(
                        _attempt, service, notification, stable_id, abandon_on_cancel=True, limiter=self._threads
                    )
                if failure and failure.permanent:
                    errors[failure.cause] = None
                elif failure and delay_s is None:
                    errors[f"{failure.cause}; gave up after {attempt} attempts"] = None
                elif failure:
                    _log.warning(
                        "Notification %s to %r will be retried: %s", stable_id, notification.target, failure[0]
                    )
                    unsent.append(service)
            if not unsent or delay_s is None:
                break
            await asyncio.sleep(delay_s)
        return "; ".join(errors) or None
