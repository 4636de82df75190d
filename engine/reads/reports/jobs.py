"""How the attempts of each job definition went: how many succeeded, and how long they took."""

from collections import Counter
from collections.abc import AsyncIterator
from datetime import datetime
from math import ceil
from statistics import median
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from latchlog.engine.log.feed import Selection
from latchlog.engine.log.reading import entries_at
from latchlog.engine.log.source import ReadSource
from latchlog.engine.model.entries import ENGINE, JobStatusChanged
from latchlog.engine.model.reports import JobStatistics
from latchlog.engine.model.statuses import ACTIVE, FAILED, FINISHED_OK, RUNNING, START_ATTEMPTED, UNKNOWN
from latchlog.engine.reads.reports.period import selected_pages

LEAST_FOR_A_TREND = 4
# An attempt's start is looked for among this many of its job's entries.
MOST_LOOKED_BACK = 2_000
_STARTING = frozenset({START_ATTEMPTED, RUNNING})


class EndedAttempt(Struct, frozen=True, gc=False):
    """`seconds` is absent if it failed before it could start."""

    definition: str
    succeeded: bool
    ended_at: datetime
    seconds: float | None


class Attempts:
    """Follows jobs' statuses. `position` is how far it has looked."""

    def __init__(self, source: ReadSource, position: int = 0) -> None:
        self.position = position
        self._source = source
        self._starts: dict[int, datetime] = {}

    async def ended(self, selection: Selection) -> AsyncIterator[EndedAttempt]:
        """The attempts that have ended since the last call."""
        last = await self._source.read(lambda state: state.position)
        selection = replace(selection, types=["job.status_changed"])
        async for entries in selected_pages(self._source, selection, self.position):
            for entry in cast(list[JobStatusChanged], entries):
                if entry.status in _STARTING:
                    self._starts[entry.job] = entry.at or entry.time
                elif _is_end(entry):
                    start = self._starts.pop(entry.job, None) or await self._earlier_start(entry)
                    end = entry.at or entry.time
                    seconds = None if start is None else max(0.0, (end - start).total_seconds())
                    yield EndedAttempt(entry.definition, entry.status is FINISHED_OK, end, seconds)
                self.position = entry.position
        self.position = max(self.position, last)

    async def _earlier_start(self, end: JobStatusChanged) -> datetime | None:
        """The start of an attempt that was already running when the period began."""
        positions = await self._source.record(end.job, lambda job: [at for at in job.positions if at < end.position])
        for entry in reversed(await entries_at(self._source.log, (positions or [])[-MOST_LOOKED_BACK:])):
            if isinstance(entry, JobStatusChanged) and entry.status in _STARTING:
                return entry.at or entry.time
            if isinstance(entry, JobStatusChanged) and entry.status not in ACTIVE:
                break
        return None


async def job_statistics(source: ReadSource, selection: Selection) -> list[JobStatistics]:
    attempts = Counter[str]()
    successes = Counter[str]()
    durations: dict[str, list[float]] = {}
    async for attempt in Attempts(source).ended(selection):
        name = attempt.definition
        attempts[name] += 1
        successes[name] += attempt.succeeded
        if attempt.succeeded and attempt.seconds is not None:
            durations.setdefault(name, []).append(attempt.seconds)
    return [_statistics(name, attempts[name], successes[name], durations.get(name, [])) for name in sorted(attempts)]


def _is_end(entry: JobStatusChanged) -> bool:
    if entry.status is UNKNOWN or entry.reason == "retry":
        return True
    return entry.actor == ENGINE and entry.status in (FINISHED_OK, FAILED)


def _statistics(name: str, attempts: int, succeeded: int, durations: list[float]) -> JobStatistics:
    ranked = sorted(durations)

    def percentile(percent: int) -> float | None:
        """By nearest rank, so it is a duration that an attempt really had."""
        return ranked[ceil(len(ranked) * percent / 100) - 1] if ranked else None

    return JobStatistics(
        definition=name,
        attempts=attempts,
        succeeded=succeeded,
        failed=attempts - succeeded,
        success_rate=succeeded / attempts,
        p50_seconds=percentile(50),
        p90_seconds=percentile(90),
        p99_seconds=percentile(99),
        max_seconds=percentile(100),
        trend=_trend(durations),
    )


def _trend(durations: list[float]) -> float | None:
    half = len(durations) // 2
    if len(durations) < LEAST_FOR_A_TREND or not (earlier := median(durations[:half])):
        return None
    return median(durations[-half:]) / earlier - 1
