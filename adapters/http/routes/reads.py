"""A route for each row of the table of reads."""

from collections.abc import Sequence
from inspect import Parameter
from typing import Any, get_origin

from msgspec import NODEFAULT, Raw, defstruct, json
from msgspec.structs import asdict, replace

from latchlog.adapters.http.calls import Call, Count, Params, Route
from latchlog.adapters.protocol.arguments import moment_of
from latchlog.adapters.protocol.reads import READS, SINGULAR, Read
from latchlog.engine.model.views import StatusView
from latchlog.engine.reads.turns import in_turns

DEFAULT_PAGE_ITEMS = 1_000


def _route(read: Read) -> Route:
    async def handler(call: Call, params: Params) -> Any:
        arguments = arguments_in(params)
        if not (read.slow or arguments.get("wait")):
            answer = await call.node.reads.answer(read.name, call.scope, **arguments)
            return await _with_jobs_encoded(answer) if isinstance(answer, StatusView) else answer
        with call.service.until_closing():
            answer = await call.node.reads.answer(read.name, call.scope, **arguments)
        call.check_token()
        return answer

    returned = read.signature.return_annotation
    handler.__name__ = f"list_{read.name}" if get_origin(returned) is list else f"get_{read.name}"
    handler.__doc__ = f"{read.description}\n\nWith `at`, a position or a time, the answer is as it was then."
    handler.__annotations__ |= {"params": params_of(read), "return": returned}
    return Route("GET", read.path, handler, "read", narrows=read.narrows)


async def _with_jobs_encoded(status: StatusView) -> StatusView:
    """The status is the one answer with no limit on its jobs, which may be too many to encode in one turn."""
    # Without its brackets, each list stands in for its items.
    encoded = [Raw(json.encode(some)[1:-1]) async for some in in_turns(status.jobs)]
    return replace(status, jobs=encoded)


def params_of(read: Read, *, without: Sequence[str] = ()) -> type:
    """The struct of a request's parameters."""
    fields = [_field(read, parameter) for parameter in read.parameters if parameter.name not in without]
    return defstruct("ReadParams", fields, bases=(Params,), kw_only=True, frozen=True, rename=SINGULAR)


def arguments_in(params: Params) -> dict[str, Any]:
    arguments = asdict(params)
    arguments["at"] = moment_of("at", arguments["at"])
    return arguments


def _field(read: Read, parameter: Parameter) -> tuple[str, Any, Any]:
    """The name, type and default that a Python parameter has in a request."""
    if parameter.name == "at":
        return "at", str | None, None
    if parameter.name == "limit" and read.paged:
        return "limit", Count, DEFAULT_PAGE_ITEMS
    kind = tuple[str, ...] if parameter.annotation == Sequence[str] else parameter.annotation
    return parameter.name, kind, NODEFAULT if parameter.default is Parameter.empty else parameter.default


ROUTES = [_route(read) for read in READS.values()]
