"""The raise that a JetStream message asks for: it holds a command, a CloudEvent or an entry of another log."""

from codecs import BOM_UTF8
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from latchlog.adapters.deliveries import cloudevents
from latchlog.adapters.deliveries.cloudevents import ENTRY_TYPE_PREFIX, NULL, SOURCE_PREFIX, UNREADABLE, CloudEvent
from latchlog.adapters.deliveries.jetstream import Stored
from latchlog.adapters.deliveries.stream_worker import StreamWorker
from latchlog.engine.log.feed import matcher
from latchlog.engine.model.commands import Command
from latchlog.engine.model.errors import Refused
from latchlog.engine.runtime import admission

ENTERING_TYPES = ("event.queued", "event.raised")


class _Shape(Struct):
    specversion: str | None = None


class Entered(Struct):
    """What is needed of the entry of a new event. With an `id`, it is an old one's turn that came."""

    event: str
    key: str | None = None
    comment: str | None = None
    data: Raw = NULL
    request_id: str | None = None
    id: int | None = None
    time: Annotated[datetime, Meta(tz=True)] | None = None


class Asked(NamedTuple):
    """A message's command. If it is another log's event, `raised_at` is its time there."""

    command: Command
    raised_at: datetime | None = None


_decode_shape = msgspec.json.Decoder(_Shape).decode
entered = msgspec.json.Decoder(Entered)


def command_in(message: Stored, stream_name: str, worker: StreamWorker) -> Asked | None:
    """The command that a message asks for, or None for an entry of another log that is not to be bridged."""
    limits = worker.engine.runtime.limits
    body = message.body.removeprefix(BOM_UTF8)
    if len(body) > limits.request_bytes:
        raise Refused("too_large", f"the message is over the limit of {limits.request_bytes:,} bytes")
    try:
        if cloudevents.is_binary(message.headers):
            event = cloudevents.read_binary(message.headers, message.body)
        elif _decode_shape(body).specversion is not None:
            event = cloudevents.read_structured(body)
        else:
            return Asked(_identified(admission.parse(body, limits), message, stream_name, worker))
        if event.source.startswith(SOURCE_PREFIX) and event.type.startswith(ENTRY_TYPE_PREFIX):
            return _bridged(event, worker)
    except UNREADABLE as error:
        raise Refused("invalid", f"the message cannot be read: {str(error)[:512]}") from None
    return Asked(cloudevents.raise_of(event, worker.engine.runtime.state.definitions, limits))


def _identified(command: Command, message: Stored, stream_name: str, worker: StreamWorker) -> Command:
    if command.request_id is not None:
        return command
    # A stream that is made anew counts from 1 again, so the sequence alone would not do.
    own = (id,) if (id := message.headers.get("nats-msg-id")) else (str(message.sequence), str(message.stored_ns))
    limits = worker.engine.runtime.limits
    return admission.copy_of(replace(command, request_id=cloudevents.request_id_of(limits, stream_name, *own)), limits)


def _bridged(event: CloudEvent, worker: StreamWorker) -> Asked | None:
    """The raise for another log's entry. To rule out loops, an event crosses one bridge, never into its own log."""
    is_own = event.source == SOURCE_PREFIX + worker.log_name
    if is_own or event.type.removeprefix(ENTRY_TYPE_PREFIX) not in ENTERING_TYPES:
        return None
    entry = entered.decode(event.data)
    limits = worker.engine.runtime.limits
    has_crossed = (entry.request_id or "").startswith(SOURCE_PREFIX)
    if entry.id is not None or has_crossed or not matcher(worker.stream.scope)(entry.event):
        return None
    id = cloudevents.request_id_of(limits, event.source, event.id)
    return Asked(cloudevents.checked_raise(entry.event, entry.key, entry.data, entry.comment, id, limits), entry.time)
