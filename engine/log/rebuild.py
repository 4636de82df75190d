"""State from the log."""

from collections.abc import AsyncIterator, Callable

from latchlog.engine.log.chain import Broken, Chain
from latchlog.engine.log.snapshots import is_snapshot_due
from latchlog.engine.model.commits import Commit, CorruptLog, Head, decode
from latchlog.engine.model.entries import Entry
from latchlog.engine.ports import History, LogReader
from latchlog.projections.evolve import evolve
from latchlog.projections.state import State

WORTH_A_LAST_SNAPSHOT = 2_000


class Projector:
    """Keeps a state at the end of a commit, and the history index beside it."""

    def __init__(self, state: State, head: Head, history: History | None) -> None:
        self.state = state
        self.head = head
        self.history = history
        self.snapshot_position = state.position

    async def catch_up(
        self,
        log: LogReader,
        progress: Callable[[int], None] | None = None,
        *,
        until: int | None = None,
        on_folded: Callable[[list[Entry]], None] | None = None,
    ) -> None:
        """Folds to the end of the log, or of the page that holds the position `until`."""
        async for page in pages(log, self.head.position):
            _check_chain(page, self.head)
            entries = fold(self.state, b"".join(commit.data for commit in page))
            if self.state.position != page[-1].last:
                raise _damaged_after(self.head.position)
            self.state.effects.clear()
            if on_folded is not None:
                on_folded(entries)
            await self.reached(page[-1].head)
            if progress is not None:
                progress(self.head.position)
            if until is not None and self.head.position >= until:
                return

    async def reached(self, head: Head) -> None:
        """The state is now durable up to `head`."""
        state = self.state
        self.head = head
        due = is_snapshot_due(state, self.snapshot_position)
        if self.history is not None and (due or state.retired):
            self.history.add(state.retired)
            state.retired.clear()
            await self.history.save(head, state if due else None)
        state.retired.clear()
        if due:
            self.snapshot_position = head.position

    async def close(self) -> None:
        """Takes a last snapshot, if that will make the next start noticeably quicker."""
        if self.history is not None and self.head.position - self.snapshot_position >= WORTH_A_LAST_SNAPSHOT:
            await self.history.save(self.head, self.state)


async def rebuild(log: LogReader, history: History | None = None) -> Projector:
    """Folds the log: all of it or, given the history index, what came after its newest snapshot."""
    state = None
    if history is not None:
        await history.check(log)
        state = await history.snapshot()
    head = Head() if state is None else (await log.read(state.position - 1, 0))[0].head
    projector = Projector(state or State(), head, history)
    await projector.catch_up(log)
    return projector


async def pages(log: LogReader, after: int) -> AsyncIterator[list[Commit]]:
    while page := await log.read(after):
        yield page
        after = page[-1].last


def fold(state: State, data: bytes) -> list[Entry]:
    try:
        entries = decode(data)
        evolve(state, entries)
        return entries
    except (LookupError, ValueError) as error:
        place = f"an entry after position {state.position}"
        raise CorruptLog(f"{place} does not follow from those before it ({error!r}); run `latchlog verify`") from error


def _check_chain(page: list[Commit], previous: Head) -> None:
    chain = Chain(previous)
    try:
        for commit in page:
            chain.add(commit)
    except Broken as error:
        raise _damaged_after(chain.head.position) from error


def _damaged_after(position: int) -> CorruptLog:
    return CorruptLog(f"the log is damaged or was altered after position {position}; run `latchlog verify`")
