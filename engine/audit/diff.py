"""Comparing two versions of a decision by what they do, though their positions differ."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from latchlog.engine.model import entries as e

_IDS = frozenset({"id", "job", "run", "waiter", "donor", "parent", "child"})
# Positions shift, and a recalled record quotes its whole definition, directory and all.
_BOOKKEEPING = frozenset({"position", "cause", "origin", "record"})
_USERS_OWN = frozenset({"data", "values", "parameters", "properties", "env"})
_NUMBER = re.compile(r"\b[0-9]+\b")
_encode = msgspec.json.Encoder(order="deterministic").encode


def unmatched(recorded: Sequence[e.Entry], decided: Sequence[e.Entry]) -> tuple[list[e.Entry], list[e.Entry]]:
    """The entries of each that the other has no counterpart for."""
    ours, theirs = list(recorded), list(decided)
    our_names, their_names = _names(ours), _names(theirs)
    # Text can quote an id, but a number in it may as well be chance, so it is tried both ways.
    for in_text in (False, True):
        our_meanings = [_meaning(entry, our_names, in_text) for entry in ours]
        their_meanings = [_meaning(entry, their_names, in_text) for entry in theirs]
        ours, theirs = _without(ours, our_meanings, their_meanings), _without(theirs, their_meanings, our_meanings)
    return ours, theirs


def _without(entries: list[e.Entry], meanings: list[bytes], others: list[bytes]) -> list[e.Entry]:
    left, spare = [], Counter(others)
    for entry, meaning in zip(entries, meanings, strict=True):
        spare[meaning] -= 1
        if spare[meaning] < 0:
            left.append(entry)
    return left


def _names(entries: Sequence[e.Entry]) -> dict[int, str]:
    """Names for the things a decision makes, such as its second job of a definition, in place of their ids."""
    names, seen = {}, Counter[str]()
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

    return _encode(renamed(msgspec.to_builtins(entry), "", True))
