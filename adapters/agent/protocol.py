"""What an agent and the engine say to each other.

An agent connects, which opens a session and tells it all that it has. From then on it asks for news with a long poll,
and sends output and reports. If anything goes wrong it connects again, so no message is ever resent in a session.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from latchlog.engine.cluster.forwarding import REPORTS_PER_BATCH, RemoteReport
from latchlog.engine.model.definitions import FileRule
from latchlog.engine.model.launches import Launch
from latchlog.engine.model.limits import Limits
from latchlog.engine.model.records import Secret

# An agent can't split a report, so the limit on its requests is no setting.
REQUEST_BYTES = 64 * 2**20
PIECES_PER_REQUEST = 1_000
# Raised when agents learn something that tasks should not go without. The first release sends none.
AGENT_VERSION = 1

Id = Annotated[str, Meta(pattern=r"\A[0-9a-f]{1,64}\Z")]


class Hello(Struct, frozen=True):
    """Opens a session. `process` names this start of the agent, and `earlier` its home's starts before it."""

    process: Id
    earlier: list[Id]
    machine: Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f]{1,255}\Z")]
    version: int = 0


class Orders(Struct, frozen=True, omit_defaults=True):
    """The open launches of the jobs that have changed, and the ids of their tasks that are open or must stop.

    `secrets` holds the values that those launches use, by version, and `unreadable` the reason for each that is
    missing. `file_rules`, by event, are there when the definitions have changed, and `dated_events` are those
    of their events that are keyed by date."""

    launches: list[Launch] = []
    open_ids: list[str] = []
    stops: list[str] = []
    secrets: dict[str, str] = {}
    unreadable: dict[str, str] = {}
    file_rules: dict[str, tuple[FileRule, ...]] | None = None
    dated_events: list[str] = []

    def secrets_used(self) -> Iterator[Secret]:
        for task in (task for launch in self.launches for task in launch.tasks):
            for text in (*(task.arguments or ()), *(task.env or {}).values()):
                if not isinstance(text, str):
                    yield from (piece for piece in text if isinstance(piece, Secret))


class Welcome(Struct, frozen=True):
    """Answers `Hello`. `ancestors` are the log's earlier incarnations, and `orders` cover all of the agent's jobs."""

    session: str
    incarnation: str
    ancestors: list[str]
    epoch: int
    poll_s: float
    output_bytes: int
    kill_grace_s: float
    orders: Orders
    total_output_bytes: int = Limits().total_output_bytes


class Piece(Struct, frozen=True):
    """Part of the output of the task with that id."""

    task: Annotated[str, Meta(pattern=r"\A[\w-]{1,64}(-[0-9]{1,19}){4}\Z")]
    offset: Annotated[int, Meta(ge=0)]
    data: bytes


Pieces = Annotated[list[Piece], Meta(max_length=PIECES_PER_REQUEST)]
# How much of each task's output the engine has, or null if it wants no more.
Sizes = dict[str, int | None]


class Reports(Struct, frozen=True):
    """What has happened on the agent. `sent_at` is by its clock, as the times in the reports are.

    `caught_up` says that these are the last of what happened before the session."""

    sent_at: Annotated[datetime, Meta(tz=True)]
    reports: Annotated[list[RemoteReport], Meta(max_length=REPORTS_PER_BATCH)]
    caught_up: bool = False
