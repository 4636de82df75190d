"""The answer to `why`, as a tree."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

OUT_OF_SCOPE = "something outside this token's scope"


class Reason(Struct):
    """One entry in words, and what led to it. `names` are the definitions it speaks of, its own first.

    `id` is the job, run or event to ask about next. `more` says that its causes were cut off to bound the tree, and
    `repeated` that they stand elsewhere in it."""

    position: int
    time: datetime
    type: str
    actor: str
    text: str
    names: tuple[str, ...] = ()
    id: int | None = None
    because: "list[Reason]" = []
    more: bool = False
    repeated: bool = False


class Obstacle(Struct, frozen=True):
    """Something waited for now, and what would release it. `ids` are the jobs, runs or events in the way.

    `name` is the definition that `text` speaks of, if it is another."""

    kind: Literal[
        "missed_latest_start", "time", "hold", "predecessor", "event", "approval", "queue_hold", "window", "limit",
        "pause", "engine", "child", "task", "job", "submit", "overlap", "earlier_date", "resource",
    ]  # fmt: skip
    text: str
    release: str
    ids: tuple[int, ...] = ()
    name: str | None = None


class Why(Struct, frozen=True):
    """The explanation of a job, run or event. `cause` leads back from its making.

    `outcomes` are what became of it, oldest first. `origin` is the outside cause, `steps` automatic steps away. It is
    given when the chain is too long for the tree to reach it."""

    kind: Literal["job", "run", "event"]
    id: int
    name: str
    status: str
    waiting_for: list[Obstacle]
    cause: Reason
    outcomes: list[Reason]
    notes: list[str]
    origin: Reason | None = None
    steps: int = 0


def within_scope(why: Why, allows: Callable[[str], bool]) -> Why:
    """Leaves out what concerns names that are not allowed, and all that lies behind them."""

    def shown(reason: Reason) -> Reason:
        if not reason.names or not all(map(allows, reason.names)):
            return Reason(reason.position, reason.time, "hidden", "", OUT_OF_SCOPE)
        return replace(reason, because=[shown(each) for each in reason.because])

    return replace(
        why,
        waiting_for=[
            each if each.name is None or allows(each.name) else Obstacle(each.kind, OUT_OF_SCOPE, "")
            for each in why.waiting_for
        ],
        cause=shown(why.cause),
        outcomes=[shown(each) for each in why.outcomes],
        notes=[],
        origin=why.origin and shown(why.origin),
    )
