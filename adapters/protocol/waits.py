"""Waiting for many jobs with one request."""

from typing import Annotated

from msgspec import Meta, Struct

from latchlog.adapters.protocol.arguments import Position
from latchlog.adapters.protocol.problems import ProblemDocument
from latchlog.engine.model.views import JobView

MOST_AWAITED = 10_000


class WaitRequest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The jobs to wait for, for `wait` seconds. It ends an earlier request from the same token and `name`."""

    jobs: Annotated[list[Position], Meta(max_length=MOST_AWAITED)]
    wait: Annotated[float, Meta(ge=0, le=300)] = 0
    name: Annotated[str, Meta(max_length=64)] | None = None


class WaitOutcome(Struct, frozen=True, omit_defaults=True):
    """A job that has finished, or why it cannot be waited for."""

    id: int
    job: JobView | None = None
    error: ProblemDocument | None = None
