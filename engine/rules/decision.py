"""The workspace of a decision: the entries written so far, and the steps still to take."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from typing import Concatenate, ParamSpec, Protocol, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from latchlog.engine.model.commands import BaseCommand, Command
from latchlog.engine.model.entries import ENGINE, UNSTAMPED, BaseEntry, CommandAccepted
from latchlog.engine.model.records import Job, Origin, Run, Source
from latchlog.engine.model.statuses import Status
from latchlog.engine.model.steps import Execute, Step
from latchlog.projections.evolve import FOLDS
from latchlog.projections.state import State

E = TypeVar("E", bound=BaseEntry)
P = ParamSpec("P")


class FinishedJobs(Protocol):
    """The jobs and runs that have left memory. Like the state, it is a fold over the entries so far."""

    def job(self, id: int) -> Job | None: ...

    def jobs(self, ids: Collection[int]) -> dict[int, Job]:
        """Those of the jobs that it has, by id. For many, this is quicker than asking for each."""

    def run(self, id: int) -> Run | None: ...

    def newest(self, definition: str, statuses: Collection[Status]) -> Iterator[Job]:
        """The definition's jobs in one of the statuses, newest first."""


class RuleFault(Struct, frozen=True):
    """An input or a step that the rules are known to fail on. `quiet`: setting it aside in full has failed too."""

    subject: object
    error: str
    quiet: bool = False


class Decision:
    """What a rule reads the state from, and writes its entries to.

    Each entry is folded as it is written, so later steps see it. A rule that refuses does so before it writes.
    `actor` is who gave the input, and `source` is set while a command that the engine fired is carried out.
    `cause` is the position that the next entry will name; it is absent until the input is written.
    """

    __slots__ = (
        "actor",
        "ahead",
        "cause",
        "entries",
        "faults",
        "finished",
        "firings",
        "now",
        "queues",
        "runs",
        "source",
        "state",
        "steps",
    )

    def __init__(self, state: State, finished: FinishedJobs) -> None:
        self.state = state
        self.finished = finished
        self.entries: list[BaseEntry] = []
        self.now = UNSTAMPED[1]
        self.actor = ENGINE
        self.cause: int | None = None
        self.source: Source | None = None
        # Lists of commands to fire as soon as the present rule is done. Each yields its commands one at a time.
        self.firings: deque[Iterator[Execute]] = deque()
        # A rerun's steps, and those taken up from the backlog. They go before the backlog, and new steps go behind it.
        self.ahead: deque[Step] = deque()
        self.steps: deque[Step] = deque()
        # The queues to start jobs from once no step is left, each with its cause.
        self.queues: dict[str, int] = {}
        # Likewise the runs that may be done or stuck. A command that adds one queues a step too.
        self.runs: dict[int, int] = {}
        # What to set aside, by the position that the log has when it comes up.
        self.faults: dict[int, RuleFault] = {}

    def record(self, entry: BaseEntry) -> None:
        state = self.state
        FOLDS[type(entry)](state, entry)
        state.position = entry.position
        self.entries.append(entry)

    def emit(
        self, kind: Callable[Concatenate[int, datetime, str, int | None, P], E], /, *args: P.args, **kwargs: P.kwargs
    ) -> E:
        """Writes a consequence, in the engine's name."""
        entry = kind(self.state.position + 1, self.now, ENGINE, self.cause, *args, **kwargs)
        self.record(entry)
        return entry

    def act(
        self, kind: Callable[Concatenate[int, datetime, str, int | None, P], E], /, *args: P.args, **kwargs: P.kwargs
    ) -> E:
        """Writes what a command asked for, in its actor's name, as the cause of what follows."""
        entry = kind(self.state.position + 1, self.now, self.actor, self.cause, *args, **kwargs)
        self.record(entry)
        self.cause = entry.position
        return entry

    def accept(self, command: BaseCommand) -> None:
        """Ends a command's checks. One from outside becomes the input; a fired or resumed one is logged already."""
        if self.source is None and self.cause is None:
            self.act(CommandAccepted, cast(Command, command))

    def admit(self, report: BaseEntry) -> None:
        """Writes a report as the input."""
        self.cause = position = self.state.position + 1
        self.record(replace(report, position=position, time=self.now))

    def origin(self) -> Origin:
        """The origin of what the present command or report brings about."""
        if self.source is not None:
            return self.source.origin
        return Origin(self.because, 0, None, self.requesters(self.actor))

    def requesters(self, actor: str) -> tuple[str, ...]:
        """Whom an origin names for what the actor brings about. Without approvals, the log is spared the name."""
        return (actor,) if self.state.has_approvals and actor != ENGINE else ()

    def drop_consequences(self) -> None:
        self.firings.clear()
        self.ahead.clear()
        self.steps.clear()
        self.runs.clear()
        self.queues.clear()

    def dispatch(self, queue: str) -> None:
        self.queues[queue] = self.cause or 0

    @property
    def is_resuming(self) -> bool:
        """Whether the command being checked was accepted in an earlier slice. Ask before `accept`."""
        return self.source is None and self.cause is not None

    @property
    def has_steps_left(self) -> bool:
        return bool(self.steps or self.ahead or self.state.backlog)

    @property
    def because(self) -> int:
        """The cause, for use once the input is written."""
        return self.cause or 0
