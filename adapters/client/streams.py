"""Answers that go on, and are taken up where they broke off."""

import re
from collections.abc import AsyncGenerator
from hashlib import sha256
from typing import Any

from msgspec.structs import asdict

from latchlog.adapters.client.transport import RetryBudget, Transport
from latchlog.adapters.protocol.requests import segment
from latchlog.engine.log.feed import Batch, Selection
from latchlog.engine.model.commits import decode
from latchlog.engine.model.errors import LatchlogError, Unavailable

_FRAME = re.compile(rb"(?:event: (.*)\n)?id: (.*)\ndata: (.*)\n\n")


async def read_batches(
    transport: Transport, selection: Selection, start: int | str, follow: bool
) -> AsyncGenerator[Batch, None]:
    params = _params_of(selection) | {"follow": follow, "cursor" if isinstance(start, str) else "after": start}
    retries = RetryBudget(transport.retry_for_s)
    while True:
        try:
            async with transport.opened("GET", "/v1/log/stream", params=params) as response:
                unread = bytearray()
                caught_up = False
                async for chunk in response.aiter_bytes():
                    unread += chunk
                    # Only the new bytes are searched, or one huge entry would take quadratic time.
                    if (end := unread.rfind(b"\n\n", max(0, len(unread) - len(chunk) - 1))) < 0:
                        continue
                    if frames := _FRAME.findall(unread, 0, end + 2):
                        caught_up = caught_up or any(name == b"caught-up" for name, _, _ in frames)
                        batch = _batch_of(frames, caught_up)
                        params["cursor"] = batch.cursor
                        retries.renew()
                        yield batch
                    del unread[: end + 2]
            if caught_up and not follow:
                return
            raise Unavailable("the stream ended early")
        except Unavailable as error:
            await retries.wait(error)


async def read_lines(transport: Transport, selection: Selection, after: int) -> AsyncGenerator[bytes, None]:
    """Stored lines. With no cursor to resume from, a break after the first of them is an error."""
    params = _params_of(selection) | {"after": after}
    retries = RetryBudget(transport.retry_for_s)
    has_begun = False
    while True:
        try:
            async with transport.opened("GET", "/v1/log", params=params, no_timeout=True) as response:
                unread = bytearray()
                async for chunk in response.aiter_bytes():
                    unread += chunk
                    if end := unread.rfind(b"\n", len(unread) - len(chunk)) + 1:
                        has_begun = True
                        yield bytes(unread[:end])
                        del unread[:end]
            return
        except Unavailable as error:
            if has_begun:
                raise
            await retries.wait(error)


def _params_of(selection: Selection) -> dict[str, Any]:
    params = asdict(selection)
    params["type"] = params.pop("types")
    del params["scope"]
    return params


def _batch_of(frames: list[tuple[bytes, bytes, bytes]], caught_up: bool) -> Batch:
    entries = decode(b"\n".join([data for name, _, data in frames if not name]))
    return Batch(entries, [id.decode() for name, id, _ in frames if not name], frames[-1][1].decode(), caught_up)


async def read_output(transport: Transport, job: int, params: dict[str, Any]) -> AsyncGenerator[bytes, None]:
    """A job's output. After a break, what was already given is passed over, once it has proved to be the same."""
    path = f"/v1/jobs/{segment(str(job))}/output"
    retries = RetryBudget(transport.retry_for_s)
    given = sha256()
    given_bytes = 0
    while True:
        again = sha256()
        skip_bytes = given_bytes
        try:
            async with transport.opened("GET", path, params=params, no_timeout=True) as response:
                async for chunk in response.aiter_bytes():
                    if skip_bytes:
                        repeated, chunk = chunk[:skip_bytes], chunk[skip_bytes:]
                        again.update(repeated)
                        skip_bytes -= len(repeated)
                    if not skip_bytes and again.digest() != given.digest():
                        break
                    if not skip_bytes:
                        retries.renew()
                    if chunk:
                        given.update(chunk)
                        again = given
                        given_bytes += len(chunk)
                        yield chunk
            if again.digest() == given.digest():
                return
            # Tasks that run side by side are interleaved as their output happens to come.
            raise LatchlogError(f"the output of job {job} broke off and cannot be resumed; read it again")
        except Unavailable as error:
            await retries.wait(error)
