"""The table of routes. A module for a new subject adds its own here."""

from latchlog.adapters.http.calls import Route
from latchlog.adapters.http.routes import (
    audit,
    commands,
    console,
    definitions,
    forecast,
    jobs,
    log,
    nodes,
    service,
    status,
    summaries,
    tokens,
)

ROUTES: list[Route] = [
    *commands.ROUTES,
    *status.ROUTES,
    *summaries.ROUTES,
    *jobs.ROUTES,
    *log.ROUTES,
    *definitions.ROUTES,
    *forecast.ROUTES,
    *audit.ROUTES,
    *tokens.ROUTES,
    *nodes.ROUTES,
    *service.ROUTES,
    *console.ROUTES,
]
