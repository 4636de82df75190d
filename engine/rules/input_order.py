"""The order in which the engine gives its own inputs to the rules. Live running and simulation share it."""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from latchlog.engine.model.entries import (
    FORMAT_VERSION,
    UNSTAMPED,
    CascadeContinued,
    ClockJumped,
    EngineRecovered,
    EngineStarted,
    Report,
    TaskEnded,
    TaskStarted,
    TimerFired,
)
from latchlog.engine.rules.decide import RULES_VERSION, STEPS_PER_CONTINUATION
from latchlog.engine.rules.time.days import data_versions
from latchlog.projections.state import State

# A smaller difference between the wall clock and the steady one is drift, not a jump.
LEAST_JUMP_S = 30.0


def due_timer(state: State, now: datetime) -> TimerFired | None:
    heap = state.timers.heap
    return TimerFired(*UNSTAMPED, *state.timers.first()) if heap and heap[0][0] <= now else None


def continuation(state: State) -> CascadeContinued | None:
    return CascadeContinued(*UNSTAMPED, min(len(state.backlog), STEPS_PER_CONTINUATION)) if state.backlog else None


def jump_while_stopped(last_time: datetime | None, now: datetime, seen_s: float = 0) -> Iterator[ClockJumped]:
    """The jump, if the clock now reads well before the log's last entry, or a standby has seen it leap `seen_s` since.

    Whoever writes first after a stop must log it in the same commit, since its own entry hides the old time.
    """
    if last_time is None:
        return
    gap_s = (now - last_time).total_seconds()
    if gap_s < -LEAST_JUMP_S:
        yield ClockJumped(*UNSTAMPED, gap_s)
    elif (leap_s := min(seen_s, gap_s)) > LEAST_JUMP_S:
        yield ClockJumped(*UNSTAMPED, leap_s)


def start_up(
    state: State,
    now: datetime,
    last_time: datetime | None,
    incarnation: str,
    machine: str,
    outcomes: Iterable[TaskStarted | TaskEnded],
    first: Iterable[Report] = (),
    node: str = "",
    seen_jump_s: float = 0,
) -> Iterator[Report]:
    """The inputs of a start, each to be decided before the next is asked for.

    After `first`, what tasks did, the schedules' times, the expiries and the deadlines follow in the order they really
    happened. No job starts until the end.
    """
    versions = {"rules": RULES_VERSION, **data_versions()}
    yield EngineStarted(*UNSTAMPED, FORMAT_VERSION, state.incarnation or incarnation, machine, versions, node)
    yield from jump_while_stopped(last_time, now, seen_jump_s)
    yield from _rest_of_cascade(state)
    for report in first:
        yield report
        yield from _rest_of_cascade(state)
    happened = deque(_with_times(list(outcomes)))
    while (timer := due_timer(state, now)) is not None or happened:
        yield happened.popleft()[1] if timer is None or (happened and happened[0][0] <= timer.due) else timer
        yield from _rest_of_cascade(state)
    yield EngineRecovered(*UNSTAMPED)


def _with_times(outcomes: list[TaskStarted | TaskEnded]) -> list[tuple[datetime, TaskStarted | TaskEnded]]:
    """What tasks did, each with the time at which it takes its turn, earliest first.

    A lost task's own time is only when it was missed. It may have died at once, so it follows the last that is known of
    its job, and is not taken to have overrun.
    """
    lost = [report for report in outcomes if isinstance(report, TaskEnded) and report.lost]
    known = [(report.at, report) for report in outcomes if not (isinstance(report, TaskEnded) and report.lost)]
    known.sort(key=lambda pair: (pair[0], isinstance(pair[1], TaskEnded)))
    last_known = {report.job: at for at, report in known}
    guessed = [(last_known.get(report.job, datetime.min.replace(tzinfo=UTC)), report) for report in lost]
    return sorted([*known, *guessed], key=lambda pair: pair[0])


def _rest_of_cascade(state: State) -> Iterator[CascadeContinued]:
    """Nobody is waiting for an answer during a start, so no input need come between slices."""
    return iter(lambda: continuation(state), None)
