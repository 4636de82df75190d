"""Raises through `latchlog.connect`, with its defaults, so each raise has a request id."""

from itertools import cycle

import latchlog
from benchmarks.load import drive
from benchmarks.servers import counting_raises, server_to_raise_on
from benchmarks.trial import Trial


async def raise_through_client(trial: Trial, callers: int) -> None:
    async def send() -> int:
        names, payload = cycle(server.events), trial.payload
        async with latchlog.connect(server.url, server.token) as client:
            return await drive(trial, lambda _: client.raise_event(next(names), data=payload), trial.callers(callers))

    async with server_to_raise_on(trial) as server:
        await counting_raises(trial, server, send)
