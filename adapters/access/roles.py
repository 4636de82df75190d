"""What each role may do. Whatever is not granted here is denied."""

from typing import Literal, get_args

from msgspec import Struct

Role = Literal["admin", "operator", "auditor", "producer", "agent"]
Permission = Literal["identify", "read", "audit", "raise", "command", "agent", "administer"]

GRANTS: dict[str, frozenset[Permission]] = {
    "admin": frozenset(get_args(Permission)),
    "operator": frozenset({"identify", "read", "raise", "command"}),
    "auditor": frozenset({"identify", "read", "audit"}),
    "producer": frozenset({"identify", "raise"}),
    "agent": frozenset({"identify", "agent"}),
}


class Caller(Struct, frozen=True):
    """A token without its secret. `name` is the actor of what it does. An empty `scope` covers every name."""

    name: str
    role: Role
    scope: tuple[str, ...] = ()

    def may(self, permission: Permission) -> bool:
        return permission in GRANTS[self.role]
