"""Publishes entries to JetStream, in order and once each.

A batch is published without waiting for answers, and each message carries a condition that JetStream checks. The
first is stored only if the subject still ends where we saw it end. Each of the others is stored only straight after
the one before it. So whatever fails, and whoever else writes, what is stored has no gap and no repeat.

Each message's id names its entry and bears this stream's mark. So after a break the subject's last message says
where to go on, however far behind the saved progress is.

Another writer to the same JetStream stream breaks the chain, which wastes the rest of the batch. Batches then shrink
to about what got through, and double again while they succeed.

In a cluster every batch is a single message. A replicated stream checks `Nats-Expected-Last-Msg-Id`, which makes the
chain, only after its replicas have agreed on the message, and a mismatch then fails the stream for all its users.
"""

from collections.abc import AsyncIterator
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from latchlog.adapters.deliveries.cloudevents import STRUCTURED
from latchlog.adapters.deliveries.failures import Failure
from latchlog.adapters.deliveries.jetstream import JetStream, connected, refusal
from latchlog.adapters.deliveries.outbound import Outgoing, Place, check_cursor, encode, follow, place_of
from latchlog.adapters.deliveries.stream_worker import StreamWorker

MOST_IN_FLIGHT = 512
MOST_FAILED_BATCHES = 20
# Room for a message's headers and subject.
_ENVELOPE_BYTES = 1024
# JetStream's codes for a wrong last message id and a wrong last sequence.
_OVERTAKEN = (10070, 10071, 10164)


async def deliver(worker: StreamWorker) -> None:
    async with connected(worker.address.url, worker.stream.subject) as jetstream:
        publisher = _Publisher(worker, jetstream)
        await publisher.resume()
        await follow(worker, publisher.send)


class _Publisher:
    def __init__(self, worker: StreamWorker, jetstream: JetStream) -> None:
        self._worker = worker
        self._jetstream = jetstream
        self._progress = worker.progress
        # It marks our messages. After a rewind it is another, so that JetStream takes the same entries again.
        identity = (worker.log_name, worker.name, jetstream.subject, worker.since, self._progress.rewound_at)
        self._mark = sha256(encode(identity)).hexdigest()[:10]
        sizes = (jetstream.client.max_payload, jetstream.config.get("max_msg_size", -1))
        self._most_bytes = min(size for size in sizes if size > 0) - _ENVELOPE_BYTES
        self._last_sequence = 0
        self._largest_batch = 1 if jetstream.is_clustered else MOST_IN_FLIGHT
        self._batch_size = self._largest_batch

    async def resume(self) -> None:
        progress = self._progress
        last = await self._last_stored()
        if last is not None and (last.position > progress.position or self._was_lost(last.position)):
            await check_cursor(self._worker, progress.cursor)
            await check_cursor(self._worker, last.cursor)
            progress.position = progress.sent = last.position
            progress.cursor = last.cursor
            self._worker.changed()

    async def send(self, entries: list[Outgoing]) -> AsyncIterator[Outgoing]:
        self._jetstream.check_open()
        failed_batches = 0
        while entries:
            batch = entries[: self._batch_size]
            count, error = await self._publish(batch)
            self._batch_size = min(2 * (self._batch_size if count == len(batch) else count + 1), self._largest_batch)
            if count:
                yield entries[count - 1]
            if error is not None:
                raise error
            if count < len(batch) and (last := await self._last_stored()) is not None:
                if self._was_lost(last.position):
                    raise Failure("JetStream has lost messages that it had acknowledged")
                count = max(count, sum(entry.position <= last.position for entry in entries))
            entries = entries[count:]
            failed_batches = 0 if count else failed_batches + 1
            if failed_batches > MOST_FAILED_BATCHES:
                raise Failure(f"something else keeps publishing to {self._jetstream.subject}; give it its own subject")

    async def _publish(self, batch: list[Outgoing]) -> tuple[int, Failure | None]:
        """Returns how many were stored, and why no more were, unless another writer got in between."""
        jetstream = self._jetstream
        condition = {"Nats-Expected-Last-Subject-Sequence": str(self._last_sequence)}
        for index, entry in enumerate(batch):
            id = f"{entry.event.id}-{self._mark}"
            headers = {"Content-Type": STRUCTURED, "Nats-Msg-Id": id, **condition}
            await jetstream.client.publish(jetstream.subject, self._body(entry), f"{jetstream.inbox}.{index}", headers)
            condition = {"Nats-Expected-Last-Msg-Id": id}
        answers: dict[int, bytes] = {}
        while len(answers) < len(batch):
            answers |= {int(each.subject.rpartition(".")[2]): each.data for each in await jetstream.arrivals()}
        for index in range(len(batch)):
            if not answers[index]:
                return index, Failure(f"no JetStream stream answers for {jetstream.subject}")
            answer: dict[str, Any] = msgspec.json.decode(answers[index])
            if (error := answer.get("error")) is not None or not answer.get("seq"):
                return index, None if error is None or error.get("err_code") in _OVERTAKEN else refusal(error)
            self._last_sequence = answer["seq"]
        return len(batch), None

    def _body(self, entry: Outgoing) -> bytes:
        if len(body := encode(entry.event)) <= self._most_bytes:
            return body
        return encode(replace(entry.event, data=None, dataref=f"/v1/log?after={entry.position - 1}&limit=1"))

    async def _last_stored(self) -> Place | None:
        """The position and cursor of the subject's last message, if it is ours."""
        last = await self._jetstream.message(last_by_subj=self._jetstream.subject)
        self._last_sequence = last.sequence if last else 0
        id, _, mark = (last.headers.get("nats-msg-id", "") if last else "").rpartition("-")
        return place_of(id) if mark == self._mark else None

    def _was_lost(self, last_position: int) -> bool:
        """Whether acknowledged messages are gone. Under other kinds of retention, consumers remove them."""
        return last_position < self._progress.sent and self._jetstream.config.get("retention") == "limits"
