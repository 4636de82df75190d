"""Errors as they travel over HTTP: RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Literal, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from latchlog.engine.model.errors import (
    InvalidDefinitions,
    LatchlogError,
    NotLeader,
    Problem,
    Reason,
    Refused,
    Unavailable,
)

T = TypeVar("T")

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[Reason, int] = {
    "invalid": 400,
    "denied": 403,
    "not_found": 404,
    "conflict": 409,
    "not_allowed": 409,
    "too_large": 413,
}


class ProblemDocument(Struct, frozen=True, omit_defaults=True):
    """An error. `detail` is for people and `reason` for programs. `problems` lists the faults in definitions.

    A standby gives the reason `not_leader` and, if it knows it, the URL of the `leader`."""

    type: str
    title: str
    status: int
    detail: str
    reason: Reason | Literal["unavailable", "not_leader", "failed"]
    problems: list[Problem] = []
    leader: str | None = None

    def as_error(self) -> LatchlogError:
        if self.problems:
            return InvalidDefinitions(self.problems)
        if self.reason == "not_leader":
            return NotLeader(self.detail, self.leader)
        if self.reason == "unavailable":
            return Unavailable(self.detail)
        return LatchlogError(self.detail) if self.reason == "failed" else Refused(self.reason, self.detail)


def document_of(error: LatchlogError, status: int | None = None) -> ProblemDocument:
    if isinstance(error, NotLeader):
        return ProblemDocument("about:blank", HTTPStatus(503).phrase, 503, str(error), "not_leader", [], error.leader)
    reason: Reason | Literal["unavailable", "failed"]
    if isinstance(error, Refused):
        reason, usual = error.reason, STATUSES[error.reason]
    else:
        reason, usual = ("unavailable", 503) if isinstance(error, Unavailable) else ("failed", 500)
    status = status or usual
    problems = error.problems if isinstance(error, InvalidDefinitions) else []
    return ProblemDocument("about:blank", HTTPStatus(status).phrase, status, str(error), reason, problems)


def answer_in(url: str, body: bytes, kind: type[T]) -> T:
    """Decodes the body of a successful answer."""
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.DecodeError as error:
        raise LatchlogError(f"the answer of {url} is not Latchlog's: {error}") from None


def error_in(url: str, status: int, body: bytes) -> LatchlogError:
    """The error that any other answer stands for, even if a proxy gave it."""
    try:
        return msgspec.json.decode(body, type=ProblemDocument).as_error()
    except (msgspec.DecodeError, UnicodeDecodeError):
        message = f"something other than Latchlog answered {status} at {urlsplit(url).netloc}"
        if status == 413:
            return Refused("too_large", f"{message}: the request is over its limit")
        return Unavailable(message) if status in (502, 503, 504) else LatchlogError(message)
