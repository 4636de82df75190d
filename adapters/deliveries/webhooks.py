"""Posts entries one at a time, signed as Standard Webhooks lays down."""

import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from shlex import quote

import anyio
import httpx2
from anyio import to_thread
from standardwebhooks import Webhook

from latchlog.adapters.deliveries.cloudevents import STRUCTURED
from latchlog.adapters.deliveries.failures import Failure, Stop
from latchlog.adapters.deliveries.outbound import Outgoing, encode, follow
from latchlog.adapters.deliveries.stream_worker import StreamWorker
from latchlog.adapters.system.proxies import UNUSABLE_PROXY

TIMEOUT_S = 30.0
LONGEST_WAIT_S = 24 * 3600
# An answer's body means nothing. It is read only so that the connection can be used again.
MOST_ANSWER_BYTES = 2**16
ANSWER_BODY_S = 1.0

_HEADERS = {"content-type": STRUCTURED, "user-agent": "Latchlog", "accept-encoding": "identity"}
_is_delivering = ContextVar("is_delivering", default=False)
# The client logs each URL, and ours may hold secrets.
logging.getLogger("httpx2").addFilter(lambda record: not _is_delivering.get())


async def deliver(worker: StreamWorker) -> None:
    _is_delivering.set(True)
    url = _checked(worker.address.url)
    signer = _signer(worker.address.secret)
    client = await to_thread.run_sync(_client)

    async def send(entries: list[Outgoing]) -> AsyncIterator[Outgoing]:
        for entry in entries:
            response = await _post(client, url, signer, entry)
            if not response.is_success:
                raise _failure(response, worker.name, entry.position)
            yield entry

    async with client:
        await follow(worker, send)


async def _post(
    client: httpx2.AsyncClient, url: httpx2.URL, signer: Webhook | None, entry: Outgoing
) -> httpx2.Response:
    id = entry.event.id
    body = encode(entry.event)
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
    return response


def _failure(response: httpx2.Response, stream: str, position: int) -> Failure | Stop:
    answered = f"the receiver answered {response.status_code} to the entry at position {position}"
    if response.status_code == HTTPStatus.GONE:
        return Stop(
            f"{answered}, so it wants no more; remove the stream, or mend its URL and go on with "
            f"`latchlog stream rewind {quote(stream)} --after {position - 1}`"
        )
    if response.is_redirect:
        answered += "; redirects are not followed, so give the final URL"
    if wait_s := min(_asked_wait_s(response.headers.get("retry-after", "")), LONGEST_WAIT_S):
        answered += f", and asked for a wait of {wait_s:.0f} s"
    return Failure(answered, retry_after_s=wait_s)


def _asked_wait_s(retry_after: str) -> float:
    """Reads a number of seconds or a date. Anything else asks for no wait."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0)


def _client() -> httpx2.AsyncClient:
    try:
        return httpx2.AsyncClient(headers=_HEADERS, timeout=None)
    except (ValueError, httpx2.InvalidURL):
        raise Failure(UNUSABLE_PROXY) from None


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
