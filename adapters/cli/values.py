"""Durations, times and sizes as they are typed."""

import re
from datetime import UTC, datetime

from latchlog.adapters.cli.options import Parsed
from latchlog.engine.model.durations import parse_duration


def read_time(text: str, *, ahead: bool = False) -> datetime:
    """An ISO 8601 date or time, local unless it has a zone; or a duration, counted from now."""
    try:
        return datetime.fromisoformat(text.strip().upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    try:
        return datetime.now(UTC) + parse_duration(text) * (1 if ahead else -1)
    except ValueError:
        sense = "from now" if ahead else "ago"
        raise ValueError(
            f"{text[:80]!r} is not a time; write 2027-03-01, 2027-03-01T09:00, 2027-03-01T09:00Z, or 2h for that "
            f"long {sense}"
        ) from None


def _read_size(text: str) -> int:
    size = re.fullmatch(r"([1-9][0-9]{0,14})\s*(?:([kmg])i?)?b?", text.strip().lower())
    if size is None:
        raise ValueError(f"{text[:80]!r} is not a size; write it like 4096, 64KB or 16MB")
    return int(size[1]) << (10 * ("kmg".index(size[2]) + 1) if size[2] else 0)


DURATION = Parsed("duration", parse_duration)
PAST_TIME = Parsed("time", read_time)
FUTURE_TIME = Parsed("time", lambda text: read_time(text, ahead=True))
SIZE = Parsed("size", _read_size)
