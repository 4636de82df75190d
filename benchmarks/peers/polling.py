"""Calls to a peer whose callers learn of a result only by asking. One poller asks for all, which costs least."""

import asyncio
from collections.abc import Awaitable, Callable

from benchmarks.load import drive
from benchmarks.trial import Trial, check_count

WORKERS = 2
POLL_S = 0.005


async def drive_polling(
    trial: Trial,
    send: Callable[[str], Awaitable[str]],
    finished: Callable[[list[str]], Awaitable[list[bool]]],
    callers: int,
) -> int:
    """`send` enqueues a call and gives its result's key. `finished` says which of those keys are stored."""
    waiting: dict[str, asyncio.Future[None]] = {}

    async def call(caller: int) -> None:
        key = await send(trial.payload)
        waiting[key] = stored = asyncio.get_running_loop().create_future()
        await stored

    async def poll() -> None:
        while True:
            await asyncio.sleep(POLL_S)
            if keys := list(waiting):
                for key, is_stored in zip(keys, await finished(keys), strict=True):
                    if is_stored:
                        waiting.pop(key).set_result(None)

    async with asyncio.TaskGroup() as group:
        poller = group.create_task(poll())
        # Its workers may still be starting.
        await call(0)
        sent = await drive(trial, call, callers)
        poller.cancel()
    return 1 + sent


def check_results(trial: Trial, results: list[object], sent: int) -> None:
    """A peer stores an error as it does a result, so each is read once the clock has stopped."""
    check_count("results", found=len(results), expected=sent)
    check_count("right results", found=results.count(len(trial.payload)), expected=sent)
