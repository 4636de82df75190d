"""Tokens. The log says which are in force. Their hashes stay out of it, in the values that every node shares."""

import re
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import cast

import anyio

from latchlog.adapters.access.roles import GRANTS, Caller, Role
from latchlog.adapters.stores.choosing import ADMINS
from latchlog.adapters.system.durable_files import write_atomically
from latchlog.engine.cluster.leadership import running
from latchlog.engine.model.entries import AccessChanged
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable, suggestion, unknown
from latchlog.engine.model.projects import DEFAULT_PROJECT, check_project_name
from latchlog.engine.ports import SharedValues
from latchlog.engine.rules.transaction import Transaction
from latchlog.engine.runtime.host import Runtime
from latchlog.projections.state import State

# It belongs to the home, not to the log, so that whoever can read the home is never locked out.
ADMIN = Caller("admin", "admin")
MOST_GLOBS = 100
# The space of the shared values that holds each token's hash, under its id in the state.
TOKENS = "tokens"

_SECRET = re.compile(r"[!-~]{32,}")
# No colon, so that no token reads as `job:…` or `schedule:…`; ASCII, so that none looks like another.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_RESERVED = frozenset({ADMIN.name, "engine", "file", "python"})


class Keyring:
    """Says who holds a token. A new one is known after a `refresh`; a revocation comes at once, through the log."""

    def __init__(self, runtime: Runtime, shared: SharedValues, admin_secret: str) -> None:
        self._runtime = runtime
        self._shared = shared
        self._admin_digest = digest_of(admin_secret)
        self._admins = {self._admin_digest}
        self._ids: dict[str, str] = {}
        self._lock = anyio.Lock()
        self._refreshed_s = 0.0

    def holder(self, digest: str) -> Caller | None:
        if digest in self._admins:
            return ADMIN
        entry = self._runtime.state.tokens.get(self._ids.get(digest, ""))
        return None if entry is None else _caller(entry)

    async def refresh(self) -> None:
        """Learns of every token made before the call, on any node. Callers that come together share one read."""
        asked_s = time.monotonic()
        async with self._lock:
            if self._refreshed_s <= asked_s:
                began_s = time.monotonic()
                self._ids = {digest.decode(): id for id, digest in (await self._shared.items(TOKENS)).items()}
                self._know_admins(await self._shared.items(ADMINS))
                if self._runtime.stands_by:
                    await self._runtime.read(lambda state: None)
                self._refreshed_s = began_s

    @asynccontextmanager
    async def kept_fresh(self) -> AsyncIterator[None]:
        """Shares admin tokens while it is entered, so that in a cluster each home's is good on every node."""

        async def follow_admins() -> None:
            async for admins in self._shared.watch(ADMINS):
                self._know_admins(admins)

        if self._runtime.election is not None:
            await self._shared.put(ADMINS, self._runtime.node, self._admin_digest.encode())
        await self.refresh()
        async with running(follow_admins):
            yield

    def _know_admins(self, admins: dict[str, bytes]) -> None:
        self._admins = {self._admin_digest, *(digest.decode() for digest in admins.values())}


def digest_of(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


def admin_secret(path: Path) -> str:
    """Reads the home's own token, making it first if there is none."""
    try:
        if not path.exists():
            write_atomically(path, f"{_new_secret()}\n".encode(), replace=False)
        path.chmod(0o600)
        secret = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise LatchlogError(f"{path} cannot be used: {error.strerror}") from None
    if not _SECRET.fullmatch(secret):
        raise LatchlogError(f"{path} does not hold a token of 32 or more ASCII characters; delete it to get a new one")
    return secret


def listed(state: State) -> list[Caller]:
    return [_caller(entry) for entry in state.tokens.values()]


async def create(
    runtime: Runtime,
    shared: SharedValues,
    actor: str,
    name: str,
    role: str,
    scope: Sequence[str],
    *,
    project: str | None = None,
    agents: Sequence[str] = (),
    uses: Sequence[str] = (),
) -> str:
    role = role.lower()
    globs, agents, uses = ((each,) if isinstance(each, str) else tuple(each) for each in (scope, agents, uses))
    secret = _new_secret()
    _check(name, role, globs, runtime.limits.name_characters)
    _check_globs("agent", agents, runtime.limits.name_characters)
    _check_globs("use", uses, runtime.limits.name_characters)
    _check_grant(role, globs, project, has_deployer_globs=bool(agents or uses))

    def work(transaction: Transaction) -> str:
        if any(entry.token.lower() == name.lower() for entry in transaction.state.tokens.values()):
            raise Refused("conflict", f"there is already a token named {name!r}; revoke it first")
        transaction.record(
            AccessChanged(
                0, transaction.now, actor, None, "created", name, role, globs, project=project, agents=agents, uses=uses
            )
        )
        return _id_of(transaction.state, name)

    id = await runtime.transact(work)
    try:
        await shared.put(TOKENS, id, digest_of(secret).encode())
    except Unavailable as error:
        raise Unavailable(f"{error}; revoke {name!r} and create it again") from None
    return secret


async def revoke(runtime: Runtime, shared: SharedValues, actor: str, name: str) -> None:
    if name == ADMIN.name:
        raise Refused("not_allowed", "to replace the admin token, delete admin.token from the home and restart")

    def work(transaction: Transaction) -> str:
        id = _id_of(transaction.state, name)
        transaction.record(AccessChanged(0, transaction.now, actor, None, "revoked", name))
        return id

    id = await runtime.transact(work)
    with suppress(Unavailable):  # The hash is of no use to anyone now.
        await shared.delete(TOKENS, id)


def _id_of(state: State, name: str) -> str:
    ids = {entry.token: id for id, entry in state.tokens.items()}
    if name not in ids:
        raise unknown("token", name, ids)
    return ids[name]


def _check(name: str, role: str, globs: tuple[str, ...], most_characters: int) -> None:
    if not _NAME.fullmatch(name):
        raise Refused("invalid", "a token's name has 1 to 64 ASCII letters, digits and, after the first, `_.@-`")
    if name.lower() in _RESERVED:
        raise Refused("invalid", f"the name {name!r} is reserved; choose another")
    if role not in GRANTS:
        raise Refused("invalid", f"there is no role {role[:64]!r}{suggestion(role, GRANTS)}")
    if role == "admin" and globs:
        raise Refused("invalid", "an admin can make any token, so a scope would not hold; use the operator role")
    _check_globs("scope", globs, most_characters)


def _check_grant(role: str, scope: tuple[str, ...], project: str | None, *, has_deployer_globs: bool) -> None:
    if role != "deployer":
        if project is not None or has_deployer_globs:
            raise Refused("invalid", "only a deployer has a project, agents and uses; a scope limits the other roles")
        return
    if project is None or not scope:
        raise Refused("invalid", "a deployer needs the project that it applies, and a scope for the names in it")
    check_project_name(project)
    if project == DEFAULT_PROJECT:
        raise Refused("invalid", f"the project {project!r} holds the settings of all, so only an admin applies it")


def _check_globs(noun: str, globs: tuple[str, ...], most_characters: int) -> None:
    if len(globs) > MOST_GLOBS:
        raise Refused("too_large", f"a token holds at most {MOST_GLOBS} {noun} globs")
    for glob in globs:
        if not 0 < len(glob) <= most_characters or "," in glob or not glob.isprintable():
            raise Refused("invalid", f"no name can match the {noun} {glob[:256]!r}; give each glob separately")


def _new_secret() -> str:
    return f"llt_{secrets.token_urlsafe(32)}"


def _caller(entry: AccessChanged) -> Caller:
    return Caller(entry.token, cast(Role, entry.role), entry.scope, entry.project, entry.agents, entry.uses)
