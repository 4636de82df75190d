"""Posts entries one at a time, signed as Standard Webhooks lays down."""

import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial

import anyio
import httpx2
from anyio import to_thread
from standardwebhooks import Webhook

from latchlog.adapters.deliveries.cloudevents import STRUCTURED
from latchlog.adapters.deliveries.failures import Failure
from latchlog.adapters.deliveries.outbound import Outgoing, encode, follow
from latchlog.adapters.deliveries.stream_worker import StreamWorker

TIMEOUT_S = 30.0
# An answer's body means nothing. It is read only so that the connection can be used again.
MOST_ANSWER_BYTES = 2**16
ANSWER_BODY_S = 1.0

_HEADERS = {"content-type": STRUCTURED, "user-agent": "Latchlog", "accept-encoding": "identity"}
_is_delivering = ContextVar("is_delivering", default=False)
# The client logs each URL, and ours may hold secrets.
logging.getLogger("httpx2").addFilter(lambda record: not _is_delivering.get())


async def deliver(worker: StreamWorker) -> None:
    _is_delivering.set(True)
    url, signer = _checked(worker.address.url), _signer(worker.address.secret)
    client = await to_thread.run_sync(partial(httpx2.AsyncClient, headers=_HEADERS, timeout=None))

    async def send(entries: list[Outgoing]) -> AsyncIterator[Outgoing]:
        for entry in entries:
            await _post(client, url, signer, entry)
            yield entry

    async with client:
        await follow(worker, send)


async def _post(client: httpx2.AsyncClient, url: httpx2.URL, signer: Webhook | None, entry: Outgoing) -> None:
    id, body = entry.event.id, encode(entry.event)
    now = datetime.now(UTC)
    headers = {"webhook-id": id, "webhook-timestamp": str(int(now.timestamp()))}
    if signer is not None:
        headers["webhook-signature"] = signer.sign(id, now, body.decode())
    with anyio.fail_after(TIMEOUT_S):
        response = await client.send(client.build_request("POST", url, content=body, headers=headers), stream=True)
    try:
        with suppress(httpx2.HTTPError), anyio.move_on_after(ANSWER_BODY_S):
            async for _ in response.aiter_raw():
                if response.num_bytes_downloaded > MOST_ANSWER_BYTES:
                    break
    finally:
        await response.aclose()
    if not response.is_success:
        wait = response.headers.get("retry-after", "")
        hint = "; redirects are not followed, so give the final URL" if response.is_redirect else ""
        raise Failure(
            f"the receiver answered {response.status_code} to the entry at position {entry.position}{hint}",
            float(wait) if wait.isdecimal() else 0,
        )


def _checked(text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, UnicodeError):
        if (url := httpx2.URL(text)).scheme in ("http", "https") and url.host:
            return url
    raise Failure("with its tokens filled in, the webhook is not an http:// or https:// URL")


def _signer(secret: str | None) -> Webhook | None:
    try:
        return None if secret is None else Webhook(secret)
    except Exception:
        raise Failure("the secret is not a key in base64; `openssl rand -base64 32` makes one") from None
