"""Comparing two versions of a decision by what they do, though their wording or their positions differ."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, get_type_hints

import msgspec
from msgspec.structs import replace

from latchlog.engine.model import entries as e

_IDS = frozenset({"id", "job", "run", "waiter", "donor", "parent", "child"})
# Positions shift, and a recalled record quotes its whole definition, directory and all.
_BOOKKEEPING = frozenset({"position", "cause", "origin", "record"})
_USERS_OWN = frozenset({"data", "values", "parameters", "properties", "env"})
_NUMBER = re.compile(r"\b[0-9]+\b")
_encode = msgspec.json.Encoder(order="deterministic").encode


def is_same_json(one: object, other: object) -> bool:
    """Whether both are stored alike. Free-form values can be unequal and yet be, as a tuple and a list are."""
    return _encode(one) == _encode(other)


def without_wording(entry: e.Entry) -> e.Entry:
    """The entry with the rules' own sentences emptied. Whether there is one, such as an error, still shows."""
    names = _wording_fields(type(entry))
    # With an exit code, a description is the task's own. Without, it is the rules' account of what went wrong.
    if isinstance(entry, e.JobStatusChanged) and entry.exit_code is None:
        names += ("description",)
    emptied: dict[str, Any] = {name: "" for name in names if getattr(entry, name) is not None}
    return replace(entry, **emptied)


@cache
def _wording_fields(kind: type) -> tuple[str, ...]:
    hints = get_type_hints(kind, include_extras=True)
    return tuple(name for name, hint in hints.items() if hint in (e.Wording, e.Wording | None))


def unmatched(recorded: Sequence[e.Entry], decided: Sequence[e.Entry]) -> tuple[list[e.Entry], list[e.Entry]]:
    """The entries of each that the other has no counterpart for."""
    # Under other definitions a job has had them all along, so whether a restart brings it up to date is no difference.
    ours: list[e.Entry] = [entry for entry in recorded if not isinstance(entry, e.JobRedefined)]
    theirs: list[e.Entry] = [entry for entry in decided if not isinstance(entry, e.JobRedefined)]
    our_names = _names(ours)
    their_names = _names(theirs)
    # Text can quote an id, but a number in it may as well be chance, so it is tried both ways.
    for in_text in (False, True):
        our_meanings = [_meaning(entry, our_names, in_text) for entry in ours]
        their_meanings = [_meaning(entry, their_names, in_text) for entry in theirs]
        ours = _without(ours, our_meanings, their_meanings)
        theirs = _without(theirs, their_meanings, our_meanings)
    return ours, theirs


def _without(entries: list[e.Entry], meanings: list[bytes], others: list[bytes]) -> list[e.Entry]:
    left = []
    spare = Counter(others)
    for entry, meaning in zip(entries, meanings, strict=True):
        spare[meaning] -= 1
        if spare[meaning] < 0:
            left.append(entry)
    return left


def _names(entries: Sequence[e.Entry]) -> dict[int, str]:
    """Names for the things a decision makes, such as its second job of a definition, in place of their ids."""
    names = {}
    seen = Counter[str]()
    for entry in entries:
        if isinstance(entry, e.JobSubmitted):
            name = f"job {entry.definition}"
        elif isinstance(entry, e.RunBuilt):
            name = f"run {entry.workflow}"
        elif isinstance(entry, e.EventEntered) and getattr(entry, "id", None) is None:
            name = f"event {entry.event}"
        elif isinstance(entry, e.AlertRaised):
            name = f"alert {entry.kind}"
        else:
            continue
        seen[name] += 1
        names[entry.position] = f"<{name} {seen[name]}>"
    return names


def _meaning(entry: e.Entry, names: dict[int, str], in_text: bool) -> bytes:
    def renamed(value: Any, field: str, is_ours: bool) -> Any:
        if isinstance(value, dict):
            return {
                key: renamed(item, key, is_ours and key not in _USERS_OWN)
                for key, item in value.items()
                if not (is_ours and key in _BOOKKEEPING)
            }
        if isinstance(value, list | tuple):
            return [renamed(item, field, is_ours) for item in value]
        if type(value) is int and (field in _IDS if is_ours else in_text):
            return names.get(value, value)
        if isinstance(value, str) and (in_text or (is_ours and field == "actor")):
            return _NUMBER.sub(lambda found: names.get(int(found[0][:20]), found[0]), value)
        return value

    return _encode(renamed(msgspec.to_builtins(without_wording(entry)), "", True))
