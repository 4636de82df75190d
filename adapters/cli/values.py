"""Durations, times, sizes, ids and parameters as they are typed."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta

import click

from latchlog.adapters.cli.options import F, Parsed
from latchlog.engine.model.durations import parse_duration
from latchlog.engine.model.sizes import parse_size


def read_time(text: str, *, ahead: bool = False, now: datetime | None = None) -> datetime:
    """An ISO 8601 date or time, local unless it has a zone; a time of day; or a duration, counted from now."""
    now = now or datetime.now(UTC)
    try:
        return datetime.fromisoformat(text.strip().upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    try:
        if re.fullmatch(r"\s*[0-9]{1,2}(:[0-9]{2}){1,2}\s*", text):
            return _nearest(time.fromisoformat(":".join(part.zfill(2) for part in text.strip().split(":"))), now, ahead)
        return now + parse_duration(text) * (1 if ahead else -1)
    except (ValueError, OverflowError):
        sense = "from now" if ahead else "ago"
        raise ValueError(
            f"{text[:80]!r} is not a time; write 2027-03-01, 2027-03-01T09:00, 2027-03-01T09:00Z, 09:00, or 2h for "
            f"that long {sense}"
        ) from None


def _nearest(time_of_day: time, now: datetime, ahead: bool) -> datetime:
    """When the local clock next shows it, or last did."""
    today = now.astimezone().date()
    moments = [datetime.combine(today + timedelta(days), time_of_day).astimezone(UTC) for days in (-1, 0, 1)]
    return min(each for each in moments if each >= now) if ahead else max(each for each in moments if each <= now)


def _read_size(text: str) -> int:
    if not (size := parse_size(text, kilo=1024)):
        raise ValueError(f"{text[:80]!r} is too small a size; it must be at least 1 byte")
    return size


def _read_id(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text.strip()):
        raise ValueError(f"{text[:80]!r} is not an id or a position, which is a whole number")
    return int(text)


DURATION = Parsed("duration", parse_duration)
MOMENT = Parsed(
    "position|time", lambda text: int(text) if re.fullmatch(r"\s*[0-9]{1,18}\s*", text) else read_time(text)
)
PAST_TIME = Parsed("time", read_time)
FUTURE_TIME = Parsed("time", lambda text: read_time(text, ahead=True))
SIZE = Parsed("size", _read_size)
ID = Parsed("id", _read_id)
ID_OR_NAME = Parsed("job", lambda text: _read_id(text) if text.strip().isdecimal() else text)

at_option = click.option("--at", type=MOMENT, help="As it was just after this position, or at this time.")
date_option = click.option("--date", help="The business date: 2027-03-01, CURRENT, NEXT or PREVIOUS.")
until_option = click.option(
    "--until",
    type=FUTURE_TIME,
    callback=lambda ctx, param, until: until and until.isoformat(),
    help="End the hold at this time, or this long from now.",
)


def pairs_option(flag: str, name: str, help: str) -> Callable[[F], F]:
    return click.option("-p", flag, name, multiple=True, metavar="NAME=VALUE", callback=_read_pairs, help=help)


def _read_pairs(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals) or name in values:
            raise click.BadParameter(f"{name!r} is given twice" if name in values else f"{pair!r} is not NAME=VALUE")
        values[name] = value
    return values
