"""The console's files, and signing in to it."""

from msgspec import Struct
from starlette.responses import Response

from latchlog.adapters.access.commands import possible_commands
from latchlog.adapters.access.roles import GRANTS, Permission
from latchlog.adapters.access.tokens import digest_of
from latchlog.adapters.console.codes import LIFETIME_S
from latchlog.adapters.console.files import HEADERS, static_file
from latchlog.adapters.http.calls import Call, Params, Route, Unauthenticated

MOST_SIGN_IN_BYTES = 1024


class FileParams(Params, frozen=True):
    name: str


class NestedFileParams(FileParams, frozen=True):
    folder: str


class SignInCode(Struct, frozen=True):
    code: str
    expires_in_s: int


class SignIn(Struct, frozen=True, forbid_unknown_fields=True):
    code: str


class SignedIn(Struct, frozen=True):
    token: str


async def get_console(call: Call) -> Response:
    """The console's page."""
    return _served("index.html")


async def get_console_file(call: Call, params: FileParams) -> Response:
    """A file of the console."""
    return _served(params.name)


async def get_nested_console_file(call: Call, params: NestedFileParams) -> Response:
    """A file in one of the console's folders."""
    return _served(f"{params.folder}/{params.name}")


async def create_sign_in_code(call: Call) -> SignInCode:
    """Create a code that stands for the token in use, once and briefly.

    `/#code=CODE` on this server opens the console signed in."""
    token = (call.header(b"authorization") or "").partition(" ")[2].strip()
    return SignInCode(call.service.sign_in_codes.issue(token), LIFETIME_S)


async def sign_in(call: Call) -> SignedIn:
    """Exchange a sign-in code for the token it stands for."""
    code = (await call.decoded(SignIn, MOST_SIGN_IN_BYTES)).code
    token = call.service.sign_in_codes.redeem(code)
    if token is None or call.service.keyring.holder(digest_of(token)) is None:
        raise Unauthenticated("the sign-in link has been used or has expired; run `latchlog console` for another")
    return SignedIn(token)


async def list_permissions(call: Call) -> list[Permission]:
    """What the role of the token in use allows."""
    return sorted(GRANTS[call.caller.role])


async def list_commands(call: Call) -> list[str]:
    """The types of command that the token in use may give, within its scope if it has one."""
    return possible_commands(call.caller)


def _served(name: str) -> Response:
    content, media = static_file(name)
    return Response(content, media_type=media, headers=HEADERS)


ROUTES = [
    Route("GET", "/", get_console, None, media="text/html"),
    Route("GET", "/console/{name}", get_console_file, None, media="*/*"),
    Route("GET", "/console/{folder}/{name}", get_nested_console_file, None, media="*/*"),
    Route("POST", "/v1/sign-in-codes", create_sign_in_code, "read", narrows=True),
    Route("POST", "/v1/sign-in", sign_in, None, body=SignIn),
    Route("GET", "/v1/me/permissions", list_permissions, "identify", narrows=True),
    Route("GET", "/v1/me/commands", list_commands, "identify", narrows=True),
]
