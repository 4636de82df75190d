"""How far a node has seen the log go. An older copy of the log, or a lagging replica, no longer has all of it."""

from typing import Self

from msgspec import Struct

from latchlog.engine.log.reading import entries_at, includes
from latchlog.engine.model.commits import Head
from latchlog.engine.model.entries import EngineStarted
from latchlog.engine.model.errors import LatchlogError
from latchlog.engine.ports import LogReader
from latchlog.projections.state import State


class LogMissing(LatchlogError):
    """The store holds no log, or another one, in place of the log that this home has run."""

    def __init__(self, finding: str) -> None:
        super().__init__(
            f"this home has had a log, but {finding}. Going on without it would repeat work that was done. "
            "Put the log back, or `latchlog restore` a backup; to begin afresh, use a new home"
        )


class HighWaterMark(Struct, frozen=True):
    """`incarnations` are the log's up to `head`, or empty if they are not known."""

    head: Head
    incarnations: tuple[str, ...]

    @classmethod
    def of(cls, state: State, head: Head) -> Self:
        return cls(head, (*state.ended_incarnations.values(), state.incarnation))

    async def require_same_log(self, log: LogReader, name: str = "the store") -> None:
        """Raises unless the log is the marked one, or an older copy of it."""
        if await includes(log, self.head):
            return
        if not (first := await entries_at(log, [1])):
            raise LogMissing(f"{name} is empty")
        if self.incarnations and isinstance(first[0], EngineStarted) and first[0].incarnation not in self.incarnations:
            raise LogMissing(f"{name} holds another log")

    async def is_lost(self, log: LogReader, state: State) -> bool:
        """Whether the log has lost commits up to the mark. A new incarnation has dealt with any loss already."""
        await self.require_same_log(log)
        is_new_incarnation = self.incarnations and state.incarnation not in self.incarnations
        return not is_new_incarnation and not await includes(log, self.head)
