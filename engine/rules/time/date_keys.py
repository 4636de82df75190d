"""Event keys that are business dates."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

from latchlog.engine.model.definitions import Definitions, Wait
from latchlog.engine.model.errors import Refused
from latchlog.engine.rules.time.days import YEARS, business_date
from latchlog.projections.state import Occurrence

_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_COMPACT = re.compile(r"([0-9]{4})([0-9]{2})([0-9]{2})")


def date_in(key: str) -> date | None:
    """The date that a key gives, if it is one in the ISO form."""
    if key and _ISO.fullmatch(key):
        with suppress(ValueError):
            if (day := date.fromisoformat(key)).year in YEARS:
                return day
    return None


def stored_key(definitions: Definitions, event: str, key: str) -> str:
    """The key as the event's queue has it. Under `keyed: date` that is the ISO form, and other keys are refused."""
    spec = definitions.events.get(event)
    if spec is None or spec.keyed != "date":
        return key
    return date_key(event, key)


def date_key(event: str, key: str) -> str:
    """The ISO form of a key of an event that is keyed by date. Raises `Refused` if it is no date."""
    iso = "-".join(parts.groups()) if (parts := _COMPACT.fullmatch(key)) else key
    if date_in(iso) is None:
        raise Refused("invalid", f"{event} is keyed by date, and {key[:80]!r} is not one; write YYYY-MM-DD or YYYYMMDD")
    return iso


def key_for_waits(definitions: Definitions, waits: Iterable[Wait], key: str | None) -> str | None:
    """The key given to a job or run, in the form that the events it waits for have."""
    for wait in waits:
        if wait.key is None:
            key = key and stored_key(definitions, wait.event, key)
    return key


def date_of_event(definitions: Definitions, occurrence: Occurrence, now: datetime) -> date:
    """The business date of what an event submits: its key's, else that of the job that raised it, else today's."""
    return date_in(occurrence.key) or (occurrence.origin and occurrence.origin.date) or business_date(definitions, now)
