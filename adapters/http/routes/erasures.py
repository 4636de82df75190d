"""Erasing private events."""

from msgspec import Struct

from latchlog.adapters.http.calls import Call, Route
from latchlog.engine.model.private import Erased


class Erasure(Struct, frozen=True, forbid_unknown_fields=True):
    event: str
    key: str | None = None
    comment: str | None = None


async def erase(call: Call) -> Erased:
    """Destroy the data and comments of a private event, under one `key` or all, and the output of jobs that took it."""
    asked = await call.decoded(Erasure)
    return await call.node.eraser.erase(asked.event, asked.key, call.caller.name, asked.comment)


ROUTES = [Route("POST", "/v1/erasures", erase, "administer", body=Erasure)]
