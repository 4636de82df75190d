"""Taking a node out of a cluster, and with it the admin token of its home."""

from latchlog.adapters.access.tokens import ADMIN
from latchlog.adapters.stores.choosing import ADMINS
from latchlog.engine.model.entries import UNSTAMPED, AccessChanged
from latchlog.engine.model.errors import Refused, unknown
from latchlog.engine.model.views import NodeView
from latchlog.engine.ports import SharedValues
from latchlog.engine.runtime.host import Runtime


async def forget_node(runtime: Runtime, shared: SharedValues, actor: str, id: str) -> NodeView:
    nodes = {node.id: node for node in await runtime.read(lambda state: runtime.nodes)}
    if id not in nodes:
        raise unknown("node", id, nodes)
    if nodes[id].answers or runtime.election is None:
        raise Refused("not_allowed", f"node {id} was heard from a moment ago; stop it, and wait until it is silent")
    await runtime.report(AccessChanged(0, UNSTAMPED[1], actor, None, "revoked", f"{ADMIN.name}:{id}"))
    await shared.delete(ADMINS, id)
    await runtime.election.forget(id)
    return nodes[id]
