"""Waiting for a condition. Both ways give its first true value."""

import asyncio
import inspect
import time

TIMEOUT_S = 120


async def until(condition):
    """The condition may be a coroutine function."""
    async with asyncio.timeout(TIMEOUT_S):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.01)


def eventually(condition):
    """Blocks."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value
