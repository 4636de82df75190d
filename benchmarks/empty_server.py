"""A handler that does nothing, on the engine's own HTTP stack: `python -m benchmarks.empty_server HOST:PORT`."""

import asyncio
import sys

import uvloop
from litestar import Litestar, post

from latchlog.adapters.http.listening import bind, serving


@post("/v1/commands", status_code=200)
async def ignore(body: bytes) -> bytes:
    return b"{}"


async def serve(listen: str) -> None:
    async with serving(
        Litestar([ignore], openapi_config=None, logging_config=None), bind(listen, protected=False), None
    ):
        print("serving", flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
