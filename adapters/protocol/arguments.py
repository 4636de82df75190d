"""The arguments of a read, taken as a request's parameters are, so that an engine and a client accept the same."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from latchlog.engine.model.errors import Refused
from latchlog.engine.model.moments import Moment, zoned

NO_LIMIT = 2**62

Position = Annotated[int, Meta(ge=0, le=NO_LIMIT)]
Time = Annotated[datetime, Meta(tz=True)]


def converted(name: str, value: Any, kind: Any) -> Any:
    """The value as that type, which it may also spell: `"12"` for an id, or `"2027-03-01"` for a date."""
    if kind == Sequence[str] and isinstance(value, Iterable):
        value = [value] if isinstance(value, str) else list(value)  # One name is not a list of letters.
    try:
        return msgspec.convert(value, kind, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise Refused("invalid", f"`{name}` cannot be {value!r:.80}: {error}") from None


def moment_of(name: str, value: Moment | str | None) -> Moment | None:
    """An argument that is a position or a time."""
    if value is None or isinstance(value, datetime):
        return zoned(value)
    kind: Any = Time if isinstance(value, str) and not value.isdigit() else Position
    try:
        moment: Moment = converted(name, value, kind)
    except Refused:
        raise Refused("invalid", f"`{name}` is a position, or a time with a zone like 2027-03-01T09:00:00Z") from None
    return moment
