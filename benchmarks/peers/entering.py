"""Tells a caller on the event loop that a peer's worker thread has entered its callable."""

import asyncio
import time
from collections.abc import Callable


class Entrances:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[int, asyncio.Future[float]] = {}
        self.times_s: list[float] = []

    def after(self, enqueue: Callable[[int], object], caller: int) -> asyncio.Future[float]:
        self._waiting[caller] = entered = self._loop.create_future()
        enqueue(caller)
        return entered

    def note(self, caller: int) -> None:
        self.times_s.append(now_s := time.perf_counter())
        self._loop.call_soon_threadsafe(self._waiting.pop(caller).set_result, now_s)
