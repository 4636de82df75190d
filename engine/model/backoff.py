"""Waits that grow between the tries of something that keeps failing."""

from collections.abc import Sequence
from typing import Self


class Backoff:
    """Gives the delays in order, then repeats the last. The caller does the waiting."""

    def __init__(self, delays_s: Sequence[float]) -> None:
        self._delays_s = delays_s
        self.failures = 0

    @classmethod
    def doubling(cls, *, first_s: float, longest_s: float) -> Self:
        delays_s = [first_s]
        while delays_s[-1] < longest_s:
            delays_s.append(min(2 * delays_s[-1], longest_s))
        return cls(delays_s)

    def next_delay_s(self) -> float:
        """Counts a failure, and says how long to wait before the next try."""
        self.failures += 1
        return self._delays_s[min(self.failures, len(self._delays_s)) - 1]

    def reset(self) -> None:
        self.failures = 0
