"""The engines that share the log."""

from latchlog.adapters.access import nodes
from latchlog.adapters.http.calls import Call, Params, Route
from latchlog.engine.model.views import NodeView


class NodeParams(Params, frozen=True):
    id: str


async def list_nodes(call: Call) -> list[NodeView]:
    """Every engine that has used the log, and which of them leads. On SQLite there is one."""
    return call.node.runtime.nodes


async def forget_node(call: Call, params: NodeParams) -> NodeView:
    """Take a node that is gone for good off the list, and stop accepting the admin token of its home."""
    return await nodes.forget_node(call.node.runtime, call.node.shared, call.caller.name, params.id)


ROUTES = [
    Route("GET", "/v1/nodes", list_nodes, "read"),
    Route("DELETE", "/v1/nodes/{id}", forget_node, "administer"),
]
