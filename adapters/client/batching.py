"""Sends the commands of concurrent callers together.

Nothing waits to fill a batch: the commands that are given during one request make up the next. Only one request is
under way at a time, and one that fails is sent again before anything newer, so the engine decides commands in the order
in which they were given.

The sending is a task of its own, so cancelling a caller leaves the others' request alone. The engine refuses a bad
command by itself. If it refuses a batch as a whole, nothing was recorded, and the commands go again in smaller ones.
"""

import asyncio
from collections import deque
from typing import Any

import msgspec

from latchlog.adapters.client.calls import Call, SharedRetries, all_done, fail
from latchlog.adapters.client.transport import Transport
from latchlog.adapters.protocol.problems import ProblemDocument
from latchlog.engine.model.commands import Receipt
from latchlog.engine.model.errors import LatchlogError, Refused, Unavailable

# Well within the engine's usual limits, and a proxy's.
MOST_BATCH_BYTES = 2**18

_decode_receipt = msgspec.json.Decoder(Receipt).decode
_decode_receipts = msgspec.json.Decoder(list[Receipt]).decode


class CommandSender:
    """Queues a client's commands, and sends them in batches."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._retries = SharedRetries(transport.retry_for_s)
        self._most_bytes = MOST_BATCH_BYTES
        self._queue: deque[Call] = deque()
        self._batch: list[Call] = []
        self._sending: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()

    def send(self, body: bytes, goes_alone: bool) -> asyncio.Future[Any]:
        """Gives a command's receipt or raises. A list of commands goes alone, and gives a list of results."""
        future = self._loop.create_future()
        self._queue.append(Call(future, body, goes_alone))
        if self._sending is None:
            self._start()
        return future

    def caller_left(self) -> None:
        """Gives up a request that nobody waits for, so that a silent connection does not hold up later commands."""
        if self._sending is not None and self._batch and all_done(reversed(self._batch)):
            self._sending.cancel()
            self._batch = []
            self._start()

    async def aclose(self) -> None:
        fail(self._batch, Unavailable("the client was closed; the command may or may not have been carried out"))
        fail(self._queue, Unavailable("the client was closed before the command was sent"))
        if (sending := self._sending) is not None:
            self._sending = None
            sending.cancel()
            await asyncio.wait([sending])

    def _start(self) -> None:
        self._sending = self._loop.create_task(self._send_all(), name="latchlog commands")

    async def _send_all(self) -> None:
        while batch := self._next_batch():
            try:
                await self._send(batch)
                self._retries.succeeded()
            except Unavailable as error:
                await self._retries.failed(batch, error)
            except Refused as refusal:
                self._split_or_fail(batch, refusal)
            except Exception as error:
                fail(batch, error)
            else:
                continue
            self._queue.extendleft(reversed(batch))
        self._sending = None

    def _next_batch(self) -> list[Call]:
        queue = self._queue
        batch: list[Call] = []
        room = self._most_bytes
        while queue:
            call = queue.popleft()
            if call.future.done():
                continue
            room -= len(call.body)
            if batch and (room < 0 or call.goes_alone):
                queue.appendleft(call)
                break
            batch.append(call)
            if call.goes_alone:
                break
        self._batch = batch
        return batch

    async def _send(self, batch: list[Call]) -> None:
        is_single = len(batch) == 1
        body = batch[0].body if is_single else b"[%b]" % b",".join([call.body for call in batch])
        answer = await self._transport.post("/v1/commands", body)
        results: list[Any]
        try:
            results = _results_in(answer) if body.startswith(b"[") else [_decode_receipt(answer)]
            if is_single and body.startswith(b"["):
                results = [results]
            answered = list(zip(batch, results, strict=True))
        except (ValueError, TypeError, msgspec.MsgspecError) as error:
            raise LatchlogError(f"the answer of {self._transport.url} is not Latchlog's: {error}") from None
        for call, result in answered:
            if call.future.done():
                continue
            if isinstance(result, LatchlogError):
                call.future.set_exception(result)
            else:
                call.future.set_result(result)

    def _split_or_fail(self, batch: list[Call], refusal: Refused) -> None:
        if len(batch) == 1 or refusal.reason == "denied":
            fail(batch, refusal)
        elif refusal.reason == "too_large":  # This engine's limits are lower than usual.
            self._most_bytes = sum(len(call.body) for call in batch) // 2
        else:
            for call in batch:
                call.goes_alone = True


def _results_in(answer: bytes) -> list[Any]:
    try:
        return _decode_receipts(answer)
    except msgspec.ValidationError:
        return [
            msgspec.convert(each, Receipt) if "position" in each else msgspec.convert(each, ProblemDocument).as_error()
            for each in msgspec.json.decode(answer)
        ]
