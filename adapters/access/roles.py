"""What each role may do. Whatever is not granted here is denied."""

from typing import Literal, get_args

from msgspec import Struct

from latchlog.engine.model.errors import Refused

Role = Literal["admin", "operator", "auditor", "producer", "agent", "deployer"]
Permission = Literal["identify", "read", "audit", "raise", "command", "agent", "deploy", "administer"]

GRANTS: dict[str, frozenset[Permission]] = {
    "admin": frozenset(get_args(Permission)),
    "operator": frozenset({"identify", "read", "raise", "command"}),
    "auditor": frozenset({"identify", "read", "audit"}),
    "producer": frozenset({"identify", "raise"}),
    "agent": frozenset({"identify", "agent"}),
    "deployer": frozenset({"identify", "deploy"}),
}


class Caller(Struct, frozen=True):
    """A token without its secret. `name` is the actor of what it does. An empty `scope` covers every name.

    A deployer applies one `project`, whose work must be on the `agents` that match. Its definitions may refer to
    the names that match `uses`, besides those in its scope."""

    name: str
    role: Role
    scope: tuple[str, ...] = ()
    project: str | None = None
    agents: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()

    @property
    def known_globs(self) -> tuple[str, ...]:
        """What matches the names that it may be told of."""
        return (*self.scope, *self.uses)

    def may(self, permission: Permission) -> bool:
        return permission in GRANTS[self.role]

    def denial(self, action: str, needs: Permission) -> Refused:
        """The refusal of an action, such as "reading jobs", for which its role lacks the permission."""
        *others, last = (role for role, granted in GRANTS.items() if needs in granted)
        roles = f"{', '.join(others)} or {last}" if others else last
        lack = f"the token {self.name} has the role {self.role}, which does not allow {action}"
        return Refused("denied", f"{lack}; that takes the role {roles}")
