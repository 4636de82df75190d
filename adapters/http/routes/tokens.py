"""Tokens."""

from msgspec import Struct

from latchlog.adapters.access import tokens
from latchlog.adapters.access.roles import Caller
from latchlog.adapters.http.calls import Call, Params, Route
from latchlog.adapters.protocol.arguments import moment_of


class TokenRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """`role` is admin, operator, auditor, producer, agent or deployer. `scope` holds globs.

    A deployer also has a `project`, and globs for its `agents` and for the names outside its scope that it `uses`."""

    name: str
    role: str
    scope: tuple[str, ...] = ()
    project: str | None = None
    agents: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()


class CreatedToken(Struct, frozen=True):
    name: str
    token: str


class RevokedToken(Struct, frozen=True):
    name: str


class TokenParams(Params, frozen=True):
    name: str


class ListParams(Params, frozen=True):
    at: str | None = None


async def get_me(call: Call) -> Caller:
    """The name, role and scope of the token in use."""
    return call.caller


async def list_tokens(call: Call, params: ListParams) -> list[Caller]:
    """The tokens that were created and not revoked, without their secrets: now, or `at` a position or a time."""
    return await call.node.tokens(moment_of("at", params.at))


async def create_token(call: Call) -> CreatedToken:
    """Create a token. Its secret is in this answer and nowhere else."""
    asked = await call.decoded(TokenRequest)
    secret = await tokens.create(
        call.node.runtime,
        call.node.shared,
        call.caller.name,
        asked.name,
        asked.role,
        asked.scope,
        project=asked.project,
        agents=asked.agents,
        uses=asked.uses,
    )
    return CreatedToken(asked.name, secret)


async def revoke_token(call: Call, params: TokenParams) -> RevokedToken:
    """Revoke a token, and end its open streams."""
    await tokens.revoke(call.node.runtime, call.node.shared, call.caller.name, params.name)
    return RevokedToken(params.name)


ROUTES = [
    Route("GET", "/v1/me", get_me, "identify", narrows=True),
    Route("GET", "/v1/tokens", list_tokens, "administer"),
    Route("POST", "/v1/tokens", create_token, "administer", body=TokenRequest),
    Route("DELETE", "/v1/tokens/{name}", revoke_token, "administer"),
]
