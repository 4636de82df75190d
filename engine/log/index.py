"""Which stretches of the log hold an entry of some type, by some actor or of some event, or a command about some
job or event.

Each of those is a term. The index is a disposable cache, made from the log after the fact, so no commit waits for it.
It only narrows a search: whoever reads the stretches still filters their entries.
"""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple, Protocol

import msgspec
from msgspec import Struct

from latchlog.engine.model.commits import Commit, decode_with

# The positions beyond the first number, up to and including the second.
Range = tuple[int, int]

# Commits are indexed together until they hold this many entries.
STRETCH = 256
# The term that every entry has.
ANY = "*"
# A stretch that names more events than this has the one term `ANY_EVENT` for them, which keeps the index small.
MOST_EVENTS_LISTED = 32
ANY_EVENT = "names=*"
# Raise it when stretches get other terms, so that an index made before is not believed.
TERMS_VERSION = 3


class Period(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None


ALWAYS = Period()


class Stretch(NamedTuple):
    positions: Range
    terms: set[str]
    earliest: datetime
    latest: datetime


class LogIndex(Protocol):
    async def ranges(self, terms: Collection[str], whole: Range, period: Period = ALWAYS) -> list[Range]:
        """The parts of a range, in order, outside which no entry of the period has any of the terms."""


class NoIndex:
    async def ranges(self, terms: Collection[str], whole: Range, period: Period = ALWAYS) -> list[Range]:
        return [whole]


class _Command(Struct, frozen=True, gc=False):
    type: str = ""
    job: int | str | None = None
    event: str | None = None


class _Indexed(Struct, frozen=True, gc=False):
    type: str
    time: datetime
    actor: str
    cause: int | None = None
    status: str | None = None
    kind: str | None = None
    event: str | None = None
    command: _Command | None = None


_decoder = msgspec.json.Decoder(_Indexed)


def term(field: str, value: object) -> str:
    """`field` is one of these:

    - `type`, `actor`, or `names` for an entry's event;
    - `input`, for the type of an entry that has no cause;
    - an entry's type, for its status or kind;
    - a command's `job` or `event`."""
    return f"{field}={str(value)!a}"


def stretches(commits: Iterable[Commit]) -> Iterator[Stretch]:
    """Consecutive commits in stretches, each with its terms and times."""
    gathered: list[Commit] = []
    for commit in commits:
        gathered.append(commit)
        if commit.last - gathered[0].first >= STRETCH:
            yield _stretch(gathered)
            gathered = []
    if gathered:
        yield _stretch(gathered)


def joined(ranges: Iterable[Range]) -> list[Range]:
    """The same positions in order, with ranges that touch made one and empty ones dropped."""
    result: list[Range] = []
    for after, until in sorted(ranges):
        if result and after <= result[-1][1]:
            result[-1] = (result[-1][0], max(until, result[-1][1]))
        elif after < until:
            result.append((after, until))
    return result


def _stretch(commits: list[Commit]) -> Stretch:
    entries = decode_with(_decoder, b"".join([commit.data for commit in commits]))
    terms = {ANY}
    events = {entry.event for entry in entries} - {None}
    distinct = {(each.type, each.actor, each.cause is None, each.status or each.kind, each.command) for each in entries}
    for type, actor, is_input, variant, command in distinct:
        terms |= {term("type", type), term("actor", actor)}
        if is_input:
            terms.add(term("input", type))
        if variant is not None:
            terms.add(term(type, variant))
        if command is not None and type.startswith("command."):
            terms |= {term("job", command.job), term("event", command.event)}
            events.add(command.event)
            if command.type == "event.withdraw":  # It may give only an id.
                terms.add(ANY_EVENT)
    terms |= {term("names", event) for event in events} if len(events) <= MOST_EVENTS_LISTED else {ANY_EVENT}
    times = [entry.time for entry in entries]
    return Stretch((commits[0].first - 1, commits[-1].last), terms, earliest=min(times), latest=max(times))
