"""The times at which the engine next has something to decide."""

from datetime import datetime
from heapq import heapify, heappop, heappush
from typing import cast

from msgspec import Struct

from latchlog.engine.model.entries import TimerKind


class Timers(Struct):
    """A heap that leaves cancelled timers in place until they reach the top. Equal times fire in the order set."""

    serials: dict[str, int] = {}
    heap: list[tuple[datetime, int, str]] = []
    serial: int = 0

    def set(self, kind: TimerKind, subject: int | str, due: datetime) -> None:
        self.serial += 1
        name = f"{kind}:{subject}"
        replaced = name in self.serials
        self.serials[name] = self.serial
        heappush(self.heap, (due, self.serial, name))
        if replaced:
            self._prune()

    def cancel(self, kind: TimerKind, subject: int | str) -> None:
        if self.serials.pop(f"{kind}:{subject}", None) is not None:
            self._prune()

    def is_set(self, kind: TimerKind, subject: int | str) -> bool:
        return f"{kind}:{subject}" in self.serials

    def first(self) -> tuple[TimerKind, str, datetime]:
        due, _, name = self.heap[0]
        kind, _, subject = name.partition(":")
        return cast(TimerKind, kind), subject, due

    def _prune(self) -> None:
        heap, serials = self.heap, self.serials
        if len(heap) > 2 * len(serials) + 64:
            heap[:] = [timer for timer in heap if serials.get(timer[2]) == timer[1]]
            heapify(heap)
        while heap and serials.get(heap[0][2]) != heap[0][1]:
            heappop(heap)
