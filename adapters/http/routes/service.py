"""Health, metrics and schemas."""

from typing import Any, Literal

import msgspec
from msgspec import Struct
from prometheus_client import generate_latest

from latchlog.adapters.http.calls import Call, Params, Route
from latchlog.engine.model.commands import Command
from latchlog.engine.model.entries import Entry
from latchlog.engine.model.errors import Unavailable

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


class Health(Struct, frozen=True):
    status: Literal["ok", "standby"]


class HealthParams(Params, frozen=True):
    leader: bool = False


async def get_health(call: Call, params: HealthParams) -> Health:
    """200 while commands are accepted, and 503 while the store is failing.

    A standby that is following the log answers 200 too, unless `leader` is asked for."""
    if call.node.runtime.stands_by and not params.leader:
        return Health("standby")
    if not call.node.runtime.is_writable:  # The cause names paths, and this route needs no token.
        raise Unavailable("the engine is not accepting commands; see its log")
    return Health("ok")


async def get_metrics(call: Call) -> bytes:
    """Metrics in Prometheus's text format."""
    await call.service.metrics.attempts.catch_up()
    return generate_latest(call.service.metrics.registry)


async def get_entry_schema(call: Call) -> dict[str, Any]:
    """The JSON Schema of an entry."""
    return _DIALECT | msgspec.json.schema(Entry)


async def get_command_schema(call: Call) -> dict[str, Any]:
    """The JSON Schema of a command."""
    return _DIALECT | msgspec.json.schema(Command)


ROUTES = [
    Route("GET", "/healthz", get_health, None),
    Route("GET", "/metrics", get_metrics, "read", media="text/plain; version=0.0.4; charset=utf-8"),
    Route("GET", "/v1/schemas/entries", get_entry_schema, "identify", narrows=True),
    Route("GET", "/v1/schemas/commands", get_command_schema, "identify", narrows=True),
]
