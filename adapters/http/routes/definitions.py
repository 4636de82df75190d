"""Applying definitions."""

from anyio import to_thread

from latchlog.adapters.http.calls import Call, Params, Route
from latchlog.adapters.protocol.definitions import parse_definitions
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.views import Changes


class ApplyParams(Params, frozen=True):
    dry_run: bool = False
    source: str | None = None
    comment: str | None = None


async def apply_definitions(call: Call, params: ApplyParams) -> Changes:
    """Replace all the definitions, or with `dry_run` show what that would change.

    The body is the stored form, as GET gives it. `source` names the path they came from."""
    limits = call.node.runtime.limits
    definitions = await to_thread.run_sync(parse_definitions, await call.body(limits.definitions_bytes), limits)
    return await call.node.apply_checked(
        definitions, params.source, call.caller.name, dry_run=params.dry_run, comment=params.comment
    )


ROUTES = [Route("PUT", "/v1/definitions", apply_definitions, "administer", body=Definitions)]
