"""The state as it was at a position or a time."""

from datetime import UTC, datetime

from latchlog.engine.audit.chain import Chain, pages_between, slices
from latchlog.engine.log import decode
from latchlog.engine.model.errors import Refused
from latchlog.engine.ports import History, LogReader
from latchlog.engine.rebuild import fold
from latchlog.projections.state import State

# A position, or a time, which is in UTC unless it has a zone.
Moment = int | datetime


async def position_at(log: LogReader, moment: Moment) -> int:
    """For a time, the last entry written at or before it. Where the clock was set back, it is one such crossing."""
    end = (await log.head()).position
    if not isinstance(moment, datetime):
        if not isinstance(moment, int) or not 0 <= moment <= end:
            raise Refused("not_found", f"there is no position {moment!r:.40}; the log ends at {end}")
        return moment
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    low, high = 0, end
    while low < high:
        middle = (low + high + 1) // 2
        commit = (await log.read(middle - 1, 0))[0]
        lines = commit.data.split(b"\n")
        while low < high and commit.first <= middle <= commit.last:
            if decode(lines[middle - commit.first])[0].time <= moment:
                low = middle
            else:
                high = middle - 1
            middle = (low + high + 1) // 2
    return low


async def state_at(log: LogReader, history: History, moment: Moment) -> State:
    """The state just after that entry, folded from the nearest snapshot."""
    position = await position_at(log, moment)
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
