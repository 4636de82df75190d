"""Takes orders over HTTP, and answers as soon as the job for each is on disk. `uvicorn web:site` runs it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from jobs import write_invoice
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

import latchlog


@asynccontextmanager
async def connected(site: Starlette) -> AsyncIterator[dict[str, latchlog.Client]]:
    async with latchlog.connect() as engine:
        yield {"engine": engine}


async def order(request: Request) -> JSONResponse:
    try:
        arguments = await request.json()
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        return JSONResponse({"error": "send a JSON object with customer and lines"}, 400)
    # With the same key, an order that is sent again gets the first one's job.
    key = request.headers.get("Idempotency-Key")
    id = await request.state.engine.submit(write_invoice, arguments, request_id=key)
    return JSONResponse({"id": id}, 202, {"Location": f"/invoices/{id}"})


async def invoice(request: Request) -> JSONResponse:
    job = await request.state.engine.job(request.path_params["id"], wait=5)
    return JSONResponse({"status": job.status, "invoice": job.result})


async def explain(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, latchlog.Refused):
        return JSONResponse({"error": str(error)}, 404 if error.reason == "not_found" else 422)
    return JSONResponse({"error": "try again later"}, 503)


site = Starlette(
    routes=[Route("/invoices", order, methods=["POST"]), Route("/invoices/{id:int}", invoice)],
    exception_handlers={latchlog.Refused: explain, latchlog.Unavailable: explain},
    lifespan=connected,
)
