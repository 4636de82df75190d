"""The webhook and NATS streams."""

from latchlog.adapters.http.calls import Call, Params, Position, Route
from latchlog.engine.model.views import StreamView


class RewindParams(Params, frozen=True):
    name: str
    after: Position


async def list_streams(call: Call) -> list[StreamView]:
    """Each stream of the definitions, with how far behind it is and why it is failing."""
    return await call.node.deliveries.views()


async def rewind_stream(call: Call, params: RewindParams) -> StreamView:
    """Make a stream go on after a position, earlier or later. For raises coming in, that is a JetStream sequence."""
    return await call.node.deliveries.rewind(params.name, params.after, call.caller.name)


ROUTES = [
    Route("GET", "/v1/streams", list_streams, "read"),
    Route("POST", "/v1/streams/{name}/rewind", rewind_stream, "command"),
]
