"""The times at which the engine next has something to decide."""

from collections.abc import Callable
from datetime import datetime, timedelta
from heapq import heapify, heappop, heappush
from typing import cast

from msgspec import Struct

from latchlog.engine.model.entries import TimerKind
from latchlog.engine.model.structs import quick_to_set


@quick_to_set
class Timers(Struct, gc=False):
    """A heap that leaves cancelled timers in place until they reach the top. Equal times fire in the order set."""

    live: dict[str, tuple[datetime, int, str]] = {}
    heap: list[tuple[datetime, int, str]] = []
    serial: int = 0

    def set(self, kind: TimerKind, subject: int | str, due: datetime) -> None:
        self.serial += 1
        name = f"{kind}:{subject}"
        replaced = name in self.live
        self.live[name] = timer = (due, self.serial, name)
        heappush(self.heap, timer)
        if replaced:
            self._prune()

    def cancel(self, kind: TimerKind, subject: int | str) -> None:
        if self.live.pop(f"{kind}:{subject}", None) is not None:
            self._prune()

    def shift(self, by: timedelta, applies: Callable[[TimerKind, str], bool]) -> None:
        """Moves the timers to whose kind and subject it `applies`."""
        for name, (due, serial, _) in self.live.items():
            kind, _, subject = name.partition(":")
            if applies(cast(TimerKind, kind), subject):
                self.live[name] = (due + by, serial, name)
        self.heap[:] = sorted(self.live.values())

    def is_set(self, kind: TimerKind, subject: int | str) -> bool:
        return f"{kind}:{subject}" in self.live

    def due(self, kind: TimerKind, subject: int | str) -> datetime | None:
        timer = self.live.get(f"{kind}:{subject}")
        return None if timer is None else timer[0]

    def any_before(self, moment: datetime) -> bool:
        return bool(self.heap) and self.heap[0][0] < moment

    def first(self) -> tuple[TimerKind, str, datetime]:
        due, _, name = self.heap[0]
        kind, _, subject = name.partition(":")
        return cast(TimerKind, kind), subject, due

    def _prune(self) -> None:
        heap, live = self.heap, self.live
        if len(heap) > 2 * len(live) + 64:
            heap[:] = [timer for timer in heap if live.get(timer[2]) == timer]
            heapify(heap)
        while heap and live.get(heap[0][2]) != heap[0]:
            heappop(heap)
