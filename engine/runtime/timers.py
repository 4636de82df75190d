"""The commit loop's dealings with real time: noticing that the clock was set, and sleeping until something is due."""

import asyncio
from collections import deque
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from latchlog.engine.model.entries import UNSTAMPED, ClockJumped
from latchlog.engine.ports import Clock
from latchlog.engine.rules.decide import decide_report
from latchlog.engine.rules.decision import Decision

# The wall clock may be set while the engine sleeps.
LONGEST_SLEEP_S = 5.0
# A smaller difference between two readings of the clocks may be only a delay between the readings.
LEAST_STEP_S = 5.0
MOST_JUMPS_KEPT = 16


class _Jump(NamedTuple):
    """A jump of the clock, with what the clock read before it and where the log then ended."""

    seconds: float
    before: datetime
    position: int

    def precedes(self, last_time: datetime, last_position: int) -> bool:
        """Whether the log's last entry was written after it. Nodes' clocks differ a little, hence the half."""
        is_on_new_clock = self.seconds < 0 or last_time > self.before + timedelta(seconds=self.seconds / 2)
        return last_position > self.position and is_on_new_clock


class ClockWatch:
    """Notices that the wall clock was set, by comparing it with the steady one."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._reading = (clock.now(), clock.elapsed_s())
        # Where the last jump stands in the log, and the reading before it.
        self._jump: tuple[int, tuple[datetime, float]] | None = None
        self._position_at_reading = 0
        # The latest jumps, for a takeover to tell which of them no leader logged.
        self._jumps: deque[_Jump] = deque(maxlen=MOST_JUMPS_KEPT)

    def look(self, position: int) -> datetime:
        """The time, for a node that does not lead yet and has seen the log up to `position`. It remembers any jump."""
        now = self.now(None)
        self._position_at_reading = position
        return now

    def jumped_since(self, last_time: datetime, last_position: int) -> float:
        """By how many seconds this node has seen the clock set since the log's last entry."""
        unlogged = takewhile(lambda jump: not jump.precedes(last_time, last_position), reversed(self._jumps))
        return round(sum(jump.seconds for jump in unlogged), 3)

    def now(self, d: Decision | None) -> datetime:
        """The time, after remembering any jump since the last reading and, in a decision, giving it to the rules."""
        then, then_s = self._reading
        now, now_s = self._reading = (self._clock.now(), self._clock.elapsed_s())
        if abs(jump_s := (now - then).total_seconds() - (now_s - then_s)) > LEAST_STEP_S:
            position = self._position_at_reading if d is None else d.state.position - len(d.entries)
            self._jumps.append(_Jump(jump_s, then, position))
            if d is not None:
                self._jump = (d.state.position + 1, (then, then_s))
                decide_report(d, ClockJumped(*UNSTAMPED, round(jump_s, 3)), now)
        return now

    def log_ends_at(self, position: int) -> None:
        """Takes back the last jump if it was lost with a failed commit, so that it is noticed again."""
        if self._jump is not None and position < self._jump[0]:
            self._reading = self._jump[1]
        self._jump = None


class Sleeper:
    """Lets the driving task sleep until an input comes or a timer is due."""

    def __init__(self, clock: Clock) -> None:
        self.asleep: asyncio.Future[None] | None = None
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_due: datetime | None = None

    def sleep(self, until: datetime | None = None) -> asyncio.Future[None]:
        # An alarm that rings early does no harm, so it is moved only to ring sooner.
        if until is not None and (self._alarm_due is None or until < self._alarm_due):
            self.cancel_alarm()
            delay_s = min((until - self._clock.now()).total_seconds(), LONGEST_SLEEP_S)
            self._alarm = self._loop.call_later(max(delay_s, 0), self._ring)
            self._alarm_due = until
        self.asleep = self._loop.create_future()
        return self.asleep

    def wake(self) -> None:
        asleep, self.asleep = self.asleep, None
        if asleep is not None and not asleep.done():
            asleep.set_result(None)

    def cancel_alarm(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
        self._alarm = self._alarm_due = None

    def _ring(self) -> None:
        self.cancel_alarm()
        self.wake()
