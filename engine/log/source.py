"""What reads are answered from: a log, the state it folds to, and the index of what has left that state."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TypeVar

from latchlog.engine.log.event_keys import EventKeys
from latchlog.engine.log.filtering import overlap
from latchlog.engine.log.index import ANY_EVENT, LogIndex, NoIndex, Range, joined, term
from latchlog.engine.log.redaction import Redactor, redactor_for
from latchlog.engine.log.revealing import reveal
from latchlog.engine.model.errors import Refused, Unavailable
from latchlog.engine.model.records import Job, RecordQuery, Run
from latchlog.engine.ports import History, LogReader
from latchlog.projections.state import State

T = TypeVar("T")


class ReadSource(ABC):
    """The same reads serve a running engine, a log at rest and a moment of the past, since each is a source."""

    def __init__(self, log: LogReader, history: History) -> None:
        self.log = log
        self.history = history
        self.index: LogIndex = NoIndex()
        self.keys: EventKeys | None = None

    @abstractmethod
    def read(self, view: Callable[[State], T]) -> Awaitable[T]:
        """Calls `view`, which must copy what it returns, and answers once the state it saw is durable."""

    def read_records(self, view: Callable[[State], T]) -> Awaitable[T]:
        """As `read`, for a view of finished jobs: `state.retired` holds each whose record the index has wrong."""
        return self.read(view)

    def now(self) -> datetime:
        return datetime.now(UTC)

    async def revealed(self, answer: T) -> T:
        """The answer with its private events decrypted."""
        return await reveal(self.keys, answer) if self.keys is not None and self.keys.in_use else answer

    async def redactor(self, globs: tuple[str, ...]) -> Redactor:
        """What hides the names outside a scope."""
        return await self.read(lambda state: redactor_for(state, globs))

    async def wait_beyond(self, position: int) -> None:
        """Returns once the log has grown past `position`."""
        raise Unavailable("no engine is running, so there is nothing to follow; start one with `latchlog serve`")

    async def wait_for_job(self, id: int) -> None:  # noqa: B027
        """Returns once the job is not live, or at once if the state never changes."""

    async def ranges_naming(self, event: str, whole: Range) -> list[Range]:
        """The parts of a range outside which nothing happened to the event."""
        # Spans are kept with the snapshots, so they are long. The index is finer, but may lag or not list the event.
        spans = overlap(joined((after, until or whole[1]) for after, until in await self.history.spans(event)), [whole])
        if not spans:
            return []
        return overlap(spans, await self.index.ranges([term("names", event), ANY_EVENT], (spans[0][0], spans[-1][1])))

    async def record(self, id: int, view: Callable[[Job | Run], T]) -> T | None:
        """A view of the job or run with that id, live or finished, if there is one."""

        def in_memory(state: State) -> tuple[int, list[T]]:
            found = state.waiter(id) or state.retired.get(id)
            return state.position, [] if found is None else [view(found)]

        end, views = await self.read_records(in_memory)
        if views:
            return views[0]
        if not 0 < id <= end:
            return None
        stored = await self.history.records(RecordQuery(kind="job", after=id - 1, before=id + 1))
        stored = stored or await self.history.records(RecordQuery(kind="run", after=id - 1, before=id + 1))
        return view(stored[0]) if stored else None

    async def job(self, id: int, view: Callable[[Job], T]) -> T:
        """A view of a job that must exist."""
        found = await self.record(id, lambda record: view(record) if isinstance(record, Job) else None)
        if found is None:
            raise Refused("not_found", f"there is no job {id}")
        return found


class StoredSource(ReadSource):
    """A log that no engine here is writing, with the state it folded to. Any `LogReader` will do."""

    def __init__(self, log: LogReader, history: History, state: State) -> None:
        super().__init__(log, history)
        self.state = state

    async def read(self, view: Callable[[State], T]) -> T:
        return view(self.state)
