"""The ASGI application: every request is authenticated, then permitted, and only then read."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, cast

import msgspec
from litestar import Litestar, Request, Response
from litestar.exceptions import ClientException, LitestarException
from litestar.handlers import HTTPRouteHandler
from litestar.response.base import ASGIResponse
from litestar.response.streaming import ASGIStreamingResponse
from litestar.types import ASGIApp, Receive, Scope, Send

from latchlog.adapters.access.commands import outside_scope
from latchlog.adapters.access.tokens import digest_of
from latchlog.adapters.http.calls import Call, Chunks, Route, Service, Unauthenticated
from latchlog.adapters.http.errors import problem_for
from latchlog.adapters.http.parameters import ParamsReader
from latchlog.adapters.http.routes import ROUTES, commands
from latchlog.adapters.protocol import problems
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable

logger = logging.getLogger("latchlog")

Endpoint = Callable[[Request[Any, Any, Any]], Awaitable[ASGIApp]]

_encode = msgspec.json.Encoder().encode
_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
_ENCODED_HEADERS = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]


def application(service: Service) -> ASGIApp:
    router = Litestar(
        [_mounted(route, _endpoint(service, route)) for route in ROUTES],
        exception_handlers={ClientException: _unrouted},
        openapi_config=None,
        logging_config=None,
    )
    execute = _endpoint(service, commands.EXECUTE)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # The router takes longer to find and call this endpoint than the engine takes to store a raise.
        if scope["raw_path"] == b"/v1/commands" and scope.get("method") == "POST":
            scope["path_params"] = {}
            return await (await execute(Request(scope, receive)))(scope, receive, send)
        if scope["raw_path"] == b"/healthz" and scope.get("method") == "HEAD":  # As many monitors ask.
            scope = cast(Scope, {**scope, "method": "GET"})
        # Routing on the undecoded path lets a name hold a slash.
        scope["path"] = scope["raw_path"].decode("latin-1")
        try:
            await router(scope, receive, send)
        except LitestarException as error:
            # A stream failed after it began. Leaving it unfinished is how the client can tell.
            if not isinstance(cause := _root(error), LatchlogError):
                raise
            logger.info("A stream from %s was cut off: %s", scope["path"], cause)

    return app


def _mounted(route: Route, endpoint: Endpoint) -> HTTPRouteHandler:
    path = re.sub(r"\{(\w+)\}", r"{\1:str}", route.path)
    return HTTPRouteHandler(path, http_method=route.method, status_code=200)(endpoint)


def _endpoint(service: Service, route: Route) -> Endpoint:
    reader, handler = ParamsReader(route), route.handler

    async def endpoint(request: Request[Any, Any, Any]) -> ASGIApp:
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
        except asyncio.CancelledError:
            if not service.closing:
                raise
            return _failed(call, Unavailable("the engine stopped before answering; retry with the same request id"))
        except Exception:
            logger.exception("%s %s failed", route.method, route.path)
            return _failed(call, LatchlogError("the server met a fault of its own; see its log"))
        if isinstance(answer, Response):
            return answer.to_asgi_response(None, request, headers=_HEADERS)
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
        raise Refused("denied", f"the role {caller.role} does not allow {route.method} {route.path}")
    if caller.scope and not route.narrows:
        raise outside_scope(caller, f"{route.method} {route.path}")


class _Whole:
    """A successful answer. Litestar's own response costs as much as deciding and storing a raise."""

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

    headers = _HEADERS | {"x-accel-buffering": "no"}
    return ASGIStreamingResponse(iterator=whole(), media_type=route.media, headers=headers)


def _failed(call: Call, error: LatchlogError) -> ASGIApp:
    caller, headers = getattr(call, "caller", None), dict(_HEADERS)
    if isinstance(error, Unauthenticated):
        headers["www-authenticate"] = "Bearer"
    elif caller and not call.refusal_logged and isinstance(error, Refused) and error.reason in ("denied", "too_large"):
        call.engine.runtime.note_refusal(caller.name, error)
    document = problem_for(caller, error)
    if document.status == 503:
        headers["retry-after"] = "1"
    elif document.status == 500:
        logger.error("%s failed: %s", call.request.scope["path"], error)
    call.service.metrics.errors.labels(document.status).inc()
    return ASGIResponse(
        body=_encode(document), status_code=document.status, media_type=problems.MEDIA_TYPE, headers=headers
    )


def _unrouted(request: Request[Any, Any, Any], error: ClientException) -> Response[bytes]:
    refusal = Refused("not_found", f"there is no route {request.method} {request.scope['path'][:256]}")
    document, headers = problems.document_of(refusal, error.status_code), _HEADERS | (error.headers or {})
    return Response(_encode(document), status_code=document.status, media_type=problems.MEDIA_TYPE, headers=headers)


def _root(error: BaseException) -> BaseException:
    while True:
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        elif isinstance(error, LitestarException) and error.__cause__ is not None:
            error = error.__cause__
        else:
            return error
