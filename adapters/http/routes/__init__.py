"""The table of routes. A module for a new subject adds its own here."""

from latchlog.adapters.http.calls import Route
from latchlog.adapters.http.routes import (
    agents,
    audit,
    cloudevents,
    commands,
    console,
    definitions,
    forecast,
    jobs,
    log,
    nodes,
    service,
    status,
    streams,
    summaries,
    tokens,
)

ROUTES: list[Route] = [
    *commands.ROUTES,
    *cloudevents.ROUTES,
    *status.ROUTES,
    *summaries.ROUTES,
    *jobs.ROUTES,
    *log.ROUTES,
    *definitions.ROUTES,
    *forecast.ROUTES,
    *audit.ROUTES,
    *tokens.ROUTES,
    *nodes.ROUTES,
    *agents.ROUTES,
    *streams.ROUTES,
    *service.ROUTES,
    *console.ROUTES,
]
