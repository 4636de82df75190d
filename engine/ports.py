"""What the engine needs from the world, and what it offers the adapters that feed it."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Protocol, TypeVar

from latchlog.engine.model.commits import PAGE_BYTES, Commit, Head
from latchlog.engine.model.definitions import Definitions
from latchlog.engine.model.entries import NotificationRequested, Report, TaskEnded, TaskStarted
from latchlog.engine.model.launches import Launch
from latchlog.engine.model.records import Job, RecordQuery, Resolved, Run
from latchlog.engine.model.views import NodeView
from latchlog.engine.rules.decision import FinishedJobs
from latchlog.engine.rules.transaction import Transaction
from latchlog.projections.state import State

T = TypeVar("T")


class Clock(Protocol):
    def now(self) -> datetime:
        """The wall time, in UTC."""

    def elapsed_s(self) -> float:
        """Seconds on a clock that is never set."""


class LogReader(Protocol):
    """Reads what is durable. Its methods raise `Unavailable` when the store fails."""

    async def head(self) -> Head: ...

    async def read(self, after: int, most_bytes: int = PAGE_BYTES) -> list[Commit]:
        """The commits that hold positions beyond `after`, in order: at least one, if there is one, and no more once
        `most_bytes` are reached."""


class LogStore(LogReader, Protocol):
    async def append(self, commit: Commit) -> None:
        """Returns once the commit is durable. If it raises `Unavailable`, the commit may or may not be stored."""


class SharedValues(Protocol):
    """Small values that must stay out of the log and still reach every node, by space and key.

    A space is a plain lower-case word. A change is durable when its call returns. Failures raise `Unavailable`."""

    async def items(self, space: str) -> dict[str, bytes]: ...

    async def put(self, space: str, key: str, value: bytes) -> None: ...

    async def update(self, space: str, items: Mapping[str, bytes | None]) -> None:
        """Puts many values in one step, and removes each key whose value is None."""

    async def initialize(self, space: str, key: str, value: bytes) -> None:
        """Stores the one value of a space, unless it has it already. Of several processes that try, one succeeds."""

    async def delete(self, space: str, key: str, only: bytes | None = None) -> None:
        """Removes a key. With `only`, it stays if it has another value by now."""

    def watch(self, space: str) -> AsyncGenerator[dict[str, bytes], None]:
        """Yields the items now, and again after changes made on any node."""


class Election(Protocol):
    """Chooses the one node whose appends the store accepts."""

    nodes: list[NodeView]
    # Called when the log has grown, or something was learnt about the nodes.
    on_news: Callable[[], None]
    # A replica that may have lagged was promoted, and the leader who could tell has not come back.
    may_have_lost_commits: bool

    @property
    def leads(self) -> bool: ...

    async def campaign(self, *, oust: bool = False) -> bool:
        """Takes the lead if it is vacant, or to `oust` the leader. From then on no earlier leader can append."""

    def step_down(self) -> None: ...

    async def forget(self, node: str) -> None:
        """Takes a node off the list, until it is heard from again."""


class History(FinishedJobs, Protocol):
    """A disposable cache over the log: snapshots, the jobs and runs that left memory, and where each event name occurs.

    What is added can be found at once, and reaches the disk with the next `save`."""

    async def check(self, log: LogReader) -> None:
        """Forgets what is unsaved, and everything if it was made from another log."""

    async def snapshot(self, position: int | None = None) -> State | None:
        """The newest usable snapshot that is not beyond `position`."""

    def add(self, records: Mapping[int, Job | Run]) -> None: ...

    async def save(self, head: Head, state: State | None = None) -> None:
        """Writes what was added in the background, with a snapshot of `state`, which is at `head`, if given."""

    async def records(self, query: RecordQuery) -> list[Job | Run]: ...

    async def count(self, query: RecordQuery, *, without: Collection[int]) -> Counter[str]:
        """How many records of each definition match, whatever the query's limit, leaving out those ids."""

    async def spans(self, event: str) -> list[tuple[int, int | None]]:
        """Ranges (after, until) outside which no entry names the event. The last is open-ended."""


class Host(Protocol):
    """The running engine, as its adapters see it."""

    def report(self, report: Report) -> Awaitable[None]:
        """Queues a report at once, in call order. The result is ready when it is durable, however long the store is
        away, and is cancelled if the engine stops first. Awaiting it is optional."""

    def transact(self, work: Callable[[Transaction], T]) -> Awaitable[T]:
        """Runs `work` in its turn among the inputs, and gives its result once what it recorded is durable."""

    async def read(self, view: Callable[[State], T]) -> T:
        """Calls `view`, which must copy what it returns, and answers once the state it saw is durable."""

    def watch_definitions(self) -> AsyncIterator[Definitions]:
        """Yields the durable definitions now, and again whenever they change."""


class SourceHost(Protocol):
    """The engine as a source of events sees it, from the engine's own process or from an agent."""

    def report(self, report: Report) -> Awaitable[None]:
        """Queues a report at once, in call order. The result is ready when it is durable."""

    def watch_definitions(self) -> AsyncIterator[Definitions]:
        """Yields the durable definitions now, and again whenever they change."""

    async def signatures(self, event: str) -> dict[str, str]:
        """What has already raised the event: the signature that the log holds for each `source`."""


class EventSource(Protocol):
    async def __call__(self, host: SourceHost, *, leading: bool) -> None:
        """Reports what happens outside the engine, until it is cancelled. `adapters/app.py` lists the sources.

        On a node that is not `leading`, it takes in nothing new and only finishes what it had begun."""


class Launcher(Protocol):
    """Runs tasks and reports `TaskStarted` and `TaskEnded` for each to the host. No method blocks or raises."""

    def launch(self, launch: Launch) -> None:
        """Starts the tasks, unless they were started before."""

    def stop(self, task_id: str) -> None:
        """Ends a task and all its processes. Repeating it, or naming a task that has ended, does nothing."""


class Runner(Launcher, Protocol):
    async def recover(self, launches: Sequence[Launch], open_ids: Collection[str]) -> list[TaskStarted | TaskEnded]:
        """Takes up the launches the log shows as open, and returns what is already known to have happened.

        `open_ids` are their tasks that the log has no end for. Those still running are reported later, and a launch
        that never happened is made now. Called at start, and again after the engine rebuilds from a store failure.
        The spool keeps what is returned until `recovered` is called."""

    def recovered(self) -> None:
        """Lets the spool forget what `recover` returned, which is now durable."""


class Notifier(Protocol):
    def send(self, notification: NotificationRequested, stable_id: str) -> None:
        """Sends it in the background, with retries, and reports `NotificationEnded`. Ignores one under way."""


class Vault(Protocol):
    async def store(self, name: str, value: str) -> str:
        """Keeps a secret durably and returns its version, which is the same for the same name and value."""

    def reveal(self, text: Resolved) -> str:
        """Joins the pieces with their secrets filled in. Raises `LatchlogError` if one is not there."""

    def values(self) -> Collection[str]:
        """Every secret value, to be masked in output."""
