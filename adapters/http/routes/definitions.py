"""Applying definitions."""

from anyio import to_thread

from latchlog.adapters.access.deploying import require_own_project
from latchlog.adapters.http.calls import Call, Params, Route
from latchlog.adapters.protocol.definitions import parse_definitions
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.loaded import Loaded
from latchlog.engine.model.projects import DEFAULT_PROJECT
from latchlog.engine.model.views import Changes


class ApplyParams(Params, frozen=True):
    project: str = DEFAULT_PROJECT
    dry_run: bool = False
    source: str | None = None
    overlay: str | None = None
    comment: str | None = None


async def apply_definitions(call: Call, params: ApplyParams) -> Changes:
    """Replace a project's definitions, or with `dry_run` show what that would change.

    The body is the stored form, as GET gives it. `source` and `overlay` name the paths that they came from."""
    deployer = None if call.caller.may("administer") else call.caller
    if deployer is not None:
        require_own_project(deployer, params.project)
    limits = call.node.runtime.limits
    definitions = await to_thread.run_sync(parse_definitions, await call.body(limits.definitions_bytes), limits)
    given = Loaded(definitions, source=params.source, overlay=params.overlay)
    return await call.node.apply(
        given,
        call.caller.name,
        project=params.project,
        dry_run=params.dry_run,
        comment=params.comment,
        deployer=deployer,
    )


ROUTES = [Route("PUT", "/v1/definitions", apply_definitions, "deploy", narrows=True, body=Definitions)]
