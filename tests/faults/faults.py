"""The source of every mishap in a run."""

from collections import Counter


class Crash(BaseException):
    """The engine's process dies here."""


class Faults:
    """Each seed has its own rate, so that some runs are stormy and others get deep into their work."""

    def __init__(self, random):
        self.random = random
        self.rate = random.choice((0.002, 0.01, 0.03))
        self.seen = Counter()

    def strikes(self, fault, weight=1):
        struck = self.random.random() < self.rate * weight
        self.seen[fault] += struck
        return struck

    def may_crash(self, place, weight=0.5):
        if self.strikes(f"a crash {place}", weight):
            raise Crash
