"""What a route is, and what it is given to work with."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeVar

import anyio
import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request

from latchlog.adapters.access.roles import Caller, Permission
from latchlog.adapters.access.tokens import Keyring
from latchlog.adapters.console.codes import SignInCodes
from latchlog.adapters.http.metrics import Metrics
from latchlog.adapters.protocol.arguments import Position as Position
from latchlog.adapters.python.node import Node
from latchlog.engine.model.errors import Refused, Unavailable
from latchlog.engine.model.quoting import quoted
from latchlog.engine.reads.scope import TokenScope

T = TypeVar("T")

JSON = "application/json"
MOST_LISTED = 10_000

Count = Annotated[int, Meta(ge=1, le=MOST_LISTED)]
Chunks = AsyncGenerator[bytes, None]
Handler = Callable[..., Awaitable[Any]]


class Params(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A route's path and query parameters."""


class Route(Struct, frozen=True):
    """A method and path of the API, with its handler and who may call it.

    The handler takes a `Call` and, if it has any, `params`. Its docstring and annotations make the OpenAPI.
    It returns a value to send as JSON, bytes or `Chunks` of the type `media`, or a Starlette `Response`.
    `needs` is None only for a route open to anyone. Tokens with a scope are denied unless the handler `narrows`."""

    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    handler: Handler
    needs: Permission | None
    narrows: bool = False
    body: Any = None
    media: str = JSON


class Unauthenticated(Refused):
    def __init__(self, message: str) -> None:
        super().__init__("denied", message)


class Service:
    """What all requests share."""

    def __init__(self, node: Node, keyring: Keyring) -> None:
        self.node = node
        self.keyring = keyring
        self.metrics = Metrics(node, node.deliveries.consumers)
        self.sign_in_codes = SignInCodes()
        self._waits: set[anyio.CancelScope] = set()
        # The requests that wait for jobs, by their token's digest and the name that they gave.
        self.named_waits: dict[tuple[str, str | None], anyio.CancelScope] = {}
        self.closing = False

    @contextmanager
    def until_closing(self) -> Iterator[None]:
        """Wraps a wait that has no end of its own, so that it doesn't hold up a shutdown."""
        if not self.closing:
            with anyio.CancelScope() as scope:
                self._waits.add(scope)
                try:
                    yield
                    return
                finally:
                    self._waits.discard(scope)
        raise Unavailable("the engine is stopping")

    def close(self) -> None:
        self.closing = True
        for scope in self._waits:
            scope.cancel()


class Call:
    """One request. `caller` is set once it is authenticated."""

    __slots__ = ("caller", "digest", "node", "refusal_logged", "request", "service")
    caller: Caller
    digest: str

    def __init__(self, service: Service, request: Request) -> None:
        self.service = service
        self.node = service.node
        self.request = request
        self.refusal_logged = False

    def header(self, name: bytes) -> str | None:
        for key, value in self.request.scope["headers"]:
            if key == name:
                return str(value, "latin-1")
        return None

    @property
    def scope(self) -> TokenScope:
        return TokenScope(self.caller.scope, self.caller.name)

    def check_token(self) -> None:
        """Called again after any wait, since the token may have been revoked meanwhile."""
        if (caller := self.service.keyring.holder(self.digest)) is None:
            raise Unauthenticated("the token is not known: it is mistyped, revoked, or for another engine")
        self.caller = caller

    async def body(self, most_bytes: int | None = None, *, as_sent: bool = False) -> bytes:
        most_bytes = most_bytes or self.node.runtime.limits.request_bytes
        chunks = []
        size = 0
        declared = int(self.header(b"content-length") or 0)
        while max(size, declared) <= most_bytes:
            message = await self.request.receive()
            if message["type"] != "http.request":
                raise Refused("invalid", "the connection closed before the body's end")
            chunks.append(message["body"])
            size += len(message["body"])
            if not message.get("more_body") and size <= most_bytes:
                if hasattr(self, "digest"):  # Signing in has no token yet.
                    self.check_token()
                return b"".join(chunks).removeprefix(b"" if as_sent else b"\xef\xbb\xbf")
        raise Refused("too_large", f"the request's body is over the limit of {most_bytes:,} bytes")

    async def decoded(self, kind: type[T], most_bytes: int | None = None) -> T:
        try:
            return msgspec.json.decode(await self.body(most_bytes), type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Refused("invalid", f"the body cannot be read: {quoted(str(error))}") from None
