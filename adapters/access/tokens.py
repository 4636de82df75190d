"""Tokens. The log holds the hash of each, so they are as durable as it is and every node knows them."""

import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import cast

from latchlog.adapters.access.roles import GRANTS, Caller, Role
from latchlog.adapters.vault import write_whole
from latchlog.engine.model.entries import AccessChanged
from latchlog.engine.model.errors import LatchlogError, Refused, suggestion, unknown
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.decision import Decision
from latchlog.engine.runtime import Runtime
from latchlog.projections.state import State

# It belongs to the home, not to the log, so that whoever can read the home is never locked out.
ADMIN = Caller("admin", "admin")
MOST_GLOBS = 100

_SECRET = re.compile(r"[!-~]{32,}")
# No colon, so that no token reads as `job:…` or `schedule:…`; ASCII, so that none looks like another.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_RESERVED = frozenset({ADMIN.name, "engine", "file", "python"})


class Keyring:
    def __init__(self, runtime: Runtime, admin_secret: str) -> None:
        self._runtime, self._admin_digest = runtime, digest_of(admin_secret)

    def holder(self, digest: str) -> Caller | None:
        if digest == self._admin_digest:
            return ADMIN
        entry = self._runtime.state.tokens.get(digest)
        return None if entry is None else _caller(entry)


def digest_of(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


def admin_secret(path: Path) -> str:
    """Reads the home's own token, making it first if there is none."""
    try:
        if not path.exists():
            write_whole(path, f"{_new_secret()}\n".encode(), replace=False)
        path.chmod(0o600)
        secret = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise LatchlogError(f"{path} cannot be used: {error.strerror}") from None
    if not _SECRET.fullmatch(secret):
        raise LatchlogError(f"{path} does not hold a token of 32 or more ASCII characters; delete it to get a new one")
    return secret


def listed(state: State) -> list[Caller]:
    return [_caller(entry) for entry in state.tokens.values()]


async def create(runtime: Runtime, actor: str, name: str, role: str, scope: Sequence[str]) -> str:
    role, globs, secret = role.lower(), (scope,) if isinstance(scope, str) else tuple(scope), _new_secret()
    _check(name, role, globs, runtime.limits.name_characters)

    def work(d: Decision, now: datetime) -> None:
        if any(entry.token.lower() == name.lower() for entry in d.state.tokens.values()):
            raise Refused("conflict", f"there is already a token named {name!r}; revoke it first")
        decide_report(d, AccessChanged(0, now, actor, None, "created", name, role, globs, digest_of(secret)), now)

    await runtime.call(work)
    return secret


async def revoke(runtime: Runtime, actor: str, name: str) -> None:
    if name == ADMIN.name:
        raise Refused("not_allowed", "to replace the admin token, delete admin.token from the home and restart")

    def work(d: Decision, now: datetime) -> None:
        if name not in (names := [entry.token for entry in d.state.tokens.values()]):
            raise unknown("token", name, names)
        decide_report(d, AccessChanged(0, now, actor, None, "revoked", name), now)

    await runtime.call(work)


def _check(name: str, role: str, globs: tuple[str, ...], most_characters: int) -> None:
    if not _NAME.fullmatch(name):
        raise Refused("invalid", "a token's name has 1 to 64 ASCII letters, digits and, after the first, `_.@-`")
    if name.lower() in _RESERVED:
        raise Refused("invalid", f"the name {name!r} is reserved; choose another")
    if role not in GRANTS:
        raise Refused("invalid", f"there is no role {role[:64]!r}{suggestion(role, GRANTS)}")
    if role == "admin" and globs:
        raise Refused("invalid", "an admin can make any token, so a scope would not hold; use the operator role")
    if len(globs) > MOST_GLOBS:
        raise Refused("too_large", f"a scope holds at most {MOST_GLOBS} globs")
    for glob in globs:
        if not 0 < len(glob) <= most_characters or "," in glob or not glob.isprintable():
            raise Refused("invalid", f"no name can match the scope {glob[:256]!r}; give each glob separately")


def _new_secret() -> str:
    return f"llt_{secrets.token_urlsafe(32)}"


def _caller(entry: AccessChanged) -> Caller:
    return Caller(entry.token, cast(Role, entry.role), entry.scope)
