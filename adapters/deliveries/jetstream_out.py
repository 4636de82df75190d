"""Publishes entries to JetStream, many at a time, in order and once each.

The first message of a flight is stored only if the subject still ends where we saw it end, and each of the others only
straight after the one before it. So whatever fails or whoever else writes, what is stored has no gap and no repeat,
and the subject's last message says where to go on."""

from collections.abc import AsyncIterator
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from latchlog.adapters.deliveries.cloudevents import STRUCTURED
from latchlog.adapters.deliveries.jetstream import JetStream, connected, refusal
from latchlog.adapters.deliveries.outbound import Outgoing, check_cursor, encode, follow, place_of
from latchlog.adapters.deliveries.stream_worker import Failure, StreamWorker

MOST_IN_FLIGHT = 512
MOST_FRUITLESS_FLIGHTS = 20
# Room for a message's headers and subject.
_ENVELOPE_BYTES = 1024
# JetStream's codes for a wrong last message id and a wrong last sequence.
_OVERTAKEN = (10070, 10071, 10164)


async def deliver(courier: StreamWorker) -> None:
    async with connected(courier.address.url, courier.stream.subject) as jetstream:
        publisher = _Publisher(courier, jetstream)
        await publisher.resume()
        await follow(courier, publisher.send)


class _Publisher:
    def __init__(self, courier: StreamWorker, jetstream: JetStream) -> None:
        self._courier, self._jetstream, self._progress = courier, jetstream, courier.progress
        # It marks our messages. After a rewind it is another, so that JetStream takes the same entries again.
        identity = (courier.log_name, courier.name, jetstream.subject, courier.since, self._progress.rewound_at)
        self._mark = sha256(encode(identity)).hexdigest()[:10]
        sizes = (jetstream.client.max_payload, jetstream.config.get("max_msg_size", -1))
        self._most_bytes = min(size for size in sizes if size > 0) - _ENVELOPE_BYTES
        self._last_sequence, self._in_flight = 0, MOST_IN_FLIGHT

    async def resume(self) -> None:
        progress = self._progress
        if (last := await self._last_stored()) is not None and (last[0] > progress.position or self._was_lost(last[0])):
            await check_cursor(self._courier, progress.cursor)
            await check_cursor(self._courier, last[1])
            progress.position, progress.cursor, progress.sent = *last, last[0]
            self._courier.changed()

    async def send(self, entries: list[Outgoing]) -> AsyncIterator[Outgoing]:
        self._jetstream.check_open()
        fruitless = 0
        while entries:
            flight = entries[: self._in_flight]
            count, error = await self._fly(flight)
            # Beside another writer to the stream, long flights are mostly wasted.
            self._in_flight = min(2 * (self._in_flight if count == len(flight) else count + 1), MOST_IN_FLIGHT)
            if count:
                yield entries[count - 1]
            if error is not None:
                raise error
            if count < len(flight) and (last := await self._last_stored()) is not None:
                if self._was_lost(last[0]):
                    raise Failure("JetStream has lost messages that it had acknowledged")
                count = max(count, sum(entry.position <= last[0] for entry in entries))
            entries, fruitless = entries[count:], 0 if count else fruitless + 1
            if fruitless > MOST_FRUITLESS_FLIGHTS:
                raise Failure(f"something else keeps publishing to {self._jetstream.subject}; give it its own subject")

    async def _fly(self, flight: list[Outgoing]) -> tuple[int, Failure | None]:
        """How many of the first are stored, and why no more, unless another writer got in between."""
        jetstream = self._jetstream
        condition = {"Nats-Expected-Last-Subject-Sequence": str(self._last_sequence)}
        for index, entry in enumerate(flight):
            id = f"{entry.event.id}-{self._mark}"
            headers = {"Content-Type": STRUCTURED, "Nats-Msg-Id": id, **condition}
            await jetstream.client.publish(jetstream.subject, self._body(entry), f"{jetstream.inbox}.{index}", headers)
            condition = {"Nats-Expected-Last-Msg-Id": id}
        answers: dict[int, bytes] = {}
        while len(answers) < len(flight):
            answers |= {int(each.subject.rpartition(".")[2]): each.data for each in await jetstream.arrivals()}
        for index in range(len(flight)):
            if not answers[index]:
                return index, Failure(f"no JetStream stream answers for {jetstream.subject}")
            answer: dict[str, Any] = msgspec.json.decode(answers[index])
            if (error := answer.get("error")) is not None or not answer.get("seq"):
                return index, None if error is None or error.get("err_code") in _OVERTAKEN else refusal(error)
            self._last_sequence = answer["seq"]
        return len(flight), None

    def _body(self, entry: Outgoing) -> bytes:
        if len(body := encode(entry.event)) <= self._most_bytes:
            return body
        return encode(replace(entry.event, data=None, dataref=f"/v1/log?after={entry.position - 1}&limit=1"))

    async def _last_stored(self) -> tuple[int, str] | None:
        """The position and cursor of the subject's last message, if it is ours."""
        last = await self._jetstream.message(last_by_subj=self._jetstream.subject)
        self._last_sequence = last.sequence if last else 0
        id, _, mark = (last.headers.get("nats-msg-id", "") if last else "").rpartition("-")
        return place_of(id) if mark == self._mark else None

    def _was_lost(self, last_position: int) -> bool:
        """Under other kinds of retention, consumers remove messages in any order."""
        return last_position < self._progress.sent and self._jetstream.config.get("retention") == "limits"
