"""What remote agents ask and report. A token acts as the agent it is named for or, with a scope, as those in it."""

from typing import Annotated

from anyio.lowlevel import checkpoint
from msgspec import Meta

from latchlog.adapters.agent.protocol import REQUEST_BYTES, Hello, Orders, Pieces, Reports, Sizes, Welcome
from latchlog.adapters.agent.server import reports as receiving
from latchlog.adapters.agent.server.dispatcher import Dispatcher, Session
from latchlog.adapters.http.calls import Call, Params, Route
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.errors import Refused


class AgentParams(Params, frozen=True):
    name: Annotated[str, Meta(pattern=r"\A[^,\x00-\x1f\x7f]{1,256}\Z")]


class SessionParams(AgentParams, frozen=True):
    session: str = ""


class FilesParams(SessionParams, frozen=True):
    event: str = ""


async def open_agent_session(call: Call, params: AgentParams) -> Welcome:
    """Connect as an agent, and learn of all its open tasks and its file rules."""
    dispatcher = _dispatcher(call, params)
    return await dispatcher.connect(params.name, await call.decoded(Hello, REQUEST_BYTES), call.caller.name)


async def take_agent_orders(call: Call, params: SessionParams) -> Orders:
    """Wait for launches, kills and changed file rules. Each is given once in a session, which a lost answer ends."""
    dispatcher = _dispatcher(call, params)
    session = _session(call, params)

    async def close_on_disconnect() -> None:
        while (await call.request.receive())["type"] == "http.request":
            await checkpoint()
        dispatcher.close_session(session)

    async with running(close_on_disconnect):
        with call.service.until_closing():
            orders = await dispatcher.orders(session)
    call.check_token()
    return orders


async def send_agent_output(call: Call, params: SessionParams) -> Sizes:
    """Add to the output of the agent's open tasks. The answer has the size of each, or null if no more is wanted."""
    _session(call, params)
    pieces = await call.decoded(Pieces, REQUEST_BYTES)
    return await receiving.take_output(call.node.runtime, call.node.spool, params.name, pieces)


async def send_agent_reports(call: Call, params: SessionParams) -> dict[str, int]:
    """Report on the agent's own tasks, files and folders. A repeat counts once, and anything else is left out."""
    _session(call, params)
    reports = await call.decoded(Reports, REQUEST_BYTES)
    runtime = call.node.runtime
    await receiving.take_reports(runtime, call.node.spool, _session(call, params), call.caller.name, reports)
    return {"position": runtime.head.position}


async def list_agent_files(call: Call, params: FilesParams) -> dict[str, str]:
    """The signatures of the agent's files that have raised an event."""
    _session(call, params)
    return await call.node.read(lambda state: receiving.signatures(state, params.name, params.event))


def _dispatcher(call: Call, params: AgentParams) -> Dispatcher:
    caller = call.caller
    call.scope.require_name(params.name)
    if not caller.scope and caller.role != "admin" and caller.name != params.name:
        hint = f"create one with `latchlog token create {params.name} --role agent`"
        raise Refused("denied", f"the token {caller.name} cannot act as the agent {params.name}; {hint}")
    return call.node.dispatcher


def _session(call: Call, params: SessionParams) -> Session:
    return _dispatcher(call, params).session(params.name, params.session)


ROUTES = [
    Route("POST", "/v1/agents/{name}/session", open_agent_session, "agent", narrows=True, body=Hello),
    Route("POST", "/v1/agents/{name}/orders", take_agent_orders, "agent", narrows=True),
    Route("POST", "/v1/agents/{name}/output", send_agent_output, "agent", narrows=True, body=Pieces),
    Route("POST", "/v1/agents/{name}/reports", send_agent_reports, "agent", narrows=True, body=Reports),
    Route("GET", "/v1/agents/{name}/files", list_agent_files, "agent", narrows=True),
]
