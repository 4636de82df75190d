"""The ASGI application, which turns the table of routes into answers.

Every request takes the same steps, in this order:

1. Its path and method pick a route.
2. Its token is checked, and then whether the token's role and scope allow the route.
3. Only then are its parameters and body read, so that a stranger cannot make the engine do work.
4. What the handler returns is sent whole or as a stream. What it raises is sent as a problem document.

A stream may outlast its token and the engine, so both are checked again at each chunk. An error after the status
has gone can only be told by leaving the answer unfinished.
"""

import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

import anyio
import msgspec
from starlette import routing
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from latchlog.adapters.access.tokens import digest_of
from latchlog.adapters.http.calls import Call, Chunks, Route, Service, Unauthenticated
from latchlog.adapters.http.denials import denial_by_role, denial_by_scope
from latchlog.adapters.http.errors import problem_for
from latchlog.adapters.http.parameters import ParamsReader
from latchlog.adapters.http.routes import ROUTES
from latchlog.adapters.protocol import problems
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable

logger = logging.getLogger("latchlog")

Endpoint = Callable[[Request], Awaitable[ASGIApp]]

_encode = msgspec.json.Encoder().encode
_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
_ENCODED_HEADERS = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]


def application(service: Service) -> ASGIApp:
    resources: dict[str, _Resource] = {}
    for route in ROUTES:
        resources.setdefault(route.path, _Resource()).endpoints[route.method] = _endpoint(service, route)
    # The router tries its patterns in turn, which is slow beside a raise, so fixed paths are looked up instead.
    fixed = {path.encode(): resource for path, resource in resources.items() if "{" not in path}
    router = routing.Router(
        [routing.Route(_with_slashes_in_names(path), resource) for path, resource in resources.items()],
        redirect_slashes=False,
        default=_Resource(),
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if resource := fixed.get(scope["raw_path"]):
            return await resource(scope, receive, send)
        # Routing on the undecoded path lets a name hold a slash. Doubled and trailing slashes count for nothing.
        segments = scope["raw_path"].decode("latin-1").split("/")
        scope["path"] = "/" + "/".join(filter(None, segments))
        await router(scope, receive, send)

    return app


def _with_slashes_in_names(path: str) -> str:
    """A proxy such as nginx may decode the `%2F` in a name before it passes the path on."""
    if not path.startswith("/v1/"):
        return path
    return path.replace("{name}", "{name:path}").replace("{subject}", "{subject:path}")


class _Resource:
    """The endpoints at one path, by method. One that has none answers for the paths that don't exist."""

    def __init__(self) -> None:
        self.endpoints: dict[str, Endpoint] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method = scope["method"]
        if method == "HEAD" and scope["path"] == "/healthz":  # As many monitors ask.
            method = "GET"
        endpoint = self.endpoints.get(method, self._unrouted)
        response = await endpoint(Request(scope, receive))
        try:
            await response(scope, receive, send)
        except LatchlogError as error:
            logger.info("A stream from %s was cut off: %s", scope["path"], error)

    async def _unrouted(self, request: Request) -> ASGIApp:
        refusal = Refused("not_found", f"there is no route {request.method} {request.scope['path'][:256]}")
        if not self.endpoints:
            return _problem(problems.document_of(refusal, 404), {})
        allowed = {"allow": ", ".join(sorted([*self.endpoints, "OPTIONS"]))}
        if request.method == "OPTIONS":
            return Response(status_code=204, headers=allowed)
        return _problem(problems.document_of(refusal, 405), allowed)


def _endpoint(service: Service, route: Route) -> Endpoint:
    reader, handler = ParamsReader(route), route.handler

    async def endpoint(request: Request) -> ASGIApp:
        call = Call(service, request)
        try:
            if route.needs is not None:
                try:
                    _admit(call, route)
                except Unauthenticated:
                    await _learn_new_tokens(service)
                    _admit(call, route)
            answer = await handler(call, *reader.read(request))
            if isinstance(answer, AsyncGenerator):
                return await _streamed(call, route, answer)
        except LatchlogError as error:
            return _failed(call, error)
        except anyio.get_cancelled_exc_class():
            if not service.closing:
                raise
            return _failed(call, Unavailable("the engine stopped before answering; retry with the same request id"))
        except Exception:
            logger.exception("%s %s failed", route.method, route.path)
            return _failed(call, LatchlogError("the server met a fault of its own; see its log"))
        if isinstance(answer, Response):
            answer.headers.update(_HEADERS)
            return answer
        return _Whole(answer if isinstance(answer, bytes) else _encode(answer), route.media)

    return endpoint


async def _learn_new_tokens(service: Service) -> None:
    try:
        await service.keyring.refresh()
    except Unavailable:  # The cause names places, and the caller is not known yet.
        raise Unavailable("the token cannot be checked now; see the engine's log") from None


def _admit(call: Call, route: Route) -> None:
    scheme, _, secret = (call.header(b"authorization") or "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("a token is needed: send the header `Authorization: Bearer TOKEN`")
    call.digest = digest_of(secret.strip())
    call.check_token()
    caller = call.caller
    if route.needs is None or not caller.may(route.needs):
        raise denial_by_role(caller, route)
    if caller.scope and not route.narrows:
        raise denial_by_scope(caller, route)


class _Whole:
    """A successful answer, made with less work than Starlette's `Response`, since every raise gets one."""

    def __init__(self, body: bytes, media: str) -> None:
        self._body, self._media = body, media

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        described = [(b"content-type", self._media.encode()), (b"content-length", b"%d" % len(self._body))]
        await send({"type": "http.response.start", "status": 200, "headers": described + _ENCODED_HEADERS})
        await send({"type": "http.response.body", "body": self._body, "more_body": False})


async def _streamed(call: Call, route: Route, chunks: Chunks) -> ASGIApp:
    async def guarded() -> Chunks:
        async with aclosing(chunks):
            while True:
                with call.service.until_closing():
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
                call.check_token()
                yield chunk

    # The first chunk is made before the status is sent, so that a bad request still gets its error.
    rest = guarded()
    first = await anext(rest, b"")

    async def whole() -> Chunks:
        nonlocal first
        async with aclosing(rest):
            yield first
            first = b""
            async for chunk in rest:
                if chunk:
                    yield chunk
                    # Uvicorn waits for room only before a write. This one spares making a chunk for a stalled reader.
                    yield b""

    headers = _HEADERS | {"x-accel-buffering": "no"}
    return StreamingResponse(whole(), media_type=route.media, headers=headers)


def _failed(call: Call, error: LatchlogError) -> ASGIApp:
    caller = getattr(call, "caller", None)
    headers = {}
    if isinstance(error, Unauthenticated):
        headers["www-authenticate"] = "Bearer"
    elif caller and not call.refusal_logged and isinstance(error, Refused) and error.reason in ("denied", "too_large"):
        call.node.runtime.note_refusal(caller.name, error)
    document = problem_for(call, error)
    if document.status == 503:
        headers["retry-after"] = "1"
    elif document.status == 500:
        logger.error("%s failed: %s", call.request.scope["path"], error)
    call.service.metrics.errors.labels(document.status).inc()
    return _problem(document, headers)


def _problem(document: problems.ProblemDocument, headers: dict[str, str]) -> Response:
    return Response(_encode(document), document.status, headers=_HEADERS | headers, media_type=problems.MEDIA_TYPE)
