"""Denies a route in words. Most callers are people at a command line or a console, who never see its path."""

from latchlog.adapters.access.roles import Caller
from latchlog.adapters.http.calls import Route
from latchlog.engine.model.errors import Refused

_AUDITING = "auditing the log (checkpoint, export, verify, replay)"
# What the routes that begin like this are for. The longest match counts.
_ACTIONS = {
    "POST /v1/commands": "raising events or giving other commands",
    "POST /v1/cloudevents": "raising events",
    "PUT /v1/definitions": "applying definitions, or checking them beside those in force",
    "GET /v1/definitions": "reading the definitions",
    "GET /v1/history": "reading a definition's history",
    "GET /v1/projects": "listing the projects",
    "GET /v1/labels": "reading the owners and tags",
    "GET /v1/status": "reading the status",
    "GET /v1/summary": "reading the status",
    "GET /v1/forecast": "making a forecast",
    "GET /v1/backfill-preview": "previewing a backfill",
    "GET /v1/resources": "reading resources",
    "GET /v1/calendars": "reading calendars",
    "GET /v1/jobs": "reading jobs",
    "GET /v1/latest-jobs": "reading jobs",
    "GET /v1/jobs/{id}/output": "reading a job's output",
    "GET /v1/jobs/{job}/restart-preview": "previewing a restart",
    "POST /v1/waits": "waiting for jobs",
    "GET /v1/runs": "reading workflow runs",
    "GET /v1/approvals": "listing approvals",
    "GET /v1/events": "reading events",
    "GET /v1/event-queue": "reading events",
    "GET /v1/why": "asking why",
    "GET /v1/counts": "counting jobs, runs or entries",
    "GET /v1/reports": "reading reports",
    "GET /v1/log": "reading the log",
    # A client does each audit through these two.
    "GET /v1/checkpoint": _AUDITING,
    "GET /v1/export": _AUDITING,
    "GET /v1/checkpoint/": "proving entries",
    "GET /v1/proofs": "proving entries",
    "POST /v1/proofs": "proving entries",
    "POST /v1/copies": "exporting or backing up the log",
    "GET /v1/verify": "verifying the log",
    "POST /v1/replay": "replaying the log",
    "GET /v1/backup": "backing up the log",
    "POST /v1/archive": "archiving the log",
    "POST /v1/erasures": "erasing private data",
    "GET /v1/tokens": "listing tokens",
    "POST /v1/tokens": "creating tokens",
    "DELETE /v1/tokens": "revoking tokens",
    "GET /v1/nodes": "listing the nodes",
    "DELETE /v1/nodes": "forgetting a node",
    "GET /v1/agents": "working as an agent",
    "POST /v1/agents": "working as an agent",
    "GET /v1/streams": "listing the streams",
    "POST /v1/streams": "rewinding a stream",
    "GET /metrics": "reading the metrics",
    "POST /v1/sign-in-codes": "opening the console",
}


def action_of(route: Route) -> str:
    line = f"{route.method} {route.path}"
    return _ACTIONS[max(filter(line.startswith, _ACTIONS), key=len)]


def denial_by_role(caller: Caller, route: Route) -> Refused:
    assert route.needs is not None
    if route.path == "/v1/commands":  # The body is not read, so which command it holds is not known.
        return Refused("denied", f"{caller.denial(action_of(route), 'command')}, though a producer may raise")
    return caller.denial(action_of(route), route.needs)


def denial_by_scope(caller: Caller, route: Route) -> Refused:
    scope = f"the token {caller.name} has the scope {', '.join(caller.scope)}"
    return Refused("denied", f"{scope}, which does not allow {action_of(route)}; that takes a token with no scope")
