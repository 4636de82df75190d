"""How a stream fails, and the words for it.

A library's own words for a failure may quote a URL, which may hold a secret, so only ours are shown."""

import os
import socket
import ssl

from latchlog.engine.model.errors import LatchlogError


class Failure(LatchlogError):
    """A failure that is tried again, after `retry_after_s` if the other side asked for that."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Stop(LatchlogError):
    """Trying again would be wrong. Only an operator can say where to go on."""


class LostHistory(Stop):
    """The stream has come to a place that this log does not have."""


def describe(error: BaseException) -> str:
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
