"""Takes raises from a durable JetStream consumer, in the stream's order and once each.

JetStream redelivers late and out of order, so our own saved sequence decides what is next, and whatever was delivered
beyond it is read straight from the stream. The log decides what was raised: request ids are remembered only for a day,
so those logged since the sequence was saved are read back first."""

import logging
from contextlib import aclosing
from shlex import quote

import msgspec
from nats.aio.msg import Msg

from latchlog.adapters.access.commands import deny_forbidden
from latchlog.adapters.access.roles import Caller
from latchlog.adapters.deliveries.crossings import Crossings
from latchlog.adapters.deliveries.failures import Failure, LostHistory
from latchlog.adapters.deliveries.jetstream import API, JetStream, Stored, connected, plain_name, refusal
from latchlog.adapters.deliveries.messages import ENTERING_TYPES, command_in, entered
from latchlog.adapters.deliveries.stream_worker import StreamWorker
from latchlog.engine.log.feed import Selection
from latchlog.engine.log.following import follow_log
from latchlog.engine.log.reading import includes
from latchlog.engine.model.commands import Command
from latchlog.engine.model.commits import decode_with
from latchlog.engine.model.errors import Refused

SET_ASIDE = "message_set_aside"
PULL_MESSAGES = 1000
PULL_BYTES = 8 * 2**20
PULL_S = 5
# Messages read straight from the stream are raised this many at a time.
READ_MESSAGES = 100

logger = logging.getLogger("latchlog")


async def deliver(worker: StreamWorker) -> None:
    if not await includes(worker.engine.log, worker.progress.logged):
        raise LostHistory(
            "raises that it took are in a history that this log does not have, as when an older backup is restored; "
            f"`latchlog stream rewind {quote(worker.name)} --after 0` takes again all that the log lacks, and "
            f"`--after {worker.progress.position}` goes on without them"
        )
    async with connected(worker.address.url, worker.stream.subject) as jetstream:
        await _Consumer(worker, jetstream).run()


class _Consumer:
    def __init__(self, worker: StreamWorker, jetstream: JetStream) -> None:
        self._worker = worker
        self._jetstream = jetstream
        self._progress = worker.progress
        self._engine = worker.engine
        self._runtime = worker.engine.runtime
        self._caller = Caller(worker.stream.actor or "", "producer", worker.stream.scope)
        self._durable = f"latchlog_{worker.log_name}_{plain_name(worker.name)}"
        self._path = f"{jetstream.name}.{self._durable}"
        # The request ids that the log has of messages beyond our sequence, until the last of those has been passed.
        self._raised: set[str | None] = set()
        self._last_at_start = 0
        self._crossings = Crossings(worker)

    async def run(self) -> None:
        await self._begin()
        while True:
            if not (consumer := await self._jetstream.ask(f"CONSUMER.INFO.{self._path}")):
                raise Failure(f"the JetStream consumer {self._durable} is gone")
            await self._read_until(consumer["delivered"]["stream_seq"], consumer["num_pending"])
            self._note_backlog(consumer["num_pending"])
            await self._worker.succeeded()
            await self._pull(consumer["delivered"]["consumer_seq"])

    async def _begin(self) -> None:
        jetstream = self._jetstream
        progress = self._progress
        consumer = await jetstream.ask(f"CONSUMER.INFO.{self._path}")
        self._last_at_start = (await jetstream.ask(f"STREAM.INFO.{jetstream.name}"))["state"]["last_seq"]
        if progress.unraised_until is None:  # With a consumer already there, this is a new home or was defined before.
            progress.unraised_until = 0 if consumer else self._worker.since
        elif progress.unraised_until > self._runtime.head.position:
            progress.unraised_until = progress.logged.position
        is_refiltered = bool(consumer) and consumer["config"].get("filter_subject") != jetstream.subject
        if is_refiltered or (progress.stored_ns and not await self._is_same_stream(has_consumer=bool(consumer))):
            progress.position = progress.stored_ns = progress.unraised_until = 0
        progress.position = min(progress.position, self._last_at_start)
        # If the stream lost its end, the consumer would pass over the messages that take those sequences.
        if is_refiltered or (consumer and consumer["delivered"]["stream_seq"] > self._last_at_start):
            await jetstream.ask(f"CONSUMER.DELETE.{self._path}")
            consumer = {}
        if not consumer:
            config = {"durable_name": self._durable, "filter_subject": jetstream.subject, "max_ack_pending": -1}
            config |= {"deliver_policy": "all", "ack_policy": "explicit"}
            await jetstream.ask(f"CONSUMER.DURABLE.CREATE.{self._path}", stream_name=jetstream.name, config=config)
        selection = Selection(types=ENTERING_TYPES, actor=self._caller.name)
        async with aclosing(follow_log(self._engine, selection, progress.unraised_until)) as pages:
            async for page in pages:
                self._raised.update(each.request_id for each in decode_with(entered, page.data) if each.id is None)

    async def _is_same_stream(self, has_consumer: bool) -> bool:
        """Whether our sequence still means what it did. A stream made anew, or cut short by a crash, reuses them."""
        if (last := await self._jetstream.message(seq=self._progress.position)) is not None:
            return last.stored_ns == self._progress.stored_ns
        return has_consumer and self._progress.position <= self._last_at_start

    async def _read_until(self, delivered: int, undelivered: int) -> None:
        messages: list[Stored] = []
        sequence = self._progress.position
        while sequence < delivered:
            message = await self._jetstream.message(seq=sequence + 1, next_by_subj=self._jetstream.subject)
            sequence = delivered + 1 if message is None else message.sequence
            if message is not None and sequence <= delivered:
                messages.append(message)
            if messages and (len(messages) == READ_MESSAGES or sequence >= delivered):
                await self._take(messages)
                self._note_backlog(undelivered + max(delivered - sequence, 0))
                messages = []

    async def _pull(self, deliveries: int) -> None:
        """Takes one batch. It ends early if a delivery went astray, which the consumer's count of them shows."""
        jetstream = self._jetstream
        last = deliveries + PULL_MESSAGES
        most_bytes = max(PULL_BYTES, 2 * jetstream.client.max_payload)
        request = msgspec.json.encode({"batch": PULL_MESSAGES, "max_bytes": most_bytes, "expires": PULL_S * 10**9})
        await jetstream.client.publish(f"{API}.CONSUMER.MSG.NEXT.{self._path}", request, f"{jetstream.inbox}.pull")
        is_over = False
        while deliveries < last and not is_over:
            in_order: list[Msg] = []
            for message in await jetstream.arrivals():
                if not message.reply:
                    _check_ending(message.headers or {})
                    is_over = True
                elif (numbers := message.metadata.sequence).consumer == deliveries + 1:
                    in_order.append(message)
                    deliveries += 1
                else:
                    is_over |= numbers.consumer > deliveries
                    if numbers.stream <= self._progress.position:
                        await message.ack()
            await self._worker.check_address()
            if in_order:
                refused = await self._take([_stored(message) for message in in_order])
                for message in in_order:
                    await (message.term() if message.metadata.sequence.stream in refused else message.ack())
                self._note_backlog(in_order[-1].metadata.num_pending)

    async def _take(self, messages: list[Stored]) -> set[int]:
        """Raises what the messages ask for. Returns once that is durable, with the sequences that were refused."""
        progress = self._progress
        runtime = self._runtime
        refused = set()
        # A message can come twice, even in one pull.
        new = sorted({each.sequence: each for each in messages if each.sequence > progress.position}.items())
        while new:
            # Being full is no fault of a message's, so they wait.
            if (room := runtime.limits.live_events - runtime.state.live_events) <= 0:
                raise Failure("the engine has as many live events as it may; clear or withdraw some")
            taken = new[:room]
            new = new[room:]
            asked = {}
            for sequence, message in taken:
                if (command := await self._command(message)) is not None:
                    asked[sequence] = command
            commands = list(asked.values())
            for index, denial in (await deny_forbidden(runtime, self._caller, commands)).items():
                commands[index] = denial
            results = await self._runtime.submit(commands, self._caller.name) if commands else []
            for sequence, result in zip(asked, results, strict=True):
                if isinstance(result, Refused):
                    refused.add(sequence)
                    self._set_aside(sequence, result)
                else:
                    progress.logged = runtime.head
            progress.position = taken[-1][0]
            progress.stored_ns = taken[-1][1].stored_ns
            self._worker.changed()
        return refused

    async def _command(self, message: Stored) -> Command | Refused | None:
        try:
            asked = command_in(message, self._jetstream.name, self._worker)
        except Refused as error:
            return Refused(error.reason, f"message {message.sequence} of {self._jetstream.name}: {error}")
        if asked is None or (request_id := asked.command.request_id) in self._raised:
            return None
        if asked.raised_at and request_id and await self._crossings.has_crossed(request_id, asked.raised_at):
            return None
        return asked.command

    def _set_aside(self, sequence: int, error: Refused) -> None:
        where = f"message {sequence} of {self._jetstream.name}"
        text = f"the stream {self._worker.name} set aside {where}: {str(error).removeprefix(f'{where}: ')[:1024]}"
        logger.warning("%r", text)
        self._worker.report(SET_ASIDE, text)

    def _note_backlog(self, waiting: int) -> None:
        progress = self._progress
        before = (progress.waiting, progress.unraised_until)
        if not waiting or progress.position >= self._last_at_start:
            self._raised.clear()
        self._crossings.forget_if_stale()
        progress.waiting = waiting
        if not self._raised:
            progress.unraised_until = self._runtime.head.position
        if waiting or before != (waiting, progress.unraised_until):
            self._worker.changed()


def _check_ending(status: dict[str, str]) -> None:
    """Raises unless the pull ran out of time or room. After any other end, pulling again would only spin."""
    why = status.get("Description", "nothing answers for the consumer")
    if status.get("Status") != "408" and why not in ("Message Size Exceeds MaxBytes", "Batch Completed"):
        raise refusal({"description": why})


def _stored(message: Msg) -> Stored:
    # The client's own reading of the time drops the nanoseconds. The subject to answer has two forms.
    parts = message.reply.split(".")
    headers = {name.lower(): value for name, value in (message.headers or {}).items()}
    return Stored(message.metadata.sequence.stream, int(parts[7 if len(parts) == 9 else 9]), headers, message.data)
