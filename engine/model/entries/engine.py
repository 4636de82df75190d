"""The engine's own entries: its starts and stops, commands, timers and cascades."""

from datetime import datetime
from typing import Literal

from latchlog.engine.model.commands import Command
from latchlog.engine.model.entries.base import (
    BaseEntry,
    CopyKind,
    TimerKind,
    Wording,
)
from latchlog.engine.model.records import (
    Origin,
)
from latchlog.engine.model.stored import StoredStep


class EngineStarted(BaseEntry, frozen=True, tag="engine.started"):
    """An engine began to write the log.

    `versions` names the rules and the time-zone and holiday data that the decisions after it used.
    `node` names the engine's home. The tasks requested after it belong to that node.
    """

    format: int
    incarnation: str
    machine: str
    versions: dict[str, str]
    node: str = ""


class EngineRecovered(BaseEntry, frozen=True, tag="engine.recovered"):
    """What happened while the engine was down is now in the log, and jobs may start."""


class EngineStopping(BaseEntry, frozen=True, tag="engine.stopping"):
    """No job starts from here until the engine has started again."""


class EngineStopped(BaseEntry, frozen=True, tag="engine.stopped"):
    """The engine stopped in good order."""


class EnginePaused(BaseEntry, frozen=True, tag="engine.paused"):
    """No job starts and no schedule fires until the engine is resumed."""


class EngineResumed(BaseEntry, frozen=True, tag="engine.resumed"):
    """A pause ended."""


class LogRestored(BaseEntry, frozen=True, tag="log.restored"):
    """Begins a new incarnation of the log, paused."""

    incarnation: str


class LogCopied(BaseEntry, frozen=True, tag="log.copied"):
    """The entry's actor began to take an export or a backup of the log."""

    kind: CopyKind


class ClockJumped(BaseEntry, frozen=True, tag="clock.jumped"):
    """The wall clock was set, by this many `seconds`."""

    seconds: float


class TimersShifted(BaseEntry, frozen=True, tag="timers.shifted"):
    """Every span of time that is running now ends `seconds` later by the clock, which was set by that much."""

    seconds: float


class CommandAccepted(BaseEntry, frozen=True, tag="command.accepted"):
    """Any command from outside but a raise or a clear, whose own entries are the input."""

    command: Command


class CommandRefused(BaseEntry, frozen=True, tag="command.refused"):
    """A command was refused. `unlogged` counts its actor's earlier refusals that the rate limit kept out."""

    reason: str
    message: Wording
    command: Command | None = None
    unlogged: int = 0


class AccessChanged(BaseEntry, frozen=True, tag="access.changed"):
    """The token with the name `token` was created or revoked. A deployer's has a `project`, `agents` and `uses`."""

    action: Literal["created", "revoked"]
    token: str
    role: str | None = None
    scope: tuple[str, ...] = ()
    project: str | None = None
    agents: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()


class TimerSet(BaseEntry, frozen=True, tag="timer.set"):
    """Sets a timer that no other entry implies."""

    kind: TimerKind
    subject: str
    due: datetime


class TimerFired(BaseEntry, frozen=True, tag="timer.fired"):
    """A deadline, expiry, window or schedule came due."""

    kind: TimerKind
    subject: str
    due: datetime


class CascadeDeferred(BaseEntry, frozen=True, tag="cascade.deferred"):
    """What a decision left of its cascade.

    `steps` go behind those that are deferred already, and `ahead` before them. `runs` and `queues`, each with its
    cause, are looked at once no step is left.
    """

    steps: tuple[StoredStep, ...]
    ahead: tuple[StoredStep, ...] = ()
    runs: dict[int, int] = {}
    queues: dict[str, int] = {}


class StepSetAside(BaseEntry, frozen=True, tag="cascade.set_aside"):
    """The rules failed on one step of a cascade, and went on without it."""

    step: StoredStep
    error: str
    quiet: bool = False


class CascadeContinued(BaseEntry, frozen=True, tag="cascade.continued"):
    """This many of the deferred `steps` were taken up."""

    steps: int


class TriggerFired(BaseEntry, frozen=True, tag="trigger.fired"):
    """A command the engine fires: the `number`th of its list, from 1, with tokens resolved but for `unresolved`.

    `superseded` says that an earlier command has restarted the job, so this one belongs to the attempt before.
    """

    kind: Literal["trigger", "raise", "on_clear", "on_completion"]
    number: int
    command: Command
    origin: Origin
    waiter: int | None = None
    unresolved: tuple[str, ...] = ()
    superseded: bool = False
