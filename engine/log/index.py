"""Which stretches of the log hold an entry of some type, by some actor or of some event, or a command about some
job or event.

Each of those is a term. The index is a disposable cache, made from the log after the fact, so no commit waits for it.
It only narrows a search: whoever reads the stretches still filters their entries. It also counts the interventions
in each stretch, which in a log of raises are nearly all its entries.
"""

from collections import Counter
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
# The term of all that was done from outside, and the types that it may have.
INTERVENTION = "intervention"
INTERVENTION_TYPES = (
    *("command.accepted", "event.raised", "event.queued", "event.cleared"),
    *("definitions.applied", "access.changed", "log.restored", "log.copied", "event.erased"),
)
# Raise it when stretches get other terms or counts, so that an index made before is not believed.
TERMS_VERSION = 4


class Period(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None


ALWAYS = Period()


class Stretch(NamedTuple):
    positions: Range
    terms: set[str]
    earliest: datetime
    latest: datetime
    interventions_by_actor: Counter[str]


class Tally(NamedTuple):
    """The interventions that the index has counted, and the ranges that may hold more."""

    by_actor: Counter[str]
    uncounted: list[Range]


class LogIndex(Protocol):
    async def ranges(self, terms: Collection[str], whole: Range, period: Period = ALWAYS) -> list[Range]:
        """The parts of a range, in order, outside which no entry of the period has any of the terms."""

    async def tally(self, whole: Range, period: Period) -> Tally:
        """Counts the interventions of the stretches that lie wholly within both the range and the period."""


class NoIndex:
    async def ranges(self, terms: Collection[str], whole: Range, period: Period = ALWAYS) -> list[Range]:
        return [whole]

    async def tally(self, whole: Range, period: Period) -> Tally:
        return Tally(by_actor=Counter(), uncounted=[whole])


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
    - an entry's type, for its status or kind;
    - a command's `job` or `event`."""
    return f"{field}={str(value)!a}"


def is_intervention(type: str, *, has_cause: bool) -> bool:
    """Most raises and clears are the engine's own, and have a cause."""
    return type == "command.accepted" or (not has_cause and type in INTERVENTION_TYPES)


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
    interventions = Counter[str]()
    distinct = Counter(
        [(each.type, each.actor, each.cause is not None, each.status or each.kind, each.command) for each in entries]
    )
    for (type, actor, has_cause, variant, command), count in distinct.items():
        terms |= {term("type", type), term("actor", actor)}
        if is_intervention(type, has_cause=has_cause):
            terms.add(INTERVENTION)
            interventions[actor] += count
        if variant is not None:
            terms.add(term(type, variant))
        if command is not None and type.startswith("command."):
            terms |= {term("job", command.job), term("event", command.event)}
            events.add(command.event)
            if command.type == "event.withdraw":  # It may give only an id.
                terms.add(ANY_EVENT)
    terms |= {term("names", event) for event in events} if len(events) <= MOST_EVENTS_LISTED else {ANY_EVENT}
    times = [entry.time for entry in entries]
    return Stretch(
        positions=(commits[0].first - 1, commits[-1].last),
        terms=terms,
        earliest=min(times),
        latest=max(times),
        interventions_by_actor=interventions,
    )
