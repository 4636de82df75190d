"""How far a node has seen the log go. A store that falls back to a lagging replica no longer has all of it."""

from typing import Self

from msgspec import Struct

from latchlog.engine.log.reading import includes
from latchlog.engine.model.commits import Head
from latchlog.engine.ports import LogReader
from latchlog.projections.state import State


class HighWaterMark(Struct, frozen=True):
    head: Head
    incarnations: tuple[str, ...]

    @classmethod
    def of(cls, state: State, head: Head) -> Self:
        return cls(head, (*state.ended_incarnations.values(), state.incarnation))

    async def is_lost(self, log: LogReader, state: State) -> bool:
        """Whether the log has lost commits up to the mark.

        An incarnation that is new to this node has dealt with any loss already, or belongs to another log.
        """
        return state.position > 0 and state.incarnation in self.incarnations and not await includes(log, self.head)
