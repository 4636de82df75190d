"""Streams to and from JetStream, and the messages at their other end."""

import asyncio
import json

import latchlog
from tests.deliveries.helpers import (
    EVENTS,
    entered_by,
)
from tests.folders import written


def outward(url, more="types: event.*", subject="log.out"):
    return f'  out: {{nats: "{url}", subject: {subject}, {more}}}\n'


def inward(url, subject="raises.*"):
    return f'  in: {{nats: "{url}", subject: "{subject}", direction: in, actor: shop, scope: [Order, Keyed]}}\n'


def opened(folder, *streams, home="home", jobs="", **options):
    path = written(folder, f"{EVENTS}{jobs}streams:\n{''.join(streams)}", f"{home}.yaml")
    return latchlog.open(folder / home, path, **options)


def order(number, **fields):
    return json.dumps({"type": "event.raise", "event": "Order", "data": number, **fields}).encode()


async def publish(server, numbers):
    async with server.jetstream() as js:
        await asyncio.gather(*[await js.publish_async("raises.shop", order(number)) for number in numbers])


async def add_stream(server, subject, **config):
    async with server.jetstream() as js:
        await js.add_stream(name=subject.partition(".")[0], subjects=[subject], **config)


async def stored(server, subject="log.out"):
    async with server.jetstream() as js:
        subscription = await js.subscribe(subject, ordered_consumer=True)
        last = await js.get_last_msg(await js.find_stream_name_by_subject(subject), subject)
        messages = [await subscription.next_msg(30)]
        while messages[-1].metadata.sequence.stream < last.seq:
            messages.append(await subscription.next_msg(30))
        return [json.loads(message.data) for message in messages]


def numbers_in(events):
    return [event["data"]["data"] for event in events]


async def taken(engine, count):
    return [entry.data for entry in await entered_by(engine, count)]
