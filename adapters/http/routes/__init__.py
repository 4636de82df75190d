"""The table of routes. A module for a new subject adds its own here."""

from functools import cache
from typing import Any

from latchlog.adapters.http.calls import Call, Route
from latchlog.adapters.http.openapi import document
from latchlog.adapters.http.routes import (
    agents,
    audit,
    cloudevents,
    commands,
    console,
    definitions,
    erasures,
    log,
    nodes,
    output,
    proofs,
    reads,
    service,
    spreadsheets,
    streams,
    tokens,
    waits,
)


async def get_openapi(call: Call) -> dict[str, Any]:
    """This description."""
    return _description()


@cache
def _description() -> dict[str, Any]:
    return document(ROUTES)


ROUTES: list[Route] = [
    *commands.ROUTES,
    *cloudevents.ROUTES,
    *reads.ROUTES,
    *spreadsheets.ROUTES,
    *waits.ROUTES,
    *output.ROUTES,
    *log.ROUTES,
    *definitions.ROUTES,
    *audit.ROUTES,
    *proofs.ROUTES,
    *erasures.ROUTES,
    *tokens.ROUTES,
    *nodes.ROUTES,
    *agents.ROUTES,
    *streams.ROUTES,
    *service.ROUTES,
    *console.ROUTES,
    Route("GET", "/openapi.json", get_openapi, "identify", narrows=True),
]
