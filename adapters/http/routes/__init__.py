"""The table of routes. A module for a new subject adds its own here."""

from latchlog.adapters.http.calls import Route
from latchlog.adapters.http.routes import (
    audit,
    commands,
    definitions,
    forecast,
    jobs,
    log,
    nodes,
    service,
    status,
    tokens,
)

ROUTES: list[Route] = [
    *commands.ROUTES,
    *status.ROUTES,
    *jobs.ROUTES,
    *log.ROUTES,
    *definitions.ROUTES,
    *forecast.ROUTES,
    *audit.ROUTES,
    *tokens.ROUTES,
    *nodes.ROUTES,
    *service.ROUTES,
]
