"""A point in the log's history."""

from datetime import UTC, datetime
from typing import TypeVar

# A position, or a time, which is in UTC unless it has a zone.
Moment = int | datetime
M = TypeVar("M", bound=Moment | None)


def zoned(moment: M) -> M:
    return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) and moment.tzinfo is None else moment
