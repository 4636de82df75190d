"""A handler that does nothing, on the engine's own HTTP stack: `python -m benchmarks.empty_server HOST:PORT`."""

import asyncio
import sys

import uvloop
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router

from latchlog.adapters.http.listening import bind, serving


async def ignore(request: Request) -> Response:
    await request.body()
    return Response(b"{}", media_type="application/json")


async def serve(listen: str) -> None:
    router = Router([Route("/v1/commands", ignore, methods=["POST"])])
    async with serving(router, bind(listen, protected=False), None):
        print("serving", flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
