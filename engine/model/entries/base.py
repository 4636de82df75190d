"""What every entry has."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Struct

FORMAT_VERSION = 1
ENGINE = "engine"

# Marks text that the rules word for people to read. A release may reword it, so replay compares only its presence.
WORDING = "wording"
Wording = Annotated[str, WORDING]

# The leading fields of a report, until the engine gives it a position and a time: `TaskEnded(*UNSTAMPED, ...)`.
UNSTAMPED: tuple[int, datetime, str, None] = (0, datetime.fromtimestamp(0, UTC), ENGINE, None)

CopyKind = Literal["export", "backup"]
TimerKind = Literal[
    "expiry", "due", "late_to_start", "latest_start", "start_unconfirmed", "late_to_finish", "max_run_time",
    "timeout",
    "schedule", "queue_window", "debts", "stall", "announce", "end_due", "risk", "event_expected",
    "backfill",
    "hold",
    "starvation",
    "queue_starvation",
]  # fmt: skip


class BaseEntry(Struct, frozen=True, tag_field="type", omit_defaults=True, gc=False):
    position: int
    time: datetime
    actor: str
    cause: int | None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)
