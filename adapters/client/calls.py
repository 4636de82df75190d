"""Calls that share a request. Each keeps its own answer, and its own time to be tried again."""

import asyncio
import random
import time
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from latchlog.adapters.client.transport import FIRST_DELAY_S, LONGEST_DELAY_S
from latchlog.engine.model.backoff import Backoff
from latchlog.engine.model.errors import Unavailable


class Call(Struct):
    """One caller's part in a request. Its future is done once it is answered, or the caller is cancelled."""

    future: asyncio.Future[Any]
    body: bytes = b""
    goes_alone: bool = False
    give_up_at_s: float | None = None


def all_done(calls: Iterable[Call]) -> bool:
    return all(call.future.done() for call in calls)


def fail(calls: Iterable[Call], error: Exception) -> None:
    for call in calls:
        if not call.future.done():
            call.future.set_exception(_copy_of(error))


def _copy_of(error: Exception) -> Exception:
    """An exception that is raised in many tasks would collect all their tracebacks."""
    twin = type(error).__new__(type(error), *error.args)
    twin.__dict__.update(error.__dict__)
    twin.__cause__ = error.__cause__
    return twin


class SharedRetries:
    """Spaces out the tries of a request that several calls share.

    Unlike `RetryBudget`, it has no deadline of its own: calls join at different times, and each gives up alone."""

    def __init__(self, retry_for_s: float) -> None:
        self._retry_for_s = retry_for_s
        self._backoff = Backoff.doubling(first_s=FIRST_DELAY_S, longest_s=LONGEST_DELAY_S)

    def succeeded(self) -> None:
        self._backoff.reset()

    async def failed(self, calls: list[Call], error: Unavailable) -> None:
        """Fails the calls that have been tried for long enough, and pauses before the next try of the rest."""
        now_s = time.monotonic()
        delay_s = self._backoff.next_delay_s() * random.uniform(0.5, 1)
        for call in calls:
            if call.give_up_at_s is None:
                call.give_up_at_s = now_s + self._retry_for_s
            if call.give_up_at_s <= now_s:
                fail([call], error)
            else:
                delay_s = min(delay_s, call.give_up_at_s - now_s)
        if not all_done(calls):
            await asyncio.sleep(delay_s)
