"""The state as it was at a position or a time."""

from collections.abc import Sequence
from datetime import datetime

from latchlog.engine.audit.chain import Chain, pages_between, slices
from latchlog.engine.log.reading import entries_at, rising_ranges
from latchlog.engine.log.rebuild import fold
from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import Moment, zoned
from latchlog.engine.ports import History, LogReader
from latchlog.projections.state import State


async def position_at(log: LogReader, moment: Moment, set_back_at: Sequence[int]) -> int:
    """For a time, the last entry written at or before it. Time rises only between the positions in `set_back_at`."""
    end = (await log.head()).position
    if not isinstance(moment, datetime):
        if not isinstance(moment, int) or not 0 <= moment <= end:
            raise Refused("not_found", f"there is no position {moment!r:.40}; the log ends at {end}")
        return moment
    for after, until in reversed(rising_ranges(0, end, set_back_at)):
        if (found := await _last_by(log, after, until, zoned(moment))) > after:
            return found
    return 0


async def _last_by(log: LogReader, low: int, high: int, time: datetime) -> int:
    while low < high:
        middle = (low + high + 1) // 2
        found = await entries_at(log, [middle])
        low, high = (middle, high) if found and found[0].time <= time else (low, middle - 1)
    return low


async def state_at(log: LogReader, history: History, position: int) -> State:
    """The state just after that entry, folded from the nearest snapshot."""
    state = await history.snapshot(position) or State()
    chain = Chain((await log.read(state.position - 1, 0))[0].head if state.position else None)
    async for commits in slices(pages_between(log, state.position, position)):
        for commit in commits:
            chain.add(commit)
        data = b"".join(commit.data for commit in commits)
        fold(state, data.rsplit(b"\n", max(0, chain.head.position - position) + 1)[0])
        state.retired.clear()
        state.effects.clear()
    return state
