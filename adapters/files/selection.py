"""Picks, from each listing of a folder, the files whose turn has come."""

import math
from collections.abc import Sequence

from msgspec import Struct

from latchlog.adapters.files.index import FolderIndex
from latchlog.adapters.files.reading import Stamp
from latchlog.adapters.files.rules import Rule, folded, quoted_name

# How long a sender has to follow a file with a new marker, before an alert is raised.
STALE_MARKER_S = 60.0
# Likewise where there is no marker at all. Files may gather for a whole day before one that they share.
OWN_MARKER_S = 3600.0
SHARED_MARKER_S = 25 * 3600.0


class Candidate(Struct):
    """A file with the rules it is due for, one for each event, and the markers that released it.

    With a `stale_marker` it raises nothing, and is read at most to see whether its content is new.
    """

    name: str
    stamp: Stamp
    rules: list[Rule]
    markers: dict[str, Stamp]
    due_at: float
    stale_marker: str | None = None

    @property
    def age_order(self) -> tuple[int, str]:
        return self.stamp.modified_ns, self.name


class Selection(Struct):
    """What a scan found. `ready` is oldest first. `settling` files need only time, the first until `next_at`.

    `stranded` says what is wrong with each file that has waited too long for a marker. The others are `unmarked`.
    """

    ready: list[Candidate] = []
    settling: set[str] = set()
    unmarked: set[str] = set()
    stranded: dict[str, str] = {}
    next_at: float = math.inf


class Selector:
    def __init__(self, rules: Sequence[Rule], index: FolderIndex) -> None:
        self._rules = rules
        self._index = index
        self._still_since: dict[str, tuple[Stamp, float]] = {}
        self._marker_seen: dict[tuple[str, Stamp], float] = {}
        # Files that no rule has any more use for, as long as they stay the same.
        self._finished: dict[str, Stamp] = {}
        self._files: dict[str, Stamp] = {}
        # For each file that lacks a marker, the rules that want one.
        self._lacking: dict[str, list[Rule]] = {}
        self._by_folded_name: dict[str, str] = {}
        # The files that each marker has yet to release.
        self.awaited_markers: dict[str, set[str]] = {}

    def select(self, files: dict[str, Stamp], now: float) -> Selection:
        self._files = files
        self._by_folded_name = {}
        self.awaited_markers = {}
        self._lacking = {}
        self._marker_seen = {pair: at for pair, at in self._marker_seen.items() if files.get(pair[0]) == pair[1]}
        finished = {}
        still_since = {}
        candidates: list[Candidate] = []
        for name, stamp in files.items():
            if self._finished.get(name) == stamp or not (rules := self._rules_for(name, stamp)):
                finished[name] = stamp
                continue
            earlier = self._still_since.get(name)
            still_since[name] = earlier if earlier and earlier[0].looks_like(stamp) else (stamp, now)
            candidates += self._candidates(name, stamp, rules, still_since[name][1], now)
        self._finished = finished
        self._still_since = still_since
        selection = _in_turn([each for each in candidates if not self._awaits_new_marker(each)], now)
        for waiting in filter(self._awaits_new_marker, candidates):
            if waiting.stale_marker and now >= waiting.due_at + STALE_MARKER_S:
                marker = quoted_name(waiting.stale_marker)
                selection.stranded[waiting.name] = (
                    f"its marker {marker} is older than it; if it is complete, touch the marker"
                )
            else:
                selection.settling.add(waiting.name)
        self._note_missing_markers(selection, now)
        return selection

    def _note_missing_markers(self, selection: Selection, now: float) -> None:
        for name, rules in self._lacking.items():
            _, still_since = self._still_since[name]
            overdue = [rule for rule in rules if now >= still_since + _patience_s(rule)]
            if not overdue:
                selection.unmarked.add(name)
            elif not any(rule.looks_like_marker(name) for rule in self._rules):
                marker = quoted_name(overdue[0].marker_for(name) or "")
                selection.stranded[name] = f"its marker {marker} has not come; if it is complete, make the marker"

    def taken(self, name: str) -> None:
        """Forgets a file that was moved, so that the next of its name settles afresh, however alike they look."""
        self._still_since.pop(name, None)

    def _rules_for(self, name: str, stamp: Stamp) -> list[Rule]:
        by_event: dict[str, Rule] = {}
        for rule in self._rules:
            if rule.matches(name) and folded(rule.marker_for(name) or "") != folded(name):
                by_event.setdefault(rule.place.event, rule)
        return [rule for rule in by_event.values() if not self._index.has_raised(rule.place, name, stamp)]

    def _candidates(
        self, name: str, stamp: Stamp, rules: list[Rule], still_since: float, now: float
    ) -> list[Candidate]:
        rules = [rule for rule in rules if stamp.size >= rule.spec.min_size]
        # A file that is to be moved waits for every rule, since none could find it afterwards.
        moves = any(rule.move_to for rule in rules)
        groups = [rules] if moves else [[rule] for rule in rules]
        candidates = []
        for group in groups:
            markers = [(rule, self._find_marker(wanted, name)) for rule in group if (wanted := rule.marker_for(name))]
            if lacking := [rule for rule, marker in markers if marker is None]:
                self._lacking.setdefault(name, []).extend(lacking)
            else:
                stamps = {marker: self._files[marker] for _, marker in markers if marker}
                if moves:
                    # A marker that changed after releasing its file would pass for the next file's, so it settles too.
                    still_since = max(
                        [still_since, *(self._marker_seen.setdefault(pair, now) for pair in stamps.items())]
                    )
                due_at = still_since + max(rule.settle_s for rule in group)
                candidate = Candidate(name, stamp, group, stamps, due_at)
                if not moves:
                    candidate.stale_marker = self._stale_marker(candidate)
                candidates.append(candidate)
        return candidates

    def _stale_marker(self, candidate: Candidate) -> str | None:
        """The marker of a file that stays where it is, if that marker is older than the file's content."""
        for marker, stamp in candidate.markers.items():
            # A sender can set modification times, but not the times of change.
            if stamp.changed_ns >= candidate.stamp.changed_ns:
                continue
            # A chmod or a rename moves those too, so an unused marker gets the benefit of the doubt.
            is_used = self._index.has_used_marker(candidate.rules[0].place, candidate.name)
            if is_used or stamp.modified_ns < candidate.stamp.modified_ns:
                return marker
        return None

    def _awaits_new_marker(self, candidate: Candidate) -> bool:
        if candidate.stale_marker is None:
            return False
        return not self._index.may_have_raised(candidate.rules[0].place, candidate.name, candidate.stamp)

    def _find_marker(self, wanted: str, name: str) -> str | None:
        if wanted not in self._files and not self._by_folded_name:
            self._by_folded_name = {folded(other): other for other in self._files}
        marker = wanted if wanted in self._files else self._by_folded_name.get(folded(wanted))
        if marker is None or self._index.is_spent(marker, name):
            return None
        self.awaited_markers.setdefault(marker, set()).add(name)
        return marker


def _patience_s(rule: Rule) -> float:
    return SHARED_MARKER_S if rule.has_shared_marker else OWN_MARKER_S


def _in_turn(candidates: list[Candidate], now: float) -> Selection:
    selection = Selection()
    for candidate in sorted(candidates, key=lambda candidate: candidate.age_order):
        due_at = candidate.due_at
        if selection.settling:
            # An older file may have been noticed a little later. It goes first, if that takes no more than `settle`.
            due_at += max(rule.settle_s for rule in candidate.rules)
        if due_at <= now:
            selection.ready.append(candidate)
        else:
            selection.settling.add(candidate.name)
            selection.next_at = min(selection.next_at, due_at)
    return selection
