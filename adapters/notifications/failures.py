"""Why Apprise failed, learnt from what it logs.

Apprise and the libraries under it log URLs, which hold secrets. While it works for us their records are dropped, and
a failure is described only by status codes and system errors, never in their words.
"""

import logging
import os
import re
import smtplib
import sys
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

_PERMANENT_HTTP_STATUSES = frozenset({400, 401, 403, 404, 405, 410, 413})


class Failure(NamedTuple):
    cause: str
    permanent: bool = False


# Set in the threads that call Apprise.
_failures: ContextVar[list[Failure]] = ContextVar("failures")


def _smtp_failure(code: int) -> Failure:
    return Failure(f"the mail server answered {code}", code >= 500)


def _failure_behind(record: logging.LogRecord) -> Failure | None:
    """The failure that a record tells of. Apprise returns only True or False, but logs as it handles exceptions."""
    error = sys.exception()
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return _smtp_failure(min(code for code, _ in error.recipients.values()))
    if isinstance(error, smtplib.SMTPResponseException):
        return _smtp_failure(error.smtp_code)
    if isinstance(error, OSError):
        known = error.errno and type(error).__module__ == "builtins"
        return Failure(os.strerror(error.errno or 0) if known else f"the connection failed ({type(error).__name__})")
    if record.levelno >= logging.WARNING:
        if refused := re.search(r"was refused: (\d{3})\b", record.getMessage()):
            return _smtp_failure(int(refused[1]))
        if status := re.search(r"error=(\d{3})\b", record.getMessage()):
            return Failure(f"the server answered {status[1]}", int(status[1]) in _PERMANENT_HTTP_STATUSES)
    return None


def _is_foreign(record: logging.LogRecord) -> bool:
    failures = _failures.get(None)
    if failures is not None and record.name == "apprise" and (failure := _failure_behind(record)):
        failures.append(failure)
    return failures is None


@cache
def _listen_to_apprise() -> None:
    """Hears its debug records, which hold some causes. An embedding program still gets just the level it chose."""
    logger = logging.getLogger("apprise")
    chosen = logger.level
    logger.addFilter(_is_foreign)
    logger.addFilter(lambda record: record.levelno >= (chosen or logging.root.level))
    logger.setLevel(min(chosen or logging.DEBUG, logging.DEBUG))


def intercept_logging() -> list[Failure]:
    """Drops what is logged for the rest of this call into a thread. The list fills with the failures it told of."""
    _listen_to_apprise()
    # Plugins bring their own libraries, so every logger is covered.
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            logger.addFilter(_is_foreign)
    failures: list[Failure] = []
    _failures.set(failures)
    return failures
