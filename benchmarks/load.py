"""Applies load, flat out or at a fixed rate, and times each call."""

import asyncio
import math
import random
import time
from array import array
from collections.abc import Awaitable, Callable, MutableSequence, Sequence

from benchmarks.trial import Failed, Trial

# Takes the caller's number, and returns once what it sent is acknowledged.
Call = Callable[[int], Awaitable[object]]
Clock = Callable[[], float]

# A share of the duration. It covers imports and connecting, and a new write-ahead log's growth, which slows fsync.
WARM_UP = 0.3
# A side that can't keep up with a fixed rate is given up on once it is this far behind.
MOST_LAG_S = 30.0
# Gaps vary over a whole polling interval, so that calls don't fall into step with a peer that polls.
IDLE_GAP_S = (0.002, 0.012)


async def drive(
    trial: Trial, call: Call, callers: int = 1, *, each: int = 1, finish: Callable[[], Awaitable[None]] | None = None
) -> int:
    """Records the rate, percentiles and memory. A call does `each` things, and the number done is returned.

    `finish` waits for work that is still under way, and is part of the time taken."""
    rate, duration_s = trial.settings.rate, trial.settings.duration_s

    async def run(for_s: float) -> Sequence[float]:
        latencies_s = await (at_rate(call, callers, for_s, rate) if rate else flat_out(call, callers, for_s))
        if finish:
            await finish()
        return latencies_s

    untimed = len(await run(WARM_UP * duration_s))
    with trial.timed():
        latencies_s = await run(duration_s)
    trial.record_rate(len(latencies_s) * each)
    trial.record_memory()
    trial.record(**percentiles(latencies_s))
    return (untimed + len(latencies_s)) * each


async def drive_idle(trial: Trial, call: Callable[[int], Awaitable[float]]) -> int:
    """Makes one call at a time, after a rest. A call gives the time at which its callable was entered."""
    await call(0)
    gaps, latencies_s = random.Random(0), list[float]()
    # Rests take most of the time, and a 99th percentile needs its samples.
    end_s = time.perf_counter() + 2 * trial.settings.duration_s
    with trial.timed():
        while not latencies_s or time.perf_counter() < end_s:
            await asyncio.sleep(gaps.uniform(*IDLE_GAP_S))
            sent_s = time.perf_counter()
            latencies_s.append(await call(0) - sent_s)
    trial.figures = percentiles(latencies_s)
    return 1 + len(latencies_s)


async def flat_out(call: Call, callers: int, duration_s: float) -> Sequence[float]:
    """Each caller sends again as soon as it is answered."""
    latencies_s: MutableSequence[float] = array("d")
    now, note = time.perf_counter, latencies_s.append
    end_s = now() + duration_s

    async def keep_calling(caller: int) -> None:
        sent_s = now()
        while True:
            await call(caller)
            answered_s = now()
            note(answered_s - sent_s)
            if answered_s >= end_s:
                return
            sent_s = answered_s

    await asyncio.gather(*map(keep_calling, range(callers)))
    return latencies_s


async def _sleep_closely(delay_s: float) -> None:
    """The loop's own timers are rounded to a millisecond, which would be counted as latency."""
    await asyncio.to_thread(time.sleep, delay_s)


async def at_rate(
    call: Call,
    callers: int,
    duration_s: float,
    rate: float,
    now: Clock = time.perf_counter,
    sleep: Callable[[float], Awaitable[None]] = _sleep_closely,
) -> Sequence[float]:
    """Call n is due at n / rate whatever became of the others, and its latency counts from then."""
    latencies_s: MutableSequence[float] = array("d")
    total, began_s, turn = max(1, round(rate * duration_s)), now(), asyncio.Lock()
    numbers = iter(range(1, total + 1))

    async def keep_calling(caller: int) -> None:
        for number in numbers:
            due_s = began_s + number / rate
            if now() < due_s:
                async with turn:
                    if (early_s := due_s - now()) > 0:
                        await sleep(early_s)
            elif now() - due_s > MOST_LAG_S:
                raise Failed(f"it fell {MOST_LAG_S:.0f} s behind {rate:,g} calls a second, at {number:,} of {total:,}")
            await call(caller)
            latencies_s.append(now() - due_s)

    await asyncio.gather(*map(keep_calling, range(callers)))
    return latencies_s


def percentiles(latencies_s: Sequence[float]) -> dict[str, float]:
    """By nearest rank, so each is a latency that really occurred."""
    ordered = sorted(latencies_s)
    ranks = {"p50_s": 50, "p90_s": 90, "p99_s": 99, "max_s": 100}
    return {name: ordered[math.ceil(len(ordered) * rank / 100) - 1] for name, rank in ranks.items()}
