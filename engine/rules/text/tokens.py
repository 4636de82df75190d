"""Tokens such as `[[$JOB NAME]]` and `[[LedgerDir]]`, and the date field of a command."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from latchlog.engine.model.definitions import Calendar, Definitions
from latchlog.engine.model.errors import Refused, suggestion
from latchlog.engine.model.private import is_encrypted
from latchlog.engine.model.records import Resolved, Secret
from latchlog.engine.rules.text.results import read_result
from latchlog.engine.rules.text.scope import Scope
from latchlog.engine.rules.text.working_days import calendar_of
from latchlog.engine.rules.time.calendars import add_days, next_working_day
from latchlog.engine.rules.time.days import business_date
from latchlog.engine.rules.time.zones import local_time, zone
from latchlog.projections.results import value_as_text

# Group 1 is the name. A shell's `[[ -f x ]]`, a pattern's `[[:alpha:]]` and `[[1]]` or `[[1,2]]` are not tokens.
TOKEN = re.compile(r"\[\[(\$[^\[\]\n]*|(?!\d+\]\])\w[^\[\],\n]*)\]\]")
# The outer one begins as a token does, or with the inner one. `[[[[A]], 2]]` is a list in a list.
_NESTED = re.compile(rf"\[\[(?:\$[^\[\]\n]*{TOKEN.pattern}[^\[\]\n]*|(?:\w[^\[\],\n]*)?{TOKEN.pattern}[^\[\],\n]*)\]\]")
MAX_OFFSET = 9999
# A loop that feeds a comment back into itself would otherwise double it at every turn.
MOST_RESOLVED_CHARACTERS = 65_536

_CALL = re.compile(r"([^(]*)(?:\((.*)\)\s*)?")
_OFFSET = re.compile(r"([+-]?[0-9]{1,9})?(d|wd|w|m|eom)", re.IGNORECASE)
# Only directives that read the same on every system.
_DIRECTIVES = "aAbBdfFGHIjmMpSTuVwyYzZ%"
_RESULT = "$RESULT"
_DATE_WORDS = {"": 0, "CURRENT": 0, "NEXT": 1, "PREVIOUS": -1}


class Expansion(Struct, frozen=True):
    """Text with its tokens replaced. `unresolved` holds those that stayed in it, as written."""

    text: Resolved
    unresolved: tuple[str, ...] = ()


def _event_comment(scope: Scope) -> str | None:
    return None if scope.event is None or is_encrypted(scope.event.comment) else scope.event.comment or ""


def _event_file(scope: Scope) -> str | None:
    path = scope.event.data.get("path") if scope.event and isinstance(scope.event.data, dict) else None
    return path if isinstance(path, str) else None


_TEXTS: dict[str, Callable[[Scope], str | None]] = {
    "$JOB NAME": lambda s: s.job.definition if s.job else None,
    "$JOBID": lambda s: str(s.job.id) if s.job else None,
    "$JOB STATUS": lambda s: "JOB" + re.sub("(?=[A-Z])", "_", s.job.status).upper() if s.job else None,
    "$JOB TERMINATION": lambda s: s.job.description if s.job else None,
    "$FREQUENCY NAME": lambda s: s.job.frequency if s.job else None,
    "$MACHINE NAME": lambda s: ((s.job.agent or s.job.spec.agent) if s.job else None) or s.state.machine,
    "$SCHEDULE NAME": lambda s: (s.job.workflow if s.job else None) or (s.run.definition if s.run else None),
    "$EVENT NAME": lambda s: s.event.event if s.event else None,
    "$EVENT KEY": lambda s: s.event.key or "" if s.event else None,
    "$EVENT COMMENT": _event_comment,
    "$EVENT FILE": _event_file,
}
# Each with its default format; none means ISO 8601 with the zone's offset.
_TIMES: dict[str, tuple[Callable[[Scope], date | None], str]] = {
    "$SCHEDULE DATE": (lambda s: s.date, "%F"),
    "$DATE": (lambda s: s.now, "%F"),
    "$TIME": (lambda s: s.now, "%T"),
    "$NOW": (lambda s: s.now, ""),
    "$JOB STARTTIME": (lambda s: s.job.started_at if s.job else None, ""),
    "$JOB ENDTIME": (lambda s: s.job.ended_at if s.job else None, ""),
}


class _Call(NamedTuple):
    name: str
    amount: int = 0
    unit: str = "d"
    format: str = ""
    job: str = ""
    value: str | None = None


@lru_cache(maxsize=4096)
def _parse(body: str) -> _Call:
    """Reads what stands between the brackets of a `$` token."""
    call = _CALL.fullmatch(body)
    if call is None:
        raise Refused("invalid", "its parenthesis isn't closed; write it like [[$DATE(+1d,%Y%m%d)]]")
    name = " ".join(call[1].upper().split())
    if name == _RESULT:
        job, comma, value = (part.strip() for part in (call[2] or "").partition(","))
        if not job or (comma and not value) or "," in value:
            raise Refused("invalid", "write it like [[$RESULT(Job,name)]], or [[$RESULT(Job)]] for the whole")
        return _Call(name, job=job, value=value or None)
    if name not in _TEXTS and name not in _TIMES:
        known = [*_TEXTS, *_TIMES, _RESULT]
        raise Refused("invalid", f"there is no such token{suggestion(name, known) or '; use ' + ', '.join(known)}")
    if call[2] is None:
        return _Call(name)
    if name in _TEXTS:
        raise Refused("invalid", f"only dates and times take an offset or a format; write [[{name}]]")
    offset, _, format = call[2].partition(",")
    if "%" in offset:
        offset, format = "", call[2]
    format = format.strip()
    directives = re.findall("%(.?)", format)
    if format and not (directives and format.isprintable() and all(d and d in _DIRECTIVES for d in directives)):
        raise Refused("invalid", f"its format is wrong; use {' '.join('%' + letter for letter in _DIRECTIVES)}")
    step = _OFFSET.fullmatch(offset.replace(" ", "") or "0d")
    if step is None or (step[1] is None and step[2].lower() != "eom"):
        raise Refused("invalid", "its offset is wrong; write a number and one of d, wd, w, m and eom, as in -1wd")
    if abs(amount := int(step[1] or 0)) > MAX_OFFSET:
        raise Refused("invalid", f"its offset is too large; use at most {MAX_OFFSET}")
    return _Call(name, amount, step[2].lower(), format)


def has_tokens(text: str) -> bool:
    return "[[" in text and TOKEN.search(text) is not None


def token_problem(text: str) -> str | None:
    if nested := _NESTED.search(text):
        return f"{nested[0][:80]!r} has a token inside a token, and tokens are resolved only once"
    for token in TOKEN.finditer(text):
        if token[1].startswith("$"):
            try:
                _parse(token[1])
            except Refused as error:
                return f"the token {token[0][:80]!r} can't be used: {error}"
    return None


def results_in(text: str) -> Iterator[tuple[str, str | None]]:
    """The job and the name that each `$RESULT` token in the text reads."""
    for token in TOKEN.finditer(text):
        with suppress(Refused):
            if token[1].startswith("$") and (call := _parse(token[1])).name == _RESULT:
                yield call.job, call.value


def event_text_token(text: str) -> str | None:
    """The first token in the text that reads an event's comment or data."""
    for token in TOKEN.finditer(text):
        with suppress(Refused):
            if token[1].startswith("$") and _parse(token[1]).name in ("$EVENT COMMENT", "$EVENT FILE"):
                return token[0]
    return None


def working_day_token(text: str) -> str | None:
    """The first token in the text that counts working days."""
    for token in TOKEN.finditer(text):
        with suppress(Refused):
            if token[1].startswith("$") and _parse(token[1]).unit == "wd":
                return token[0]
    return None


@lru_cache(maxsize=1024)
def _add_working_days(calendar: Calendar, start: date, amount: int) -> date | None:
    day: date | None = start
    for _ in range(abs(amount)):
        day = day and next_working_day(calendar, day, 1 if amount > 0 else -1)
    return day


def _moved(day: date, call: _Call, scope: Scope) -> date | None:
    if call.unit == "wd":
        calendar = calendar_of(scope)
        return None if calendar is None else _add_working_days(calendar, day, call.amount)
    if call.unit in ("d", "w"):
        return add_days(day, call.amount * (7 if call.unit == "w" else 1))
    year, month = divmod(day.year * 12 + day.month - 1 + call.amount, 12)
    if not 1 <= year <= date.max.year:
        return None
    last = monthrange(year, month + 1)[1]
    return date(year, month + 1, last if call.unit == "eom" else min(day.day, last))


def _built_in(body: str, scope: Scope) -> str | None:
    try:
        call = _parse(body)
    except Refused:
        return None
    if call.name == _RESULT:
        result = read_result(scope, call.job, call.value)
        return None if result is None else value_as_text(result)
    if call.name in _TEXTS:
        return _TEXTS[call.name](scope)
    read, default_format = _TIMES[call.name]
    value = read(scope)
    if value is None:
        return None
    tz = zone(scope.state.definitions.timezone)
    local = local_time(value, tz) if isinstance(value, datetime) else datetime.combine(value, time(0), tz)
    day = _moved(local.date(), call, scope)
    if day is None:
        return None
    local = datetime.combine(day, local.timetz())
    format = call.format or default_format
    return local.strftime(format) if format else local.isoformat(timespec="seconds")


def global_or_run_property(name: str, scope: Scope) -> str | Secret | None:
    of_run = scope.run.parameters if scope.run else scope.job.run_properties if scope.job else None
    if of_run and name in of_run:
        return of_run[name]
    if not scope.may_read(name):
        return None
    return scope.state.properties.get(name, scope.state.definitions.properties.get(name))


def _value(body: str, scope: Scope) -> str | Secret | None:
    if body in scope.parameters:  # They include what an approval has fixed, which may be a result.
        return scope.parameters[body]
    return _built_in(body, scope) if body.startswith("$") else global_or_run_property(body, scope)


def expand(text: str, scope: Scope) -> Expansion:
    """Replaces the tokens in the text, in one pass: a value is never expanded again."""
    if "[[" not in text:
        return Expansion(text)
    pieces: list[str | Secret] = []
    plain: list[str] = []
    unresolved: dict[str, None] = {}
    for index, part in enumerate(TOKEN.split(text)):
        value = _value(part, scope) if index % 2 else part
        if value is None:
            value = f"[[{part}]]"
            unresolved[value] = None
        if isinstance(value, Secret):
            pieces += "".join(plain), value
            plain = []
        else:
            plain.append(value)
    rest = "".join(plain)
    return Expansion(tuple(filter(None, (*pieces, rest))) if pieces else rest, tuple(unresolved))


def resolve_date(text: str, definitions: Definitions, current: date) -> date:
    """Reads a command's date field. A time with its offset, as `[[$NOW]]` gives, stands for its business date."""
    word = text.strip().upper()
    if word in _DATE_WORDS and (day := add_days(current, _DATE_WORDS[word])):
        return day
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", word):
            return date.fromisoformat(word)
        if re.match(r"\d{4}-\d\d-\d\d[T ]", word) and (moment := datetime.fromisoformat(word)).tzinfo:
            return business_date(definitions, moment.astimezone(UTC))
    ambiguous = re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}", word)
    fault = "could have the day or the month first" if ambiguous else "is not a date"
    raise Refused("invalid", f"{text[:80]!r} {fault}; write YYYY-MM-DD, YYYYMMDD, CURRENT, NEXT or PREVIOUS")
